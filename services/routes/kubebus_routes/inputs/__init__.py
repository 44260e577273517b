"""Reads what a Tenant refers to: the gitops config, the Helm values that it gives, and the certificates."""
