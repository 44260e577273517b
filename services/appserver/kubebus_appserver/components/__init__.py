"""One module for each workload. Each says only how it differs from what `manifests/pod.py` gives them all."""
