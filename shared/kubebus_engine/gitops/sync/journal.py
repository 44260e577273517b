"""Keeps the hooks' progress in the cluster, so that a killed sync neither repeats a hook nor forgets one.

The other objects need no record: comparing them again shows what is left to do.
"""

import contextlib
import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace

from kubebus_engine.client.client import Client
from kubebus_engine.client.protocol import read_live
from kubebus_engine.core.annotations import OPERATION, annotation, with_metadata
from kubebus_engine.core.errors import ApiError, NotFound
from kubebus_engine.core.objects import Kind, Manifest
from kubebus_engine.core.secrets import mask_secret
from kubebus_engine.gitops.app import App
from kubebus_engine.gitops.sync.state import SyncState
from kubebus_engine.ssa.deletion import Cause, Evidence, delete_permitted

# A Lease, because it is small, may be written by whoever may edit the namespace, and is left out of every cache.
_LEASE = Kind("coordination.k8s.io/v1", "Lease")


def digest_of(targets: Iterable[Manifest]) -> str:
    """Secret values are left out, because the digest is stored where others can read it."""
    return hashlib.sha256(json.dumps(list(map(mask_secret, targets)), default=str).encode()).hexdigest()


class Journal:
    """`digest` stands for the files. The record goes once a sync has succeeded."""

    def __init__(self, client: Client, app: App, digest: str = "") -> None:
        self._client = client
        self._digest = digest
        identity = hashlib.sha256(f"{app.name}/{app.installation_id}".encode()).hexdigest()
        self._lease = _LEASE.manifest(f"kubebus-sync-{identity[:16]}", app.namespace)
        self._stored = ""

    @property
    def has_record(self) -> bool:
        """Whether an earlier sync failed or was cut short, so that hooks are due even if nothing differs."""
        return bool(self._stored)

    async def load(self) -> SyncState | None:
        """The state to go on from, if a sync of the same files was cut short."""
        with contextlib.suppress(ApiError, ValueError, KeyError, TypeError):
            self._stored = annotation(await read_live(self._client, self._lease), OPERATION)
            record = json.loads(self._stored)
            state = SyncState.from_json(record["state"])
            if record["digest"] == self._digest and not state.finished:
                return state
        return None

    async def save(self, state: SyncState) -> None:
        hooks_only = replace(state, message="", warnings=[], results=[each for each in state.results if each.hook])
        record = json.dumps({"digest": self._digest, "state": hooks_only.as_json()})
        try:
            if state.succeeded:
                await self.clear()
            elif record != self._stored:
                await self._client.apply(with_metadata(self._lease, annotations={OPERATION: record}))
                self._stored = record
        except NotFound:
            return  # the namespace is yet to be created
        except ApiError as error:
            if (warning := f"a killed sync could not be resumed: {error}") not in state.warnings:
                state.warnings.append(warning)

    async def clear(self) -> None:
        if self._stored:
            await delete_permitted(self._client, self._lease, Evidence.naming(self._lease, Cause.SPENT))
            self._stored = ""
