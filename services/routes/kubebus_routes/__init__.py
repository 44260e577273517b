"""The routes worker: a Tenant's two OpenShift Routes, written directly or handed to Argo CD."""

from kubebus_routes.worker import build_worker

__all__ = ["build_worker"]
