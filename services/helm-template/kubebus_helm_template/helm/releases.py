"""A release as helm stores it on the managed cluster. Reading that ourselves spares a helm process."""

import asyncio
import base64
import gzip
import zlib
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

import orjson

from kubebus_engine import Client, EngineError, Manifest, Selector, dig, key_of
from kubebus_helm_template.inputs.desired import Chart, Desired
from kubebus_helm_template.inputs.values import contains, same
from kubebus_helm_template.models import SECRET, ReleaseId

FINGERPRINT = "kubebus.dev/fingerprint"
_MAX_BYTES = 64 * 2**20
_OUR_HASH_LENGTH = 24  # Sveltos's are longer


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

    @property
    def pending(self) -> bool:
        return self.status.startswith("pending-")


def action_for(desired: Desired, release: Release | None, recorded: Manifest) -> Action:
    """`recorded` is the summary's entry for the release."""
    absent = release is None or release.status == "uninstalled"
    if (chart := desired.chart) is None:
        return Action.NONE if absent else Action.DELETE
    if release is None or absent or release.status == "uninstalling":
        return Action.INSTALL
    if release.status != "deployed" or not _same_version(release.version, chart.source.version):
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
    adopted_with = recorded.get("valuesHash", "")
    changed = len(adopted_with) == _OUR_HASH_LENGTH and adopted_with != chart.hashes["valuesHash"]
    if changed or not contains(release.values, chart.values):
        return Action.UPDATE_VALUES
    return Action.UPGRADE if chart.patches or release.chart != chart.source.name.rpartition("/")[2] else Action.NONE


def _same_version(deployed: str, wanted: str) -> bool:
    deployed = deployed.removeprefix("v")
    return wanted in (deployed, deployed.partition("+")[0])


async def history(client: Client, release: ReleaseId) -> list[Manifest]:
    """The metadata of its Secrets, oldest first."""
    selector = Selector.of({"owner": "helm", "name": release.name})
    found = await client.list(SECRET, release.namespace, selector=selector, metadata_only=True)
    numbered = [(dig(each, "metadata", "labels", "version", default=""), each) for each in found]
    return [each for _, each in sorted(numbered, key=lambda pair: pair[0].zfill(12))]


async def latest(client: Client, release: ReleaseId) -> Release | None:
    while revisions := await history(client, release):
        # Absent only if helm removed it just now, and then the list has changed too.
        if secret := await client.get(SECRET, key_of(revisions[-1]).name, release.namespace):
            return await asyncio.to_thread(_release_in, secret)
    return None


async def mark_failed(client: Client, release: Release) -> None:
    """Frees a release that a dead helm left pending. Deleting the revision would forget what it created."""
    record = _decoded(release.secret)
    record["info"] |= {"status": "failed", "description": f"Interrupted while {release.status}"}
    encoded = base64.b64encode(base64.b64encode(gzip.compress(orjson.dumps(record)))).decode()
    metadata = {"resourceVersion": release.secret["metadata"]["resourceVersion"], "labels": {"status": "failed"}}
    await client.patch(release.secret, {"metadata": metadata, "data": {"release": encoded}})


def _release_in(secret: Manifest) -> Release:
    record = _decoded(secret)
    started = dig(record, "info", "last_deployed") or secret["metadata"]["creationTimestamp"]
    return Release(
        status=dig(record, "info", "status", default="unknown"),
        chart=dig(record, "chart", "metadata", "name", default=""),
        version=dig(record, "chart", "metadata", "version", default=""),
        values=dig(record, "config", default={}),
        fingerprint=dig(secret, "metadata", "labels", FINGERPRINT),
        started=datetime.fromisoformat(started).timestamp(),
        manifest=dig(record, "manifest", default=""),
        secret=secret,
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
