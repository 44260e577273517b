"""Runs helm, and reads the releases that it stores."""
