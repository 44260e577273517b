"""The appserver worker: GitLab's Puma and Workhorse from one GitLab resource."""

from kubebus_appserver.worker import build_worker

__all__ = ["build_worker"]
