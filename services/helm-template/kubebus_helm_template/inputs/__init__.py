"""What a profile may read for one cluster: its templates and scripts, referenced objects, and the kubeconfig."""
