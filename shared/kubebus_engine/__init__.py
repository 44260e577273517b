"""A GitOps engine for Kubernetes. It needs no message bus and no metrics exporter."""

from kubebus_engine.cache.cache import CacheSettings, ClusterCache
from kubebus_engine.cache.store import Entry
from kubebus_engine.client.client import Client
from kubebus_engine.client.options import ConnectionOptions
from kubebus_engine.client.protocol import Cluster
from kubebus_engine.core.annotations import annotation, finalizers_of, is_terminating, with_metadata
from kubebus_engine.core.errors import (
    ApiError,
    Conflict,
    ConnectionFailed,
    EngineError,
    InputError,
    NotFound,
    SourceError,
    UnknownKind,
)
from kubebus_engine.core.objects import GroupKind, Key, Kind, Manifest, dig, key_of, kind_of, merge_patch
from kubebus_engine.core.redaction import redact
from kubebus_engine.core.selectors import Selector
from kubebus_engine.gitops.app import App, Tracking
from kubebus_engine.gitops.comparison import Comparison, SyncStatus, compare
from kubebus_engine.gitops.engine import Engine
from kubebus_engine.gitops.live import RecordedState
from kubebus_engine.gitops.options import SyncOptions
from kubebus_engine.gitops.project import Project
from kubebus_engine.gitops.sync.state import Phase, SyncState
from kubebus_engine.gitops.teardown import Deletion
from kubebus_engine.gitops.tree import read_tree
from kubebus_engine.health import Health, HealthStatus, health_of
from kubebus_engine.health.scripts import HealthScripts
from kubebus_engine.lua.sandbox import run_lua
from kubebus_engine.manifests.files import read_manifests
from kubebus_engine.manifests.yaml_dump import dump_yaml
from kubebus_engine.manifests.yaml_load import load_yaml
from kubebus_engine.sources.confinement import die_with_parent
from kubebus_engine.sources.local import LocalPaths
from kubebus_engine.sources.settings import SourceSettings
from kubebus_engine.sources.sources import Sources
from kubebus_engine.sources.spec import RenderContext
from kubebus_engine.ssa.apply import ApplyOptions
from kubebus_engine.ssa.deletion import Cause, Evidence, delete_permitted
from kubebus_engine.ssa.ignore import IgnoreRule

__all__ = [
    "ApiError",
    "App",
    "ApplyOptions",
    "CacheSettings",
    "Cause",
    "Client",
    "Cluster",
    "ClusterCache",
    "Comparison",
    "Conflict",
    "ConnectionFailed",
    "ConnectionOptions",
    "Deletion",
    "Engine",
    "EngineError",
    "Entry",
    "Evidence",
    "GroupKind",
    "Health",
    "HealthScripts",
    "HealthStatus",
    "IgnoreRule",
    "InputError",
    "Key",
    "Kind",
    "LocalPaths",
    "Manifest",
    "NotFound",
    "Phase",
    "Project",
    "RecordedState",
    "RenderContext",
    "Selector",
    "SourceError",
    "SourceSettings",
    "Sources",
    "SyncOptions",
    "SyncState",
    "SyncStatus",
    "Tracking",
    "UnknownKind",
    "annotation",
    "compare",
    "delete_permitted",
    "die_with_parent",
    "dig",
    "dump_yaml",
    "finalizers_of",
    "health_of",
    "is_terminating",
    "key_of",
    "kind_of",
    "load_yaml",
    "merge_patch",
    "read_manifests",
    "read_tree",
    "redact",
    "run_lua",
    "with_metadata",
]
