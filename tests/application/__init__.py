"""A package, so that its modules can share a fixture: see `argo_cds_crds`."""
