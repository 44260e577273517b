"""An app: a name for a set of objects, the marks that tie them to it, and the rules that it lives under."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from kubebus_engine.cache.store import Entry
from kubebus_engine.client.protocol import ClusterReader
from kubebus_engine.core.annotations import INSTALLATION_ID, TRACKING_ID, with_metadata
from kubebus_engine.core.errors import InputError
from kubebus_engine.core.objects import CRD, Key, Manifest, dig, key_of
from kubebus_engine.gitops.project import Destination, Project
from kubebus_engine.health import HealthOverrides
from kubebus_engine.manifests.volatile import Volatile
from kubebus_engine.ssa.ignore import IgnoreRule

INSTANCE_LABEL = "app.kubernetes.io/instance"
_LONGEST_LABEL = 63
_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,251}[A-Za-z0-9])?")
_TRACKING_ID = re.compile(r"([^:]+):([^:/]*)/([^:/]+):([^:/]*)/(.+)")


class Tracking(StrEnum):
    ANNOTATION = "annotation"
    LABEL = "label"
    BOTH = "annotation+label"


@dataclass(frozen=True)
class App:
    """`namespace` is for objects that name none, and defaults to the kubeconfig's.

    With no `project`, everything is permitted. `is_managed` replaces the marks as the test of what may be pruned.
    Fields in `ignore` never make an object differ. Those in `keep` keep their live values whatever the options say.
    So do those that are `volatile`, such as a chart's generated password. While there are `gaps`, which are reasons
    to think that the manifests are not all there, nothing is pruned. `withheld` has such a reason for objects that
    a typo may have left out, which counts if one of them would be pruned.
    """

    name: str
    namespace: str = ""
    project: Project | None = None
    destination: Destination | None = None
    tracking: Tracking = Tracking.ANNOTATION
    installation_id: str = ""
    ignore: tuple[IgnoreRule, ...] = ()
    health: HealthOverrides = field(default_factory=dict)
    secret_annotations: tuple[str, ...] = ()
    is_managed: Callable[[Entry], bool] | None = None
    instance_label: str = INSTANCE_LABEL
    keep: tuple[IgnoreRule, ...] = ()
    volatile: Volatile = field(default_factory=Volatile)
    gaps: tuple[str, ...] = ()
    withheld: Mapping[Key, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise InputError(f"{self.name!r} cannot name an app: use up to 253 letters, digits and inner - _ .")
        if self.tracking == Tracking.LABEL and len(self.name) > _LONGEST_LABEL:
            raise InputError(f"an app that is tracked by label needs a name of at most {_LONGEST_LABEL} characters")

    def on(self, client: ClusterReader) -> "App":
        """With the defaults that come from this connection."""
        destination = self.destination or Destination.local(client.server)
        return replace(self, namespace=self.namespace or client.namespace, destination=destination)

    def mark(self, target: Manifest) -> Manifest:
        key = key_of(target)
        if key.group_kind == CRD:
            return target
        if self.tracking != Tracking.ANNOTATION:
            label = {self.instance_label: self.name[:_LONGEST_LABEL].rstrip("-_.")}
            target = with_metadata(target, labels=dig(target, "metadata", "labels", default={}) | label)
        if self.tracking != Tracking.LABEL:
            marks = {TRACKING_ID: f"{self.name}:{key.group}/{key.kind}:{key.namespace or self.namespace}/{key.name}"}
            marks |= {INSTALLATION_ID: self.installation_id} if self.installation_id else {}
            target = with_metadata(target, annotations=dig(target, "metadata", "annotations", default={}) | marks)
        return target

    def keep_for(self, key: Key) -> tuple[IgnoreRule, ...]:
        return tuple(rule for rule in self.keep if rule.covers(key))

    def manages(self, entry: Entry) -> bool:
        return self.is_managed(entry) if self.is_managed else self._tracker(entry) == self.name

    def rival(self, entry: Entry) -> str:
        """The other app that tracks this object, if one does."""
        return "" if self.manages(entry) else self._tracker(entry)

    def refusal(self, key: Key) -> str | None:
        return self.project.refusal(key, self.destination or Destination(())) if self.project else None

    def _tracker(self, entry: Entry) -> str:
        if self.tracking == Tracking.LABEL:
            return entry.labels.get(self.instance_label, "")
        if not (parsed := _TRACKING_ID.fullmatch(entry.tracking_id)):
            return ""
        app, group, kind, namespace, name = parsed.groups()
        if entry.key != (group, kind, namespace if entry.key.namespace else "", name):
            return ""  # a copy, which some operator took from the object that it names
        if entry.installation_id != self.installation_id:
            return f"{app} of installation {entry.installation_id or '(unnamed)'}"
        return app
