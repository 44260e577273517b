"""The helm-template worker: the templated helm charts of Sveltos profiles, on each matching cluster."""

from kubebus_helm_template.worker import build_worker

__all__ = ["build_worker"]
