"""The applicationset worker: one Argo CD ApplicationSet for each CDPipeline."""

from kubebus_applicationset.worker import build_worker

__all__ = ["build_worker"]
