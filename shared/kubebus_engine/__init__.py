"""A GitOps engine for Kubernetes. It needs no message bus and no metrics exporter."""

from kubebus_engine.cache import CacheSettings, ClusterCache, ClusterInfo
from kubebus_engine.client import Client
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
from kubebus_engine.objects import GroupKind, Key, Kind, Manifest, dig, key_of, kind_of
from kubebus_engine.selectors import Selector
from kubebus_engine.store import Entry
from kubebus_engine.transport import RequestRecord
from kubebus_engine.yaml_dump import dump_yaml
from kubebus_engine.yaml_load import load_yaml

__all__ = [
    "ApiError",
    "CacheSettings",
    "Client",
    "ClusterCache",
    "ClusterInfo",
    "Conflict",
    "ConnectionFailed",
    "EngineError",
    "Entry",
    "GroupKind",
    "Health",
    "HealthStatus",
    "InputError",
    "Key",
    "Kind",
    "Manifest",
    "NotFound",
    "RequestRecord",
    "Selector",
    "UnknownKind",
    "dig",
    "dump_yaml",
    "health_of",
    "key_of",
    "kind_of",
    "load_yaml",
    "read_manifests",
]
