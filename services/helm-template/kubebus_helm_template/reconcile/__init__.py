"""The passes over profiles and over their ClusterSummaries."""
