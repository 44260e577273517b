"""The two passes: a profile makes one ClusterSummary for each cluster, and a summary deploys to its cluster."""
