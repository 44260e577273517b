"""The watcher: it watches whatever workers have read, and wakes the roots whose inputs have changed."""

from kubebus_watcher.watcher import run_watcher

__all__ = ["run_watcher"]
