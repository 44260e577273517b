"""A GitOps engine for Kubernetes. It needs no message bus and no metrics exporter."""

from kubebus_engine.app import App, Tracking
from kubebus_engine.application import finalize_application, finalize_project
from kubebus_engine.cache import CacheSettings, ClusterCache
from kubebus_engine.client import Client
from kubebus_engine.comparison import Comparison, SyncStatus
from kubebus_engine.deletion import DeletionRules, Fate, delete_permitted
from kubebus_engine.diff import unified_diff
from kubebus_engine.engine import Engine
from kubebus_engine.errors import (
    ApiError,
    Conflict,
    ConnectionFailed,
    EngineError,
    InputError,
    NotFound,
    UnknownKind,
)
from kubebus_engine.files import read_manifests
from kubebus_engine.health import Health, HealthStatus, health_of
from kubebus_engine.ignore import IgnoreRule
from kubebus_engine.objects import GroupKind, Key, Kind, Manifest, dig, key_of, kind_of
from kubebus_engine.options import SyncOptions
from kubebus_engine.project import Destination, Project
from kubebus_engine.selectors import Selector
from kubebus_engine.store import Entry
from kubebus_engine.sync.state import SyncState
from kubebus_engine.teardown import Deletion
from kubebus_engine.tracing import Span
from kubebus_engine.transport import RequestRecord
from kubebus_engine.tree import Node, read_tree
from kubebus_engine.yaml_dump import dump_yaml
from kubebus_engine.yaml_load import load_yaml

__all__ = [
    "ApiError",
    "App",
    "CacheSettings",
    "Client",
    "ClusterCache",
    "Comparison",
    "Conflict",
    "ConnectionFailed",
    "Deletion",
    "DeletionRules",
    "Destination",
    "Engine",
    "EngineError",
    "Entry",
    "Fate",
    "GroupKind",
    "Health",
    "HealthStatus",
    "IgnoreRule",
    "InputError",
    "Key",
    "Kind",
    "Manifest",
    "Node",
    "NotFound",
    "Project",
    "RequestRecord",
    "Selector",
    "Span",
    "SyncOptions",
    "SyncState",
    "SyncStatus",
    "Tracking",
    "UnknownKind",
    "delete_permitted",
    "dig",
    "dump_yaml",
    "finalize_application",
    "finalize_project",
    "health_of",
    "key_of",
    "kind_of",
    "load_yaml",
    "read_manifests",
    "read_tree",
    "unified_diff",
]
