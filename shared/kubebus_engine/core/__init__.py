"""Objects as plain data, errors, selectors and other basics. Nothing here does I/O."""
