"""Pure functions over an ApplicationSet: its elements, its template, and what it should become."""
