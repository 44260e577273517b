"""Finds the managed clusters, and connects to them."""
