"""The requests of an operation, one object at a time."""

import asyncio
import contextlib
import dataclasses

from kubebus_engine.cache.store import Entry
from kubebus_engine.client.protocol import read_live
from kubebus_engine.core.annotations import (
    HOOK_FINALIZER,
    OPERATION,
    annotation,
    finalizers_of,
    is_terminating,
    object_option,
)
from kubebus_engine.core.errors import ApiError, Conflict, InputError, NotFound, UnknownKind
from kubebus_engine.core.hooks import DeletePolicy, delete_policies, is_hook
from kubebus_engine.core.objects import CRD, NAMESPACE, SERVICE, Manifest, key_of
from kubebus_engine.gitops.comparison import Comparison
from kubebus_engine.gitops.definitions import record_app
from kubebus_engine.gitops.live import LiveState
from kubebus_engine.gitops.sync.tasks import Task
from kubebus_engine.health.status import conditions_of, find
from kubebus_engine.ssa.apply import apply_object
from kubebus_engine.ssa.deletion import Cause, Evidence, Fate, Removal, delete_permitted, holds_data, judge_deletion
from kubebus_engine.ssa.holders import is_over_quota, is_taken, shares_address
from kubebus_engine.ssa.refusals import INVALID

_NOT_RECREATED = "it is not deleted to be made again: "
_ATTEMPTS = 5
_ESTABLISH_POLLS, _ESTABLISH_PAUSE = 30, 0.1
_RELEASE_PAUSES = (0.1, 0.4, 1.0, 1.5)


class NotYet(Exception):
    """The task is to be tried again at the next step. The text says what it waits for."""


