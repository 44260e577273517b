"""The managed clusters: which there are, when they take changes, and what things on them are called."""
