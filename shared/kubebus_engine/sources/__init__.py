"""Fetches folders, charts, kustomizations and jsonnet, and turns them into manifests."""
