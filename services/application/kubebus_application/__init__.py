"""Argo CD's Applications and ApplicationSets, in place of its controllers."""

from kubebus_application.preview import Preview
from kubebus_application.worker import build_worker

__all__ = ["Preview", "build_worker"]
