"""Runs the same passes against files, or against a cluster that is only read."""
