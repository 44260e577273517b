"""Finds the roots on both sides, and renders those that the change may reach."""
