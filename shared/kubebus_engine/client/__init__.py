"""Talks to one API server: credentials, discovery and requests."""
