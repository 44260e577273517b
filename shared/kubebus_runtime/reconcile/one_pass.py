"""One pass over one root: read it, let the worker decide, write, prune, and say how it went."""

import contextlib
import traceback
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import ValidationError

from kubebus_engine import (
    ApiError,
    Conflict,
    ConnectionFailed,
    EngineError,
    Key,
    Manifest,
    Selector,
    UnknownKind,
    dig,
    key_of,
)
from kubebus_engine.core.annotations import finalizers_of
from kubebus_runtime.api.models import describe_errors
from kubebus_runtime.api.outcome import (
    Apply,
    Attempt,
    Condition,
    Create,
    Decision,
    Delete,
    Effect,
    Emit,
    Halt,
    Outcome,
    Patch,
    State,
    Sync,
    Update,
    Write,
)
from kubebus_runtime.api.reader import Reader
from kubebus_runtime.api.state import Mode
from kubebus_runtime.api.worker import Root
from kubebus_runtime.bus.leases import Busy, LeaseLost
from kubebus_runtime.process.logs import log
from kubebus_runtime.process.settings import WorkerSettings
from kubebus_runtime.reconcile.children import Children, uses
from kubebus_runtime.reconcile.fights import HeldBack
from kubebus_runtime.reconcile.orphaning import Cascade, OrphanMarker
from kubebus_runtime.reconcile.status import MAX_MESSAGE, StatusWriter, standard_fields
from kubebus_runtime.reconcile.sync import advance
from kubebus_runtime.reconcile.writer import Writer

PAUSED = "kubebus.dev/paused"
OUT_OF_SCOPE = Condition(State.PAUSED, "OutOfScope", "outside KUBEBUS_NAMESPACES or KUBEBUS_SELECTOR")

_CHILDREN_KEPT = Emit(
    "ChildrenKept",
    "nothing shows whether this was deleted with --cascade=orphan, as happens soon after a restore, "
    "so what it held stays; delete that by hand if it should go",
    warning=True,
)


