"""Everything that a worker needs. The worker decides; the runtime locks, reads, writes, prunes and reports."""

from kubebus_engine import Kind, Manifest, die_with_parent
from kubebus_runtime.api.coverage import Entry, Fields, Keys, harmless, honoured, refused, under
from kubebus_runtime.api.crds import CRD, stand_in_crd
from kubebus_runtime.api.digest import config_digest, mounted_files
from kubebus_runtime.api.formats import Format, cel_rules
from kubebus_runtime.api.models import Meta, Model, Resource, describe_errors
from kubebus_runtime.api.names import DNS_NAME, DnsLabel, DnsName, is_dns_label, is_system_namespace, matching
from kubebus_runtime.api.outcome import (
    CLUSTER_ANNOTATION,
    Apply,
    Attempt,
    Condition,
    Create,
    Delete,
    Effect,
    Emit,
    Halt,
    Journal,
    On,
    Outcome,
    Patch,
    Polled,
    Put,
    Stalled,
    State,
    Steps,
    Sync,
    Undeploy,
    Update,
    Waiting,
    Write,
)
from kubebus_runtime.api.reader import Reader
from kubebus_runtime.api.reads import version_of
from kubebus_runtime.api.remote import RemoteCluster, RemoteClusters, Watch
from kubebus_runtime.api.worker import Companion, Root, Worker
from kubebus_runtime.process.settings import CommaList, ServiceSettings, WorkerSettings, load_settings
from kubebus_runtime.reconcile.children import ROOT_ANNOTATION, ROOT_UID_ANNOTATION, is_owned_by, owner_reference
from kubebus_runtime.reconcile.orphaning import Cascade, cascade_of, orphan_marker
from kubebus_runtime.reconcile.status import timestamp

__all__ = [
    "CLUSTER_ANNOTATION",
    "CRD",
    "DNS_NAME",
    "ROOT_ANNOTATION",
    "ROOT_UID_ANNOTATION",
    "Apply",
    "Attempt",
    "Cascade",
    "CommaList",
    "Companion",
    "Condition",
    "Create",
    "Delete",
    "DnsLabel",
    "DnsName",
    "Effect",
    "Emit",
    "Entry",
    "Fields",
    "Format",
    "Halt",
    "Journal",
    "Keys",
    "Kind",
    "Manifest",
    "Meta",
    "Model",
    "On",
    "Outcome",
    "Patch",
    "Polled",
    "Put",
    "Reader",
    "RemoteCluster",
    "RemoteClusters",
    "Resource",
    "Root",
    "ServiceSettings",
    "Stalled",
    "State",
    "Steps",
    "Sync",
    "Undeploy",
    "Update",
    "Waiting",
    "Watch",
    "Worker",
    "WorkerSettings",
    "Write",
    "cascade_of",
    "cel_rules",
    "config_digest",
    "describe_errors",
    "die_with_parent",
    "harmless",
    "honoured",
    "is_dns_label",
    "is_owned_by",
    "is_system_namespace",
    "load_settings",
    "matching",
    "mounted_files",
    "orphan_marker",
    "owner_reference",
    "refused",
    "stand_in_crd",
    "timestamp",
    "under",
    "version_of",
]
