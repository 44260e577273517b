"""One pass over one root: read it, let the worker decide, write, prune, and say how it went."""

import traceback
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from kubebus_engine import (
    ApiError,
    Conflict,
    ConnectionFailed,
    EngineError,
    Manifest,
    Selector,
    UnknownKind,
    dig,
)
from kubebus_engine.client.connections import StillConnecting
from kubebus_engine.core.annotations import PAUSED, finalizers_of, is_paused, is_terminating
from kubebus_runtime.api.models import describe_errors
from kubebus_runtime.api.outcome import (
    Condition,
    Emit,
    Halt,
    State,
)
from kubebus_runtime.api.reader import Reader
from kubebus_runtime.api.state import Mode
from kubebus_runtime.api.worker import Root, Worker
from kubebus_runtime.bus.leases import Busy, LeaseLost
from kubebus_runtime.process.logs import log
from kubebus_runtime.process.settings import WorkerSettings
from kubebus_runtime.reconcile.bookkeeping import Bookkeeping
from kubebus_runtime.reconcile.execution import Execution, Result
from kubebus_runtime.reconcile.inventory import InventoryRecord
from kubebus_runtime.reconcile.orphaning import Cascade
from kubebus_runtime.reconcile.status import MAX_MESSAGE, StatusWriter, ready_condition, standard_fields
from kubebus_runtime.reconcile.writer import Writer

OUT_OF_SCOPE = Condition(State.PAUSED, "OutOfScope", "outside KUBEBUS_NAMESPACES or KUBEBUS_SELECTOR")
_LEFT_TO_OTHERS = Condition(State.PAUSED, "OutOfScope", "the worker's settings leave it to another controller")
_HELD_BY_OTHERS = Condition.progressing("Deleting", "other finalizers hold it")
_DELETED = Condition.progressing("Deleting", "its last finalizer is removed")
_CHILDREN_KEPT = Emit(
    "ChildrenKept",
    "nothing shows whether this was deleted with --cascade=orphan, as happens soon after a restore, "
    "so what it held stays; delete that by hand if it should go",
    warning=True,
)


