"""Turns files into manifests: folders, charts, kustomizations and jsonnet."""
