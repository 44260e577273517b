"""Turns a profile's templates and references into the releases that one cluster should have."""
