"""The parts of the GitLab resource, and the parsing of those that are more than plain values."""
