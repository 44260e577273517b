"""`--validate`: sends each change to a real API server as a dry run. No webhook is registered, and no Pod starts."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kubebus.crds import install_crds
from kubebus.errors import CommandError
from kubebus.plan.masking import Secrets
from kubebus.plan.result import Change, Failure, Plan, Risk
from kubebus.stack.control_plane import ControlPlane
from kubebus.stack.state import State
from kubebus.stack.supervisor import Supervisor
from kubebus_engine import (
    ApiError,
    Cause,
    Client,
    Conflict,
    Evidence,
    Manifest,
    NotFound,
    UnknownKind,
    delete_permitted,
    dig,
    kind_of,
    merge_patch,
)
from kubebus_engine.core.annotations import with_metadata
from kubebus_engine.core.objects import CRD, NAMESPACE
from kubebus_engine.ssa.refusals import causes_of

_SERVER = "plan"
# Once stored, these would make the server call other servers, or change its verdict on the other objects.
_NEVER_STORED = ("admissionregistration.k8s.io", "apiregistration.k8s.io", "flowcontrol.apiserver.k8s.io")
_FORBIDDEN = 403  # by admission, over something that only the real cluster has, such as a PriorityClass
_NEEDS_CLUSTER = "that depends on a StorageClass, a PriorityClass or the like in its cluster"
_CLAIM = ("", "PersistentVolumeClaim")
_LONGEST_MESSAGE = 600


@contextlib.contextmanager
def api_server(folder: Path) -> Iterator[Path]:
    """The local stack's etcd and API server, and nothing else. Gives the kubeconfig."""
    plane, supervisor = ControlPlane(folder, State(folder), throwaway=True), Supervisor()
    try:
        supervisor.start(plane.etcd())
        supervisor.start(plane.api_server(_SERVER))
        yield plane.kubeconfig(_SERVER)
    finally:
        supervisor.close()


async def validate(plan: Plan, crds: Sequence[Manifest], secrets: Secrets, kubeconfig: Path) -> None:
    """Adds an error for each invalid object, and replaces our guess at the risk `immutable` by the server's word."""
    async with Client(kubeconfig, manager="kubebus-plan") as client:
        trial = _Trial(client, crds)
        # A CRD's own change is tried first, because the objects of its kind then need it as it will be.
        order = sorted(range(len(plan.changes)), key=lambda number: plan.changes[number].key.group_kind != CRD)
        for number in order:
            if (change := plan.changes[number]).after is None:
                continue
            try:
                refusal = await trial.refusal(change)
            except _Untried as reason:
                plan.notes += [str(reason)] * (str(reason) not in plan.notes)
            except _Invalid as error:
                message = secrets.redact(f"{change.key} on {change.cluster} is invalid: {error}")
                plan.errors.append(Failure(change.owner, "head", message[:_LONGEST_MESSAGE]))
            else:
                risks = dict(change.risks)
                risks.pop(Risk.IMMUTABLE, None)
                if refusal and not change.is_replaceable:
                    risks[Risk.IMMUTABLE] = secrets.redact(refusal)[:_LONGEST_MESSAGE]
                plan.changes[number] = replace(change, risks=risks)


class _Invalid(Exception):
    """The server would not even create the object."""


class _Untried(Exception):
    """This server cannot tell."""