@dataclass
class Result:
    condition: Condition = field(default_factory=Condition)
    gone: bool = False
    requeue_after: float | None = None
    writes: list[Write] = field(default_factory=list)  # as decided, whether or not they were needed
    children: list[Key] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Pass:
    """`run` raises Conflict when an object changed under it; the caller starts a new pass."""

    def __init__(
        self,
        root: Root[Any],
        finalizer: str,
        reader: Reader,
        writer: Writer,
        statuses: StatusWriter,
        settings: WorkerSettings,
    ) -> None:
        self._root = root
        self._finalizer = finalizer
        self._reader = reader
        self._writer = writer
        self._statuses = statuses
        self._settings = settings
        self._result = Result()
        self._status: dict[str, Any] = {}
        self._children: Children
        self._marker: OrphanMarker
        self._is_new = False
        self._is_live = writer.state.mode is Mode.LIVE

    async def run(self, *, may_be_new: bool = False) -> Result:
        key, settings = self._reader.root, self._settings
        if key.namespace and settings.namespaces and key.namespace not in settings.namespaces:
            return Result(OUT_OF_SCOPE)
        try:
            manifest = await self._current()
            if manifest is not None and not await self._is_selected(manifest):
                return Result(OUT_OF_SCOPE)
        except EngineError as error:
            return Result(self._condition_for(error))
        if manifest is None:
            return Result(gone=True)
        self._children = Children(manifest, self._writer)
        self._marker = OrphanMarker(manifest, self._writer, settings.namespace)
        self._is_new = may_be_new and "status" not in manifest and self._root.is_writable and self._is_live
        if await self._attempt(lambda: self._decide(manifest)) is not False:
            await self._attempt(lambda: self._report(manifest))
        self._result.children = list(dict.fromkeys([*self._children.keys, *self._result.children]))
        return self._result

    async def _attempt(self, step: Callable[[], Awaitable[bool | None]]) -> bool | None:
        try:
            return await step()
        except (Conflict, Busy, LeaseLost):
            raise
        except Exception as error:
            self._result.condition = self._condition_for(error)
            self._result.requeue_after = error.requeue_after if isinstance(error, Halt) else None
            return None

    async def _current(self) -> Manifest | None:
        key = self._reader.root
        return await self._reader.get(self._root.model.KIND, key.name, key.namespace)

    async def _is_selected(self, manifest: Manifest) -> bool:
        selector = Selector.parse(self._settings.selector)
        if not self._settings.selector or not self._root.parent:
            return selector.matches(dig(manifest, "metadata", "labels", default={}))
        parent = await self._reader.get(*self._root.parent(manifest))
        if parent is None and self._finalizer in finalizers_of(manifest):
            return True  # it was ours while it had a parent
        return selector.matches(dig(parent or manifest, "metadata", "labels", default={}))

    async def _decide(self, manifest: Manifest) -> bool:
        """Returns whether the root has a status to report."""
        if dig(manifest, "metadata", "annotations", PAUSED, default="false").lower() != "false":
            self._result.condition = Condition(State.PAUSED, "Paused", f"remove the annotation {PAUSED} to resume")
            return True
        if dig(manifest, "metadata", "deletionTimestamp"):
            return await self._finalize(manifest)
        # A restored root has its finalizer back, and needs a marker for its new UID even if its spec is invalid.
        if self._finalizer in finalizers_of(manifest):
            await self._hold()
        parsed = self._root.model.parse(manifest, reason="InvalidSpec")
        if self._root.finalize:
            await self._hold()
        await self._follow(self._root.reconcile(parsed, self._reader))
        if self._result.condition.complete:
            await self._children.prune(self._root.may_delete)
        return True

    async def _finalize(self, manifest: Manifest) -> bool:
        if self._finalizer not in finalizers_of(manifest):
            self._result.condition = Condition.progressing("Deleting", "other finalizers hold it")
            return False
        needs_marker = self._needs_marker()
        cascade = await self._marker.cascade() if needs_marker else Cascade.DELETE
        if cascade is Cascade.DELETE and "orphan" not in finalizers_of(manifest):
            if self._root.finalize:
                await self._follow(self._root.finalize(manifest, self._reader))
                if self._result.condition.state is not State.READY:
                    return True
            if remaining := await self._children.prune(self._root.may_delete):
                self._result.condition = Condition.progressing("Deleting", f"waiting for {remaining[0]} to go")
                return True
        await self._release()
        if cascade is Cascade.UNKNOWN:
            await self._statuses.emit(manifest, _CHILDREN_KEPT)
        if needs_marker:
            await self._marker.delete()
        self._result.condition = Condition.progressing("Deleting", "other finalizers hold it")
        self._result.gone = await self._current() is None and self._is_live
        return False

    async def _follow(self, decision: Decision) -> None:
        """Carries out what the worker returns, or each step that it yields."""
        if not isinstance(decision, AsyncIterator):
            returned = await decision
            await self._carry_out(returned if isinstance(returned, Outcome) else Outcome(list(returned)))
            return
        # If a write fails, the generator's own clean-up runs now and not at some later garbage collection.
        async with contextlib.aclosing(decision) if isinstance(decision, AsyncGenerator) else contextlib.nullcontext():
            async for step in decision:
                await (self._carry_out(step) if isinstance(step, Outcome) else self._write_all([step]))

    async def _carry_out(self, first: Outcome) -> None:
        outcome: Outcome | None = first
        while outcome:
            self._status |= outcome.status
            self._result.notes += outcome.notes
            self._result.condition = outcome.condition
            self._result.requeue_after = outcome.requeue_after if outcome.again_after is None else outcome.again_after
            await self._write_all(outcome.writes, dry_run_first=outcome.dry_run_first or outcome.rehearse)
            following = await outcome.then() if outcome.then else None
            outcome = Outcome(following) if isinstance(following, Sequence) else following

    async def _write_all(self, decided: Sequence[Write | Manifest], *, dry_run_first: bool = False) -> None:
        writes = [await self._prepared(write) for write in decided]
        children = [write for write in writes if isinstance(write, Apply)]
        if self._is_new and not dry_run_first and self._starts_with_owned_child(writes):
            self._writer.presume_absent(children[0].manifest)
        self._is_new = False
        # Every name is checked before the first write, so that a refusal changes nothing.
        for child in children:
            await self._children.check_name(child)
        for child in children if dry_run_first else ():
            await self._writer.dry_run(child.manifest)
        await self._record(children)
        await self._write_in_order(writes)

    async def _write_in_order(self, writes: list[Write]) -> None:
        """A refused child holds back what may depend on it: the children that use it, and all other kinds of write."""
        refused: dict[Key, Exception] = {}
        for write in writes:
            if not isinstance(write, Apply):
                if refused:
                    break
                await self._write(write)
            elif not any(uses(write.manifest, key) for key in refused):
                try:
                    await self._write(write)
                except (ApiError, HeldBack) as error:
                    if isinstance(error, Conflict):
                        raise
                    refused[key_of(write.manifest)] = error
        if refused:
            raise next(iter(refused.values()))

    def _starts_with_owned_child(self, writes: list[Write]) -> bool:
        """Whether nothing at all is written before the first child, so that it can check its own name."""
        owned = all(self._children.can_own(write) for write in writes if isinstance(write, Apply))
        return owned and bool(writes) and isinstance(writes[0], Apply)

    async def _prepared(self, write: Write | Manifest) -> Write:
        write = Apply(write) if isinstance(write, dict) else write
        if isinstance(write, Apply | Create | Update):
            write = replace(write, manifest=await self._writer.placed(write.manifest))
        if isinstance(write, Apply):
            for path in write.sensitive:
                if isinstance(value := dig(write.manifest, *path), str):
                    self._writer.state.secrets.add(value)
            write = replace(write, manifest=self._children.marked(write))
        return write

    async def _record(self, children: list[Apply]) -> None:
        """Stores new children in the inventory first, so that a crash cannot leave one unrecorded.

        A root's first children skip that request if owner references tie them to it anyway.
        """
        had_children = bool(self._children.keys)
        new = [child for child in children if self._children.record(child)]
        unowned = [child for child in children if not self._children.can_own(child)]
        if not (self._root.is_writable and self._is_live):
            return
        if unowned:
            await self._hold()
        if new and (had_children or unowned) and (root := await self._current()):
            await self._statuses.write(self._writer, root, {"inventory": self._children.inventory})

    async def _write(self, write: Write) -> None:
        match write:
            case Apply(manifest):
                await self._writer.apply(manifest)
            case Create(manifest):
                await self._writer.create(manifest)
            case Update(manifest):
                await self._writer.update(manifest)
            case Patch(target, patch, subresource):
                await self._writer.patch(target, patch, subresource)
            case Delete(target):
                await self._writer.delete(target)
            case Attempt(inner, refused):
                try:
                    await self._write(await self._prepared(inner))
                except Conflict:
                    raise
                except ApiError as error:
                    refused(self._reader.redact(str(error)))
                return
            case Effect():
                await self._writer.run(write)
            case Sync() if not self._root.is_writable:
                raise TypeError("a Sync keeps its progress in status, which a read-only root does not allow")
            case Sync():
                root = await self._reader.require(self._root.model.KIND, self._reader.root.name)
                await advance(write, root, self._writer, self._statuses)
            case Emit(message=message):
                if root := await self._current():
                    await self._statuses.emit(root, replace(write, message=self._reader.redact(message)))
            case _:
                raise TypeError(f"an outcome holds a {type(write).__name__}, which is neither a write nor a manifest")
        self._result.writes.append(write)
        if isinstance(write, Create | Update):
            self._result.children.append(key_of(write.manifest))

    def _needs_marker(self) -> bool:
        return self._root.track_orphaning or self._children.has_unowned or self._marker.was_ever_made

    async def _hold(self) -> None:
        """Puts our finalizer on the root, together with what will tell an orphan deletion from another."""
        if not self._root.is_writable or (root := await self._current()) is None:
            return
        metadata: Manifest = {"finalizers": list(dict.fromkeys([*finalizers_of(root), self._finalizer]))}
        if self._is_live and self._needs_marker():
            metadata["annotations"] = await self._marker.ensure(root)
        await self._writer.patch(root, {"metadata": metadata})

    async def _release(self) -> None:
        if root := await self._current():
            others = [name for name in finalizers_of(root) if name != self._finalizer]
            await self._writer.patch(root, {"metadata": {"finalizers": others}})

    async def _report(self, before: Manifest) -> None:
        condition = self._result.condition
        condition = self._result.condition = replace(condition, message=condition.message[:MAX_MESSAGE])
        if (root := await self._current()) is None:
            return
        changed = None
        if self._root.is_writable and await self._writer.cluster.has_status(self._root.model.KIND):
            fields = standard_fields(root, condition) | {"inventory": self._children.inventory or None}
            fields |= self._status
            if self._root.status_fields:
                fields |= self._root.status_fields(condition, dig(root, "status", default={}) | self._status)
            changed = await self._statuses.write(self._writer, root, fields)
        await self._statuses.announce(before, await self._current() or root, condition, changed)

    def _condition_for(self, error: Exception) -> Condition:
        if isinstance(error, Halt):
            return error.condition
        if isinstance(error, UnknownKind):
            return Condition.waiting("KindNotServed", str(error))
        text = self._reader.redact(describe_errors(error) if isinstance(error, ValidationError) else str(error))
        if isinstance(error, ApiError):
            return Condition.failed("Forbidden" if error.status == 403 else "RequestFailed", text)
        if isinstance(error, EngineError):
            return Condition.failed("ConnectionFailed" if isinstance(error, ConnectionFailed) else "Failed", text)
        if not self._reader.offline:
            log.error("the worker raised", error=text, stack="".join(traceback.format_tb(error.__traceback__)))
        return Condition.failed("InternalError", f"{type(error).__name__}: {text}")
