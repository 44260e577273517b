"""Plain manifests on a cluster: what `policyRefs` and `kustomizationRefs` deploy."""
