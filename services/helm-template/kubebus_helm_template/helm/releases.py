"""A release as helm stores it on the managed cluster. Reading that ourselves spares a helm process."""

import asyncio
import base64
import contextlib
import gzip
import math
import zlib
from dataclasses import dataclass, field
from enum import StrEnum

import orjson

from kubebus_engine import Cause, Cluster, EngineError, Evidence, Manifest, Selector, delete_permitted, dig, key_of
from kubebus_engine.core.objects import epoch
from kubebus_helm_template.clusters.naming import status_hash
from kubebus_helm_template.fields.charts import Options, ReleaseId, UninstallOptions
from kubebus_helm_template.inputs.fields import seconds
from kubebus_helm_template.inputs.values import contains, same
from kubebus_helm_template.models import SECRET
from kubebus_helm_template.wanted.desired import Chart, Desired

# Labels of a release, which helm passes on from each revision to the next.
FINGERPRINT, PROFILE, UNINSTALL = "kubebus.dev/fingerprint", "kubebus.dev/profile", "kubebus.dev/uninstall"
HAS_EXTRAS = "kubebus.dev/extra-metadata"
_MAX_BYTES = 64 * 2**20
_HASH_LENGTH = 24  # Sveltos's have 44 characters, and ours one or two times this many


class Action(StrEnum):
    """In the words of a ClusterReport."""

    NONE = "No Action"
    INSTALL = "Install"
    UPGRADE = "Upgrade"
    UPDATE_VALUES = "Update Values"
    DELETE = "Delete"


@dataclass(frozen=True)
class Release:
    """Its latest revision."""

    status: str
    chart: str
    version: str
    values: Manifest = field(default_factory=dict, repr=False)
    fingerprint: str | None = None
    started: float = 0.0
    manifest: str = field(default="", repr=False)
    secret: Manifest = field(default_factory=dict, repr=False)
    never_deployed: bool = False  # its install failed or was interrupted, and nothing has succeeded since

    @property
    def needs_install(self) -> bool:
        """An upgrade would skip the install hooks."""
        return self.never_deployed or self.status in ("uninstalled", "uninstalling")

    @property
    def pending(self) -> bool:
        return self.status.startswith("pending-")

    def label(self, name: str) -> str | None:
        return dig(self.secret, "metadata", "labels", name)  # type: ignore[no-any-return]

    @property
    def uninstall_options(self) -> Options:
        """Those that its chart's entry had last."""
        with contextlib.suppress(ValueError):
            cascade, timeout, *on = (self.label(UNINSTALL) or "").split("_")
            flags = {"keepHistory": "history" in on, "disableHooks": "nohooks" in on, "deletionPropagation": cascade}
            uninstall = UninstallOptions.model_validate(flags)
            return Options(wait="wait" in on, timeout=f"{int(timeout)}s", uninstall_options=uninstall)
        return Options()


def uninstall_label(options: Options) -> str:
    """Such as `orphan_300_history`. The release carries it, because the options leave the profile with the chart."""
    uninstall = options.uninstall_options
    no_hooks = options.disable_hooks or uninstall.disable_hooks
    switches = ["wait"] * options.wait + ["history"] * uninstall.keep_history + ["nohooks"] * no_hooks
    return "_".join([uninstall.deletion_propagation, str(math.ceil(seconds(options.timeout))), *switches])


def receipt(chart: Chart) -> str:
    """The `valuesHash` of a summary's entry once the chart is deployed: the values' hash, then that of all inputs."""
    return status_hash(chart.values) + status_hash(chart.fingerprint)


def void_receipt(recorded: Manifest) -> str | None:
    """The `valuesHash` while helm runs. If the pass dies then, what it deployed must not pass for an edit by hand."""
    values_hash: str | None = recorded.get("valuesHash")
    return values_hash[:_HASH_LENGTH] if values_hash and len(values_hash) == 2 * _HASH_LENGTH else values_hash


def is_edited_by_hand(desired: Desired, release: Release | None, recorded: Manifest) -> bool:
    """We deployed what is wanted, and someone has upgraded the release or rolled it back since."""
    if not (desired.chart and release and release.status == "deployed"):
        return False
    was_deployed = recorded.get("valuesHash") == receipt(desired.chart)
    return was_deployed and action_for(desired, release, recorded) is not Action.NONE


def dropped_values(desired: Desired, release: Release | None) -> list[str]:
    """The paths of the values that someone else gave the release, and that our next upgrade resets."""
    if not (desired.chart and release) or release.needs_install or desired.options.upgrade_options.keeps_old_values:
        return []
    return _paths_not_in(release.values, desired.chart.values)


def _paths_not_in(values: Manifest, others: Manifest) -> list[str]:
    paths = []
    for name, value in sorted(values.items()):
        if isinstance(value, dict) and isinstance(inner := others.get(name, {}), dict):
            paths += [f"{name}.{path}" for path in _paths_not_in(value, inner)]
        elif name not in others:
            paths.append(name)
    return paths


def action_for(desired: Desired, release: Release | None, recorded: Manifest) -> Action:
    """`recorded` is the summary's entry for the release."""
    absent = release is None or release.status == "uninstalled"
    if (chart := desired.chart) is None:
        return Action.NONE if absent else Action.DELETE
    if release is None or release.needs_install:
        return Action.INSTALL
    if release.status != "deployed" or not same_version(release.version, chart.source.version):
        return Action.UPGRADE
    if release.fingerprint is None:
        return _action_for_adopted(chart, release, recorded)
    # An upgrade by hand inherits the fingerprint, so it cannot vouch for the values.
    agree = contains if desired.options.upgrade_options.keeps_old_values else same
    if not agree(release.values, chart.values):
        return Action.UPDATE_VALUES
    return Action.NONE if release.fingerprint == chart.fingerprint else Action.UPGRADE


