"""Turns a profile's entries into the releases and objects that one cluster should have."""
