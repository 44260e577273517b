"""Everything that a worker needs. The worker decides; the runtime locks, reads, writes, prunes and reports."""

from kubebus_engine import Kind, Manifest
from kubebus_runtime.api.digest import config_digest
from kubebus_runtime.api.models import Meta, Model, Resource
from kubebus_runtime.api.outcome import (
    Apply,
    Attempt,
    Condition,
    Create,
    Delete,
    Effect,
    Outcome,
    Patch,
    Stalled,
    State,
    Update,
    Waiting,
    Write,
)
from kubebus_runtime.api.reader import Reader
from kubebus_runtime.api.worker import Root, Worker

__all__ = [
    "Apply",
    "Attempt",
    "Condition",
    "Create",
    "Delete",
    "Effect",
    "Kind",
    "Manifest",
    "Meta",
    "Model",
    "Outcome",
    "Patch",
    "Reader",
    "Resource",
    "Root",
    "Stalled",
    "State",
    "Update",
    "Waiting",
    "Worker",
    "Write",
    "config_digest",
]
