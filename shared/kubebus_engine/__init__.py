"""A GitOps engine for Kubernetes. It needs no message bus and no metrics exporter."""

from kubebus_engine.cache.cache import CacheSettings, ClusterCache
from kubebus_engine.cache.store import Entry
from kubebus_engine.client.client import Client
from kubebus_engine.client.options import ConnectionOptions
from kubebus_engine.client.protocol import Cluster
from kubebus_engine.client.transport import RequestRecord
from kubebus_engine.core.backoff import backoff
from kubebus_engine.core.concurrency import concurrently
from kubebus_engine.core.errors import (
    ApiError,
    Conflict,
    ConnectionFailed,
    EngineError,
    InputError,
    NotFound,
    RepositoryUnavailable,
    RunFailed,
    SourceError,
    UnknownKind,
    UnsupportedSource,
)
from kubebus_engine.core.objects import GroupKind, Key, Kind, Manifest, dig, key_of, kind_of, merge_patch
from kubebus_engine.core.redaction import MASK, redact
from kubebus_engine.core.secrets import is_secret, secret_values
from kubebus_engine.core.selectors import Requirement, Selector, is_label_value
from kubebus_engine.core.tracing import Span
from kubebus_engine.gitops.app import App, Tracking
from kubebus_engine.gitops.application import finalize_application, finalize_project
from kubebus_engine.gitops.comparison import Comparison, SyncStatus
from kubebus_engine.gitops.engine import Engine
from kubebus_engine.gitops.options import SyncOptions
from kubebus_engine.gitops.project import Destination, Project
from kubebus_engine.gitops.sync.state import SyncState
from kubebus_engine.gitops.teardown import Deletion
from kubebus_engine.gitops.tree import Node, read_tree
from kubebus_engine.health import Health, HealthStatus, health_of
from kubebus_engine.health.scripts import HealthScripts
from kubebus_engine.lua.sandbox import LuaError, LuaLimits, LuaModule, run_lua
from kubebus_engine.manifests.duplicates import retarget_services, without_duplicates
from kubebus_engine.manifests.files import parse_manifests, read_manifests
from kubebus_engine.manifests.yaml_dump import dump_json_as_yaml, dump_yaml
from kubebus_engine.manifests.yaml_load import load_documents, load_manifest_documents, load_yaml
from kubebus_engine.sources.access import Access
from kubebus_engine.sources.archives import path_inside, unpack, verify_digest
from kubebus_engine.sources.charts import ChartCache, ChartRef, helm_environment
from kubebus_engine.sources.confinement import die_with_parent
from kubebus_engine.sources.downloads import download
from kubebus_engine.sources.git_access import normalize_git_url
from kubebus_engine.sources.processes import run_process, scratch, workspace
from kubebus_engine.sources.settings import SourceSettings
from kubebus_engine.sources.sharing import SharedWork
from kubebus_engine.sources.sources import Rendered, Sources
from kubebus_engine.sources.spec import RenderContext
from kubebus_engine.ssa.apply import ApplyOptions, ApplyPlan, apply_object, plan_apply, prepare_apply
from kubebus_engine.ssa.deletion import DeletionRules, Fate, delete_permitted
from kubebus_engine.ssa.diff import DiffOptions, server_diff, unified_diff, writable
from kubebus_engine.ssa.drift import drifted_fields
from kubebus_engine.ssa.holders import find_holders, shares_address
from kubebus_engine.ssa.ignore import IgnoreRule, with_live_values
from kubebus_engine.ssa.takeover import take_over

__all__ = [
    "MASK",
    "Access",
    "ApiError",
    "App",
    "ApplyOptions",
    "ApplyPlan",
    "CacheSettings",
    "ChartCache",
    "ChartRef",
    "Client",
    "Cluster",
    "ClusterCache",
    "Comparison",
    "Conflict",
    "ConnectionFailed",
    "ConnectionOptions",
    "Deletion",
    "DeletionRules",
    "Destination",
    "DiffOptions",
    "Engine",
    "EngineError",
    "Entry",
    "Fate",
    "GroupKind",
    "Health",
    "HealthScripts",
    "HealthStatus",
    "IgnoreRule",
    "InputError",
    "Key",
    "Kind",
    "LuaError",
    "LuaLimits",
    "LuaModule",
    "Manifest",
    "Node",
    "NotFound",
    "Project",
    "RenderContext",
    "Rendered",
    "RepositoryUnavailable",
    "RequestRecord",
    "Requirement",
    "RunFailed",
    "Selector",
    "SharedWork",
    "SourceError",
    "SourceSettings",
    "Sources",
    "Span",
    "SyncOptions",
    "SyncState",
    "SyncStatus",
    "Tracking",
    "UnknownKind",
    "UnsupportedSource",
    "apply_object",
    "backoff",
    "concurrently",
    "delete_permitted",
    "die_with_parent",
    "dig",
    "download",
    "drifted_fields",
    "dump_json_as_yaml",
    "dump_yaml",
    "finalize_application",
    "finalize_project",
    "find_holders",
    "health_of",
    "helm_environment",
    "is_label_value",
    "is_secret",
    "key_of",
    "kind_of",
    "load_documents",
    "load_manifest_documents",
    "load_yaml",
    "merge_patch",
    "normalize_git_url",
    "parse_manifests",
    "path_inside",
    "plan_apply",
    "prepare_apply",
    "read_manifests",
    "read_tree",
    "redact",
    "retarget_services",
    "run_lua",
    "run_process",
    "scratch",
    "secret_values",
    "server_diff",
    "shares_address",
    "take_over",
    "unified_diff",
    "unpack",
    "verify_digest",
    "with_live_values",
    "without_duplicates",
    "workspace",
    "writable",
]
