"""Argo CD's Applications and ApplicationSets, in place of its controllers."""

from kubebus_application.preview import (
    compare_application,
    running_argo_cd,
    source_settings,
    try_cluster,
    try_repository,
)
from kubebus_application.worker import build_worker

__all__ = ["build_worker", "compare_application", "running_argo_cd", "source_settings", "try_cluster", "try_repository"]
