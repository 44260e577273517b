"""Argo CD's Applications and ApplicationSets, in place of its controllers."""

from kubebus_application.preview import compare_application, source_settings
from kubebus_application.worker import build_worker

__all__ = ["build_worker", "compare_application", "source_settings"]
