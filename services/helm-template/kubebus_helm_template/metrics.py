"""Prometheus metrics of this worker. No label holds an object's name."""

from prometheus_client import Counter

DRIFT_REPAIRS = Counter(
    "kubebus_drift_repairs", "Drifted objects that an upgrade put back, or did not.", ["kind", "field", "outcome"]
)
