"""Carries out what a worker decides: each step's writes, in order."""

import contextlib
from collections import ChainMap
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kubebus_engine import (
    ApiError,
    Conflict,
    Key,
    Manifest,
    dig,
    key_of,
)
from kubebus_runtime.api.outcome import (
    Apply,
    Attempt,
    Condition,
    Create,
    Decision,
    Delete,
    Effect,
    Emit,
    On,
    Outcome,
    Patch,
    Poll,
    Steps,
    Sync,
    Undeploy,
    Update,
    Write,
)
from kubebus_runtime.api.reader import Reader
from kubebus_runtime.reconcile.bookkeeping import Bookkeeping
from kubebus_runtime.reconcile.children import uses
from kubebus_runtime.reconcile.fights import HeldBack
from kubebus_runtime.reconcile.status import StatusWriter
from kubebus_runtime.reconcile.sync import step_in_status, step_with_journal
from kubebus_runtime.reconcile.writer import DeletionRefused, Writer


@dataclass
class Result:
    """How a pass went. `gone` means that the worker has no more to do with the root."""

    condition: Condition = field(default_factory=Condition)
    gone: bool = False
    ignored: bool = False  # it is outside the root's filter, and nothing had to be undone
    api_server_down: bool = False  # our own, as the root could not even be read
    group: str = ""  # see Root.group
    requeue_after: float | None = None
    writes: list[Write] = field(default_factory=list)  # as decided, whether or not they were needed
    status: ChainMap[str, Any] = field(default_factory=ChainMap)  # the worker's own fields
    children: list[Key] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    info: dict[str, Mapping[str, str]] = field(default_factory=dict)
    poll: Poll | None = None


class Execution:
    """Fills in `result` as it goes, so that a pass which fails half way still says what it did."""

    def __init__(
        self,
        result: Result,
        books: Bookkeeping,
        reader: Reader,
        writer: Writer,
        statuses: StatusWriter,
        *,
        is_new: bool,
    ) -> None:
        self._result = result
        self._books = books
        self._reader = reader
        self._writer = writer
        self._statuses = statuses
        self._is_new = is_new

    async def follow(self, decision: Decision) -> None:
        """Carries out what the worker returns, or each step that it yields."""
        if not isinstance(decision, AsyncGenerator):
            returned = await decision
            await self._carry_out(returned if isinstance(returned, Outcome) else Outcome(list(returned)))
        elif error := await self._run(decision):
            raise error

    async def _run(self, steps: Steps) -> Exception | None:
        """Returns what the steps raise, for their caller to handle. A write that fails ends the pass instead."""
        answer: object = None
        async with contextlib.aclosing(steps):  # so that their clean-up runs now, and not at some garbage collection
            while True:
                try:
                    step = await (steps.athrow(answer) if isinstance(answer, Exception) else steps.asend(answer))
                except StopAsyncIteration:
                    return None
                except Exception as error:
                    return error
                answer = await self._take(step)

    async def _take(self, step: Outcome | Write | Manifest | Steps) -> object:
        """Returns what the worker's `yield` is to give, or the exception that it is to raise."""
        match step:
            case AsyncGenerator():
                return await self._run(step)
            case Outcome():
                await self._carry_out(step)
            case On():
                return await self._write(step)
            case Attempt(write, refused=None):
                try:
                    return await self._take(write)
                except (ApiError, DeletionRefused) as error:
                    return error
            case _:
                await self._write_all([step])
        return None

    async def _carry_out(self, outcome: Outcome) -> None:
        self._result.status.maps.insert(0, outcome.status)  # type: ignore[arg-type]
        self._result.notes += outcome.notes
        self._result.children += outcome.children
        self._books.children.spare(outcome.children)
        self._result.info |= outcome.info
        self._result.poll = outcome.poll
        self._result.condition, self._result.requeue_after = outcome.condition, outcome.requeue_after
        await self._write_all(outcome.writes, dry_run_first=outcome.dry_run_first)

    async def _write_all(self, decided: Sequence[Write | Manifest], *, dry_run_first: bool = False) -> None:
        writes = [await self._prepared(write) for write in decided]
        children = [write for write in writes if isinstance(write, Apply)]
        if self._is_new and not dry_run_first and self._starts_with_owned_child(writes):
            self._writer.presume_absent(children[0].manifest)
        self._is_new = False
        # Every name is checked before the first write, so that a refusal changes nothing.
        for child in children:
            await self._books.children.check_name(child)
        for child in children if dry_run_first else ():
            await self._writer.dry_run(child.manifest)
        await self._books.record(children)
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
        owned = all(self._books.children.can_own(write) for write in writes if isinstance(write, Apply))
        return owned and bool(writes) and isinstance(writes[0], Apply)

    async def _prepared(self, write: Write | Manifest) -> Write:
        write = Apply(write) if isinstance(write, dict) else write
        if isinstance(write, Apply | Create | Update):
            write = replace(write, manifest=await self._writer.placed(write.manifest))
        if isinstance(write, Apply):
            for path in write.sensitive:
                if isinstance(value := dig(write.manifest, *path), str):
                    self._writer.state.secrets.add(value)
            write = replace(write, manifest=self._books.children.marked(write))
        return write

    async def _step(self, write: Sync | Undeploy) -> None:
        if write.journal:
            await step_with_journal(write, write.journal, self._writer, self.follow)
        elif isinstance(write, Sync) and self._books.in_status and (root := await self._books.root()):
            await step_in_status(write, root, self._writer, self._statuses)
        else:
            raise TypeError("a Sync keeps its progress in status, so the worker must own its root's status")

    async def _write(self, write: Write) -> Manifest | None:
        self._is_new, answer = False, None
        match write:
            case Apply(manifest):
                await self._writer.apply(manifest)
            case Create(manifest):
                await self._writer.create(manifest)
            case Update(manifest):
                await self._writer.update(manifest, as_status=write.as_status)
            case Patch(target, patch, subresource):
                await self._writer.patch(target, patch, subresource)
            case Delete(target, evidence):
                await self._writer.delete(target, evidence)
            case On():
                answer = await self._writer.on(write)
            case Attempt(inner, refused):
                try:
                    await self._write(await self._prepared(inner))
                except (ApiError, DeletionRefused) as error:
                    if refused is None or isinstance(error, Conflict):
                        raise
                    refused(self._reader.redact(str(error)))
                return None
            case Effect():
                await self._writer.run(write)
                if write.offline and self._reader.offline:
                    await self.follow(write.offline())
            case Sync() | Undeploy():
                self._result.writes.append(write)  # now, because a sync that has to wait ends the pass
                await self._step(write)
                return None
            case Emit(message=message):
                if root := await self._books.root():
                    await self._statuses.emit(root, replace(write, message=self._reader.redact(message)))
            case _:
                raise TypeError(f"an outcome holds a {type(write).__name__}, which is neither a write nor a manifest")
        self._result.writes.append(write)
        if isinstance(write, Create) or (isinstance(write, Update) and not write.as_status):
            self._result.children.append(key_of(write.manifest))
        return answer