class _Trial:
    def __init__(self, client: Client, crds: Sequence[Manifest]) -> None:
        self._client = client
        crds = [each for each in crds if kind_of(each).group_kind == CRD]
        self._crds = {(dig(each, "spec", "group"), dig(each, "spec", "names", "kind")): each for each in crds}
        self._namespaces: set[str] = set()
        self._verdicts: dict[str, str] = {}  # a fleet has the same change many times

    async def refusal(self, change: Change) -> str:
        """Why the server refuses the update of a valid object. Empty if it does not."""
        before, after = (side and _portable(side) for side in (change.before, change.after))
        assert after
        if (pair := json.dumps([before, after], sort_keys=True)) not in self._verdicts:
            await self._prepare(after)
            await self._require_valid(after)
            can_try = before and before["metadata"].get("name") and change.key.group not in _NEVER_STORED
            self._verdicts[pair] = await self._try_update(before, after) if before and can_try else ""
        return self._verdicts[pair]

    async def _prepare(self, manifest: Manifest) -> None:
        if crd := self._crds.pop(kind_of(manifest).group_kind, None):
            try:
                await install_crds(self._client, (), [_portable(crd)])
            except (ApiError, CommandError, KeyError, StopIteration, RuntimeError):
                raise _Untried(f"no {manifest['kind']} was validated: its CRD cannot be installed") from None
        if (name := dig(manifest, "metadata", "namespace")) and name not in self._namespaces:
            self._namespaces.add(name)
            with contextlib.suppress(ApiError):  # an invalid name is then the object's own fault
                await self._client.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})

    async def _require_valid(self, manifest: Manifest) -> None:
        kind = kind_of(manifest)
        try:
            await self._client.create(manifest, dry_run=True)
        except Conflict:
            pass  # the server validates before it finds the name taken
        except UnknownKind:
            served = {each.partition("/")[0] for each in (await self._client.capabilities()).api_versions}
            if "." not in kind.group or (kind.group in served and kind.group.endswith(".k8s.io")):
                raise _Invalid(f"Kubernetes {await self._client.version()} has no {kind}") from None
            raise _Untried(f"no {kind} was validated: the repository has no CRD for it; add one with --with") from None
        except ApiError as error:
            if error.status == _FORBIDDEN:
                raise _Untried(f"a {kind.kind} was not validated: {_NEEDS_CLUSTER}") from None
            raise _Invalid(error) from None

    async def _try_update(self, before: Manifest, after: Manifest) -> str:
        try:
            stored = await self._client.apply(before, validate=False)
        except (ApiError, UnknownKind):
            raise _Untried(f"an update of a {after['kind']} was not validated: its earlier form is refused") from None
        try:
            if kind_of(stored).group_kind == _CLAIM:  # only a bound claim may grow
                status = {"phase": "Bound", "capacity": dig(stored, "spec", "resources", "requests")}
                await self._client.patch(stored, {"status": status}, subresource="status")
            await self._client.apply(after, dry_run=True)
        except ApiError as error:
            if error.status == _FORBIDDEN:
                raise _Untried(f"an update of a {after['kind']} was not validated: {_NEEDS_CLUSTER}") from None
            # The server's message can hold the whole object, in Go's notation.
            fields = [f"{'.'.join(each.names)}: {each.message.rpartition(': ')[2]}" for each in causes_of(error)]
            return f"the API server refuses it: {'; '.join(dict.fromkeys(fields)) or error}"
        finally:
            await self._forget(stored)
        return ""

    async def _forget(self, stored: Manifest) -> None:
        """Another cluster may have an object of this name. No controller runs here that would remove a finalizer."""
        if kind_of(stored).group_kind not in (CRD, NAMESPACE):
            with contextlib.suppress(NotFound):
                if (await delete_permitted(self._client, stored, Evidence.naming(stored, Cause.SPENT))).live:
                    await self._client.patch(stored, {"metadata": {"finalizers": None}})


def _portable(manifest: Manifest) -> Manifest:
    """Without what makes sense only in its own cluster: owners, addresses, and a webhook."""
    manifest, kind = with_metadata(manifest, ownerReferences=None), kind_of(manifest).group_kind
    if kind == CRD:
        manifest = merge_patch(manifest, {"spec": {"conversion": None}})
    elif kind == ("", "Service") and isinstance(manifest.get("spec"), dict):
        is_headless = manifest["spec"].get("clusterIP") == "None"
        own = ["clusterIPs", "ipFamilies", "ipFamilyPolicy"] + ([] if is_headless else ["clusterIP"])
        manifest = merge_patch(manifest, {"spec": dict.fromkeys(own)})
    return manifest
