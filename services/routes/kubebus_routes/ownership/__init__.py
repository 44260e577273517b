"""Decides which namespaces, hosts and objects belong to which Tenant."""
