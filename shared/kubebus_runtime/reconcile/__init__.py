"""One pass over one root: runs the worker's function, writes, prunes and updates status."""
