"""What the bus and the cluster say about a running installation, for the on-call commands and the status page."""
