"""Tests a worker with no cluster and no bus: objects in; conditions, objects and reads out."""

from kubebus_runtime.offline.harness import Harness, ListCall, Run

__all__ = ["Harness", "ListCall", "Run"]
