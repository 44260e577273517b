"""A whole installation as plain processes on loopback, with no Docker and no root."""