class Writes:
    def __init__(self, comparison: Comparison) -> None:
        self._live = comparison.live
        self._client = comparison.live.client
        self._comparison = comparison
        self._app, self._options = comparison.app, comparison.options

    async def dry_run(self, task: Task, target: Manifest) -> None:
        """Raises ApiError if the server would refuse the write, and InputError if the gate would."""
        if task.hook:
            # The old object will be gone by then, and the server validates before it finds the name taken.
            with contextlib.suppress(Conflict):
                await self._client.create(target, dry_run=True, validate=self._options.is_on("Validate", target))
            return
        try:
            await self._send(task, target, task.live, dry_run=True)
        except ApiError as refusal:
            if not (task.live and self._is_forced(target, refusal)):
                raise
            if objection := await judge_deletion(
                self._client, task.live, self._comparison.evidence_to_recreate(target)
            ):
                raise InputError(f"{refusal}; {_NOT_RECREATED}{objection.reason}") from None

    async def write(self, task: Task, target: Manifest) -> str:
        """Leaves the server's answer in `task.live`, and says what was done. May raise NotYet."""
        try:
            # The scope of a new kind could only be guessed before.
            namespaced = await self._client.is_namespaced(task.kind)
            if refusal := self._app.refusal(task.key if namespaced else task.key._replace(namespace="")):
                raise InputError(refusal)
            if task.hook or is_terminating(task.live):
                task.live = await self.read(target)
            if task.hook and is_from(task.live, task):
                return "created"
            await self._await_holders(task, target)
            verb = await self._write(task, target)
        except UnknownKind:
            raise NotYet(f"the cluster does not serve {task.kind} yet") from None
        except ApiError as error:
            if task.holders and is_over_quota(error):
                raise NotYet(str(error)) from None  # a quota's usage is counted again only some time after a deletion
            raise
        if task.live and task.key.group_kind == CRD:
            task.live = await record_app(self._client, self._app, task.live)
        self._live.remember(task.key, task.live)
        return verb

    async def prune(self, live: Manifest, evidence: Evidence) -> Removal:
        propagation = self._comparison.inventory.propagation(live, self._options.propagation)
        removal = await delete_permitted(self._client, live, evidence, propagation=propagation)
        self._live.remember(removal.key, removal.live)
        return removal

    async def read(self, manifest: Manifest) -> Manifest | None:
        try:
            return await read_live(self._client, manifest)
        except UnknownKind:
            return None

    async def remove_hook(self, live: Manifest) -> Manifest | None:
        """Returns what is left of it. What has a hook's name is replaced only if it is a hook or the app's own."""

        def is_ours(found: Manifest) -> bool:
            entry = Entry.of(found)
            return self._app.manages(entry) or (is_hook(found) and not self._app.rival(entry)) or is_terminating(found)

        await release_hook(self._live, live)
        return await self._remove(live, Evidence(Cause.SPENT, is_ours))

    async def _remove(self, live: Manifest, evidence: Evidence) -> Manifest | None:
        removal = await delete_permitted(self._client, live, evidence)
        if removal.fate in (Fate.KEPT, Fate.UNCONFIRMED):
            raise InputError(_NOT_RECREATED + removal.reason)
        self._live.remember(removal.key, removal.live)
        return removal.live

    async def await_established(self, crd: Manifest) -> None:
        for _ in range(_ESTABLISH_POLLS):
            if find(conditions_of(await self.read(crd) or {}), "Established", "True"):
                return
            await asyncio.sleep(_ESTABLISH_PAUSE)

    async def _await_holders(self, task: Task, target: Manifest) -> None:
        for holder in task.holders:
            live = await self.read(holder.live or {})
            if live and (holder.target is None or shares_address(live, target)):
                raise NotYet(f"{holder.key} still holds what it needs")

    async def _write(self, task: Task, target: Manifest) -> str:
        verb = "configured" if task.live else "created"
        if task.live and (is_terminating(task.live) or self._is_always_recreated(task, target, task.live)):
            await self._delete_old(task, target, task.live)
            verb = "recreated"
        try:
            task.live = await self._send_once_freed(task, target)
        except ApiError as refusal:
            if not (task.live and self._is_forced(target, refusal)):
                raise
            await self._delete_old(task, target, task.live)
            task.live, verb = await self._send(task, target, None), "recreated"
        return verb

    def _is_always_recreated(self, task: Task, target: Manifest, live: Manifest) -> bool:
        """As a Job that is to run again for every change. Any other object is changed in place if it can be."""
        if task.hook and DeletePolicy.BEFORE_CREATION in delete_policies(target):
            return True
        is_own_wish = object_option(target, "Force") == "true" and self._options.is_on("Replace", target)
        return is_own_wish and not holds_data(live) and task.key.group_kind not in (CRD, NAMESPACE)

    def _is_forced(self, target: Manifest, refusal: ApiError) -> bool:
        return refusal.status == INVALID and self._options.is_on("Force", target)

    async def _delete_old(self, task: Task, target: Manifest, live: Manifest) -> None:
        if is_terminating(live) or (task.hook and delete_policies(target)):
            task.live = await self.remove_hook(live)
        else:
            task.live = await self._remove(live, self._comparison.evidence_to_recreate(target))
        if task.live:
            raise NotYet("the old object is still being deleted")

    async def _send_once_freed(self, task: Task, target: Manifest) -> Manifest:
        """The server frees a Service's addresses just after it has gone, and a webhook's cache learns later still."""
        may_be_late = bool(task.holders) or task.key.group_kind == SERVICE
        for pause in _RELEASE_PAUSES if may_be_late else ():
            try:
                return await self._send_until_current(task, target)
            except ApiError as refusal:
                if not is_taken(refusal):
                    raise
            await asyncio.sleep(pause)
        return await self._send_until_current(task, target)

    async def _send_until_current(self, task: Task, target: Manifest) -> Manifest:
        live = task.live
        for _ in range(_ATTEMPTS - 1):
            try:
                return await self._send(task, target, live)
            except Conflict:
                live = await self.read(target)
        return await self._send(task, target, live)

    async def _send(self, task: Task, target: Manifest, live: Manifest | None, *, dry_run: bool = False) -> Manifest:
        options = self._comparison.apply_options(target, task.ignored_changes)
        try:
            return await apply_object(self._client, target, live, options, dry_run=dry_run)
        except ApiError as refusal:
            if not (live and options.replace and self._is_forced(target, refusal)):
                raise
        # A replacement lacks the immutable fields that the server has filled in. That is no reason to delete.
        return await apply_object(
            self._client, target, live, dataclasses.replace(options, replace=False), dry_run=dry_run
        )


def is_from(live: Manifest | None, hook: Task) -> bool:
    """Whether this very task made the object, perhaps in a process that was killed before it could say so."""
    return annotation(live, OPERATION) == annotation(hook.target, OPERATION)


def is_abandoned(hook: Manifest, tasks: list[Task]) -> bool:
    """Whether no task is going to record this live hook's outcome."""
    return not any(task.hook and (task.running or not task.result) and is_from(hook, task) for task in tasks)


async def release_hook(state: LiveState, live: Manifest | None) -> None:
    """Takes off the finalizer that holds a hook until its outcome is known."""
    for attempts_left in reversed(range(_ATTEMPTS)):
        if live is None or HOOK_FINALIZER not in (finalizers := finalizers_of(live)):
            return
        key, others = key_of(live), [name for name in finalizers if name != HOOK_FINALIZER]
        metadata = {"finalizers": others or None, "resourceVersion": live["metadata"]["resourceVersion"]}
        try:
            state.remember(key, await state.client.patch(live, {"metadata": metadata}))
            return
        except (NotFound, UnknownKind):
            return
        except Conflict:
            if not attempts_left:
                raise
            live = await read_live(state.client, live)
