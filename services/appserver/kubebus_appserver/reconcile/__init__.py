"""The pass over a GitLab."""