class Pass:
    """`run` raises Conflict when an object changed under it; the caller starts a new pass."""

    def __init__(
        self,
        worker: Worker,
        root: Root[Any],
        reader: Reader,
        writer: Writer,
        statuses: StatusWriter,
        settings: WorkerSettings,
    ) -> None:
        self._root = root
        self._finalizer = worker.finalizer_of(root)
        self._filter = worker.filter_of(root) if root.is_filtered else None
        self._reader = reader
        self._writer = writer
        self._statuses = statuses
        self._settings = settings
        self._record = InventoryRecord(worker.name, reader.root, writer, settings.namespace)
        self._result = Result()
        self._books: Bookkeeping
        self._execution: Execution

    async def run(self, *, may_be_new: bool = False) -> Result:
        key, settings = self._reader.root, self._settings
        if key.namespace and settings.namespaces and key.namespace not in settings.namespaces:
            return Result(OUT_OF_SCOPE)
        try:
            if (manifest := await self._current()) is None:
                await self._forget()
                return Result(gone=True)
            if not await self._is_selected(manifest):
                return Result(OUT_OF_SCOPE)
            if self._root.in_scope and not await self._root.in_scope(manifest, self._reader):
                return Result(_LEFT_TO_OTHERS)
            self._result.group = self._root.group(manifest) if self._root.group else ""
            self._books = Bookkeeping(self._root, self._finalizer, manifest, self._writer, self._statuses, self._record)
            await self._books.load()
        except Halt as halt:  # `in_scope` has said why not
            return Result(halt.condition)
        except Conflict:
            raise
        except EngineError as error:
            return Result(self._condition_for(error), api_server_down=isinstance(error, ConnectionFailed))
        is_new = may_be_new and "status" not in manifest and self._books.in_status
        is_new = is_new and self._writer.state.mode is Mode.LIVE
        self._execution = Execution(
            self._result, self._books, self._reader, self._writer, self._statuses, is_new=is_new
        )
        if await self._attempt(lambda: self._decide(manifest)) is not False:
            await self._attempt(lambda: self._report(manifest))
        self._result.children = list(dict.fromkeys([*self._books.children.keys, *self._result.children]))
        return self._result

    async def _attempt(self, step: Callable[[], Awaitable[bool | None]]) -> bool | None:
        try:
            return await step()
        except (Conflict, Busy, LeaseLost):
            raise
        except Exception as error:
            if isinstance(error, StillConnecting):
                error = Halt(Condition.progressing("Connecting", str(error)), error.retry_after)
            self._result.condition, self._result.poll = self._condition_for(error), None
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

    async def _forget(self) -> None:
        """The root is gone. An inventory in its status went with it, but one kept elsewhere did not."""
        if self._root.is_filtered or not self._statuses.is_known_to_own(self._root):
            await self._record.save([])

    async def _decide(self, manifest: Manifest) -> bool:
        """Returns whether the root has a status to report."""
        if is_paused(manifest):
            self._result.condition = Condition(State.PAUSED, "Paused", f"remove the annotation {PAUSED} to resume")
            return True
        if is_terminating(manifest) and not self._root.reconciles_deleted:
            return await self._finalize(manifest)
        if self._filter and not self._filter.selects(manifest):
            return await self._leave(manifest)
        # A restored root has its finalizer back, and needs a marker for its new UID even if its spec is invalid.
        if self._books.is_held:
            await self._books.hold()
        parsed = self._root.model.parse(manifest, reason="InvalidSpec")
        if self._root.finalize:
            await self._books.hold()
        await self._execution.follow(self._root.reconcile(parsed, self._reader))
        if self._result.condition.complete:
            await self._books.prune()
            if kept := self._books.children.kept:
                message = "; ".join(filter(None, [self._result.condition.message, *kept]))
                self._result.condition = replace(self._result.condition, message=message)
        self._result.gone = is_terminating(manifest) and await self._current() is None
        return True

    async def _finalize(self, manifest: Manifest) -> bool:
        if self._books.is_held:
            cascade = await self._books.cascade()
            if not await (self._undo(manifest) if cascade is Cascade.DELETE else self._orphan(manifest)):
                return True
            await self._books.release(cascade)
            if kept := self._books.children.kept:
                await self._statuses.emit(manifest, Emit("ChildrenKept", "; ".join(kept), warning=True))
            if cascade is Cascade.UNKNOWN:
                await self._statuses.emit(manifest, _CHILDREN_KEPT)
            self._result.gone = await self._current() is None and self._writer.state.mode.keeps_books
        self._result.condition = _DELETED if self._result.gone else _HELD_BY_OTHERS
        if self._result.gone:
            await self._forget()
        return False

    async def _leave(self, manifest: Manifest) -> bool:
        """The root is outside the filter. What it was given while it was inside is taken back."""
        self._result.ignored = not (self._books.is_held or self._books.children.keys)
        if not await self._undo(manifest):
            return True
        await self._books.release(Cascade.DELETE)
        filters = {"labels": self._root.labels, "annotations": self._root.annotations}
        wanted = " and ".join(f"the {name} {selector}" for name, selector in filters.items() if selector)
        self._result.condition = Condition(State.PAUSED, "OutOfScope", f"this worker handles only those with {wanted}")
        self._result.gone = True
        return self._books.in_status and ready_condition(manifest) is not None

    async def _undo(self, manifest: Manifest) -> bool:
        """Runs the worker's `finalize`, and then deletes the children. Returns whether both are done."""
        if self._root.finalize and self._books.is_held:
            await self._execution.follow(self._root.finalize(manifest, self._reader))
            if self._result.condition.state is not State.READY:
                return False
        if remaining := await self._books.prune():
            self._result.condition = Condition.progressing("Deleting", f"waiting for {remaining[0]} to go")
        return not remaining

    async def _orphan(self, manifest: Manifest) -> bool:
        """Runs the worker's `finalize_orphaned`. Returns whether that is done."""
        if not self._root.finalize_orphaned:
            return True
        await self._execution.follow(self._root.finalize_orphaned(manifest, self._reader))
        return self._result.condition.state is State.READY

    async def _report(self, before: Manifest) -> None:
        condition = self._result.condition
        condition = self._result.condition = replace(condition, message=condition.message[:MAX_MESSAGE])
        if (root := await self._current()) is None:
            return
        own = dict(self._result.status)
        if self._root.status_fields:
            own |= self._root.status_fields(condition, dig(root, "status", default={}) | own)
        changed = None
        if self._books.in_status:
            standard = standard_fields(root, condition) | {"inventory": self._books.children.inventory or None}
            changed = await self._statuses.write(self._writer, root, standard | own)
        elif own and self._root.is_writable and await self._writer.cluster.has_status(self._root.model.KIND):
            await self._statuses.write(self._writer, root, own)  # only what the worker has expressly asked for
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
