"""Parses the fields of a GitLab that are more than plain values."""
