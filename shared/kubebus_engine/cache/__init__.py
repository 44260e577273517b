"""Lists and watches kinds, and keeps what it has seen of each object."""
