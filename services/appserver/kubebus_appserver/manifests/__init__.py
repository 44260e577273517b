"""Pure functions that build the objects of one GitLab."""