def _action_for_adopted(chart: Chart, release: Release, recorded: Manifest) -> Action:
    """Someone else installed it. It stays as it is if it has all that we want, until what we want changes."""
    adopted_with = void_receipt(recorded) or ""
    changed = len(adopted_with) == _HASH_LENGTH and adopted_with != chart.hashes["valuesHash"]
    if changed or not contains(release.values, chart.values):
        return Action.UPDATE_VALUES
    return Action.UPGRADE if chart.patches or release.chart != chart.source.name.rpartition("/")[2] else Action.NONE


def same_version(deployed: str, wanted: str) -> bool:
    deployed = deployed.removeprefix("v")
    return wanted in (deployed, deployed.partition("+")[0])


async def history(client: Cluster, release: ReleaseId) -> list[Manifest]:
    """The metadata of its Secrets, oldest first."""
    selector = Selector.of({"owner": "helm", "name": release.name})
    found = await client.list(SECRET, release.namespace, selector=selector, metadata_only=True)
    numbered = [(dig(each, "metadata", "labels", "version", default=""), each) for each in found]
    return [each for _, each in sorted(numbered, key=lambda pair: pair[0].zfill(12))]


async def latest(client: Cluster, release: ReleaseId) -> Release | None:
    while revisions := await history(client, release):
        # Absent only if helm removed it just now, and then the list has changed too.
        if secret := await client.get(SECRET, key_of(revisions[-1]).name, release.namespace):
            return await asyncio.to_thread(_release_in, secret, {_status_of(each) for each in revisions})
    return None


async def last_deployed(client: Cluster, release: ReleaseId) -> Release | None:
    deployed = [each for each in await history(client, release) if _status_of(each) == "deployed"]
    secret = await client.get(SECRET, key_of(deployed[-1]).name, release.namespace) if deployed else None
    return await asyncio.to_thread(_release_in, secret, {"deployed"}) if secret else None


async def clear_history(client: Cluster, release: ReleaseId) -> None:
    for revision in await history(client, release):
        await delete_permitted(client, revision, Evidence.naming(revision, Cause.SPENT))


async def trim_failed(client: Cluster, release: ReleaseId, limit: int) -> None:
    """`helm install` has no limit on history, so each retry would leave one more revision."""
    for revision in (await history(client, release))[: -max(1, limit)]:
        if _status_of(revision) == "failed":
            await delete_permitted(client, revision, Evidence.naming(revision, Cause.SPENT))


async def mark_failed(client: Cluster, release: Release) -> None:
    """Frees a release that a dead helm left pending. Deleting the revision would forget what it created."""
    record = _decoded(release.secret)
    record["info"] |= {"status": "failed", "description": f"Interrupted while {release.status}"}
    await _store(client, release, record)


async def set_manifest(client: Cluster, release: Release, manifest: str) -> None:
    await _store(client, release, _decoded(release.secret) | {"manifest": manifest})


async def _store(client: Cluster, release: Release, record: Manifest) -> None:
    labels = {"status": record["info"]["status"]}
    metadata = {"resourceVersion": release.secret["metadata"]["resourceVersion"], "labels": labels}
    await client.patch(release.secret, {"metadata": metadata, "data": {"release": encoded(record)}})


def encoded(record: Manifest) -> str:
    return base64.b64encode(base64.b64encode(gzip.compress(orjson.dumps(record), mtime=0))).decode()


def _status_of(revision: Manifest) -> str:
    return str(dig(revision, "metadata", "labels", "status"))


def _release_in(secret: Manifest, statuses: set[str]) -> Release:
    """`statuses` are those of all its revisions."""
    record = _decoded(secret)
    status = dig(record, "info", "status", default="unknown")
    started = dig(record, "info", "last_deployed") or secret["metadata"]["creationTimestamp"]
    # An install over an uninstalled release marks that one as superseded, so only the dates tell it from an upgrade.
    is_install = started == dig(record, "info", "first_deployed")
    is_unfinished = status == "failed" or status.startswith("pending-")
    return Release(
        status=status,
        chart=dig(record, "chart", "metadata", "name", default=""),
        version=dig(record, "chart", "metadata", "version", default=""),
        values=dig(record, "config", default={}),
        fingerprint=dig(secret, "metadata", "labels", FINGERPRINT),
        started=epoch(started),
        manifest=dig(record, "manifest", default=""),
        secret=secret,
        never_deployed=is_unfinished and "deployed" not in statuses and (is_install or "superseded" not in statuses),
    )


def _decoded(secret: Manifest) -> Manifest:
    try:
        content = base64.b64decode(base64.b64decode(dig(secret, "data", "release", default="")))
        if content.startswith(b"\x1f\x8b"):
            content = zlib.decompressobj(wbits=31).decompress(content, _MAX_BYTES)
        record: Manifest = orjson.loads(content)
    except (ValueError, zlib.error):
        raise EngineError(f"{key_of(secret)} on the managed cluster is not a helm release of at most 64 MiB") from None
    return record
