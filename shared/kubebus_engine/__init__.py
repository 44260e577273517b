"""A GitOps engine for Kubernetes. It needs no message bus and no metrics exporter."""

from kubebus_engine.cache.cache import CacheSettings, ClusterCache
from kubebus_engine.cache.pool import WatchPool
from kubebus_engine.cache.store import Entry
from kubebus_engine.client.client import Client
from kubebus_engine.client.connections import Connections, StillConnecting
from kubebus_engine.client.options import ConnectionOptions
from kubebus_engine.client.protocol import Capabilities, Cluster, Listing
from kubebus_engine.client.transport import RequestRecord
from kubebus_engine.core.annotations import annotation, finalizers_of, is_terminating, with_metadata
from kubebus_engine.core.backoff import backoff
from kubebus_engine.core.concurrency import concurrently
from kubebus_engine.core.errors import (
    ApiError,
    Conflict,
    ConnectionFailed,
    EngineError,
    InputError,
    NoSuchChart,
    NotFound,
    RepositoryUnavailable,
    RunFailed,
    SourceError,
    UnknownKind,
    UnsupportedSource,
)
from kubebus_engine.core.fields import managed_by
from kubebus_engine.core.globs import matches
from kubebus_engine.core.hooks import SyncPhase, hook_phases, is_hook, wave_of
from kubebus_engine.core.objects import GroupKind, Key, Kind, Manifest, dig, dns_name_from, key_of, kind_of, merge_patch
from kubebus_engine.core.redaction import MASK, redact
from kubebus_engine.core.secrets import is_secret, mask_secret, secret_values
from kubebus_engine.core.selectors import Requirement, Selector, is_label_value
from kubebus_engine.core.tracing import Span
from kubebus_engine.core.urls import without_login
from kubebus_engine.gitops.app import App, Tracking
from kubebus_engine.gitops.comparison import Comparison, Pair, SyncStatus, compare
from kubebus_engine.gitops.engine import Engine
from kubebus_engine.gitops.live import RecordedState
from kubebus_engine.gitops.options import SyncOptions
from kubebus_engine.gitops.project import Destination, Project
from kubebus_engine.gitops.sync.operation import Operation
from kubebus_engine.gitops.sync.state import Code, Phase, Result, SyncState
from kubebus_engine.gitops.teardown import Deletion, Teardown
from kubebus_engine.gitops.tree import Node, read_tree
from kubebus_engine.health import Health, HealthOverrides, HealthStatus, app_health, health_of
from kubebus_engine.health.scripts import HealthScripts
from kubebus_engine.lua.sandbox import LuaError, LuaLimits, LuaModule, run_lua
from kubebus_engine.manifests.duplicates import retarget_services, without_duplicates
from kubebus_engine.manifests.files import decode_text, parse_manifests, read_manifests
from kubebus_engine.manifests.generated import (
    VolatileFields,
    further_renders,
    hide_volatile,
    keep_live,
    volatile_fields,
)
from kubebus_engine.manifests.volatile import CONFIG_DIGEST, Volatile, find_volatile
from kubebus_engine.manifests.yaml_dump import dump_json_as_yaml, dump_yaml
from kubebus_engine.manifests.yaml_load import load_documents, load_manifest_documents, load_yaml, one_alias_limit
from kubebus_engine.sources.access import Access
from kubebus_engine.sources.confinement import can_confine_files, die_with_parent
from kubebus_engine.sources.fetch.archives import path_inside, unpack
from kubebus_engine.sources.fetch.artifacts import Artifact
from kubebus_engine.sources.fetch.charts import ChartRef, helm_environment
from kubebus_engine.sources.fetch.git_access import normalize_git_url
from kubebus_engine.sources.local import LocalPaths, PathOptions
from kubebus_engine.sources.plugins import Plugins
from kubebus_engine.sources.processes import run_process, scratch, workspace
from kubebus_engine.sources.render.lookups import Answer, Question
from kubebus_engine.sources.render.tree import Reads
from kubebus_engine.sources.rendered import Rendered
from kubebus_engine.sources.settings import Checkout, SourceSettings
from kubebus_engine.sources.sharing import Recent, SharedWork
from kubebus_engine.sources.sources import Sources
from kubebus_engine.sources.spec import RenderContext
from kubebus_engine.ssa.apply import ApplyOptions, apply_object, prepare_apply
from kubebus_engine.ssa.deletion import Cause, Evidence, Fate, delete_permitted, judge_deletion
from kubebus_engine.ssa.diff import DiffOptions, server_diff, unified_diff, writable
from kubebus_engine.ssa.drift import drifted_fields
from kubebus_engine.ssa.holders import find_holders, shares_address
from kubebus_engine.ssa.ignore import IgnoreRule, with_live_values
from kubebus_engine.ssa.takeover import take_over

__all__ = [
    "CONFIG_DIGEST",
    "MASK",
    "Access",
    "Answer",
    "ApiError",
    "App",
    "ApplyOptions",
    "Artifact",
    "CacheSettings",
    "Capabilities",
    "Cause",
    "ChartRef",
    "Checkout",
    "Client",
    "Cluster",
    "ClusterCache",
    "Code",
    "Comparison",
    "Conflict",
    "ConnectionFailed",
    "ConnectionOptions",
    "Connections",
    "Deletion",
    "Destination",
    "DiffOptions",
    "Engine",
    "EngineError",
    "Entry",
    "Evidence",
    "Fate",
    "GroupKind",
    "Health",
    "HealthOverrides",
    "HealthScripts",
    "HealthStatus",
    "IgnoreRule",
    "InputError",
    "Key",
    "Kind",
    "Listing",
    "LocalPaths",
    "LuaError",
    "LuaLimits",
    "LuaModule",
    "Manifest",
    "NoSuchChart",
    "Node",
    "NotFound",
    "Operation",
    "Pair",
    "PathOptions",
    "Phase",
    "Plugins",
    "Project",
    "Question",
    "Reads",
    "Recent",
    "RecordedState",
    "RenderContext",
    "Rendered",
    "RepositoryUnavailable",
    "RequestRecord",
    "Requirement",
    "Result",
    "RunFailed",
    "Selector",
    "SharedWork",
    "SourceError",
    "SourceSettings",
    "Sources",
    "Span",
    "StillConnecting",
    "SyncOptions",
    "SyncPhase",
    "SyncState",
    "SyncStatus",
    "Teardown",
    "Tracking",
    "UnknownKind",
    "UnsupportedSource",
    "Volatile",
    "VolatileFields",
    "WatchPool",
    "annotation",
    "app_health",
    "apply_object",
    "backoff",
    "can_confine_files",
    "compare",
    "concurrently",
    "decode_text",
    "delete_permitted",
    "die_with_parent",
    "dig",
    "dns_name_from",
    "drifted_fields",
    "dump_json_as_yaml",
    "dump_yaml",
    "finalizers_of",
    "find_holders",
    "find_volatile",
    "further_renders",
    "health_of",
    "helm_environment",
    "hide_volatile",
    "hook_phases",
    "is_hook",
    "is_label_value",
    "is_secret",
    "is_terminating",
    "judge_deletion",
    "keep_live",
    "key_of",
    "kind_of",
    "load_documents",
    "load_manifest_documents",
    "load_yaml",
    "managed_by",
    "mask_secret",
    "matches",
    "merge_patch",
    "normalize_git_url",
    "one_alias_limit",
    "parse_manifests",
    "path_inside",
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
    "volatile_fields",
    "wave_of",
    "with_live_values",
    "with_metadata",
    "without_duplicates",
    "without_login",
    "workspace",
    "writable",
]
