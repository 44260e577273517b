"""Reads the objects that a pipeline's ApplicationSet depends on."""
