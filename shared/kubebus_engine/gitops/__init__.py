"""Compares, syncs and deletes an app: a named set of manifests, with waves, hooks and pruning."""
