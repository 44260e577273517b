"""A profile's health checks."""
