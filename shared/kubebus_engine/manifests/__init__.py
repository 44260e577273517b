"""Reads and writes YAML and JSON the way kubectl and helm do."""
