"""`kubebus sync --watch`: follows a folder, repairs drift and exports Argo CD's metrics."""
