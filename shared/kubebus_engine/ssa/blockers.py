"""Finds the live fields that keep a server-side apply from reaching its target.

An apply removes only what its own manager set. So it keeps a port whose number was edited by hand beside the port
from the files, and it keeps the default `rollingUpdate` beside `type: Recreate`. Such fields are blockers. Once they
are ours in `managedFields`, the same apply removes them, in one write and without deleting the object.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from kubebus_engine.client.protocol import Cluster
from kubebus_engine.core import fields
from kubebus_engine.core.errors import ApiError
from kubebus_engine.core.fields import ABSENT, Difference, Path
from kubebus_engine.core.objects import Manifest, dig, merge_patch_between
from kubebus_engine.ssa.overlay import applied_over
from kubebus_engine.ssa.refusals import INVALID, Cause, causes_of, names_of

# How the API server and CRD authors say that two fields cannot go together. A limit that is exceeded is not that.
_EXCLUSIVE = re.compile(
    r"^(forbidden|duplicate value|required value|not found)|\b(only|exclusive|(exactly|at most) one|one of|both|either"
    r"|not allowed|must be (empty|unique|unset)|(may not|must not|cannot) be (set|specified|used))\b",
    re.IGNORECASE,
)
_HAND_EDITORS = ("kubectl-edit", "kubectl-patch", "kubectl-replace")


class Unblocked(NamedTuple):
    """`predicted` is the server's answer to a dry run of the apply without these blockers."""

    blockers: list[Path]
    predicted: Manifest


@dataclass
class BlockerSearch:
    """For an apply of `target` by `manager`. No field in `protected` is ever a blocker. Writes nothing."""

    cluster: Cluster
    target: Manifest
    live: Manifest
    manager: str
    protected: Collection[Path] = ()

    @cached_property
    def edited_items(self) -> list[Path]:
        """List items of the target whose key was edited in place. The server may well accept both forms at once."""
        missing = [each for each in self._differences if each.is_item and each.found is ABSENT]
        extra = [each for each in self._foreign if each.is_item]
        return [item.path for item in extra if any(self._is_edit_of(item, original) for original in missing)]

    async def without_edited_items(self) -> Unblocked | None:
        """None if there are none, or if the object would be invalid without them."""
        outcome = await self._dry_run(self.edited_items) if self.edited_items else None
        return outcome if isinstance(outcome, Unblocked) else None

    async def resolve(self, refusal: ApiError) -> Unblocked | None:
        """The fewest fields without which the server accepts the apply. None if the target itself is at fault."""
        causes = causes_of(refusal)
        near = [each.path for each in self._foreign if any(self._may_explain(each, cause) for cause in causes)]
        if not near:
            return None
        # Fields that someone owns come first, so they are the first to be put back.
        suspects = sorted(dict.fromkeys(near + self.edited_items), key=lambda path: not self._owners(path))
        outcome = await self._dry_run(suspects)
        if isinstance(outcome, ApiError):
            # Some of the suspects may be required, or immutable.
            needed = {cause.names for cause in causes_of(outcome) if cause not in causes}
            fewer = [path for path in suspects if names_of(path) not in needed]
            if fewer == suspects or isinstance(outcome := await self._dry_run(fewer), ApiError):
                return None
        # A dry run cannot show that these are innocent: the local merge has left them out already.
        settled = {path for path in suspects if fields.lookup(self._merged, path) is ABSENT} | {*self.edited_items}
        return await self._put_back(outcome, [path for path in outcome.blockers if path not in settled])

    async def _put_back(self, accepted: Unblocked, paths: list[Path]) -> Unblocked:
        """Keeps as many of `paths` in the object as the server accepts, by bisection."""
        if not paths:
            return accepted
        outcome = await self._dry_run([path for path in accepted.blockers if path not in paths])
        if isinstance(outcome, Unblocked):
            return outcome
        if half := len(paths) // 2:
            return await self._put_back(await self._put_back(accepted, paths[:half]), paths[half:])
        return accepted

    async def _dry_run(self, blockers: list[Path]) -> Unblocked | ApiError:
        """As a merge patch, because an apply cannot remove the blockers until they are ours."""
        result = self._merged
        for path in blockers:
            result = fields.replaced(result, path, ABSENT)
        try:
            patch = merge_patch_between(self.live, result)
            return Unblocked(blockers, await self.cluster.patch(self.target, patch, dry_run=True))
        except ApiError as error:
            if error.status != INVALID and not causes_of(error):
                raise
            return error

    def _may_explain(self, field: Difference, cause: Cause) -> bool:
        """Whether it is the refused field, a child or a sibling of it, or another item of its list."""
        names, parent = names_of(field.path), cause.names[:-1]
        container = names if field.is_item else names[:-1]
        is_near = bool(container) and container in (cause.names, parent)
        return is_near and (not self._owners(field.path) or bool(_EXCLUSIVE.search(cause.message)))

    def _is_edit_of(self, item: Difference, original: Difference) -> bool:
        list_path = item.path[:-1]
        if list_path != original.path[:-1]:
            return False
        editors = self._owners(item.path)
        if not editors or any(editor.get("operation") == "Apply" for editor in editors):
            return False
        rest = {name: value for name, value in original.wanted.items() if name not in fields.key_fields(item.path[-1])}
        changes = fields.differences(rest, item.found, fields.subset(self._owned, item.path) or {})
        if any(change.wanted is not ABSENT for change in changes):
            return False
        if "name" in rest:
            return True
        # With no name to go by, it has to stand where the original did, and not look like an addition.
        wanted, found = fields.lookup(self.target, list_path), fields.lookup(self.live, list_path)
        position = found.index(item.found)
        made_the_list = "." in (fields.subset(fields.union(editors), list_path) or {})
        is_appended = position == len(found) - 1 and (position > 0 or made_the_list)
        by_hand = bool(rest) and all(editor.get("manager") in _HAND_EDITORS for editor in editors)
        return position == wanted.index(original.wanted) and (by_hand or not is_appended)

    def _owners(self, path: Path) -> list[Manifest]:
        """The entries of managedFields that hold this field, or part of it, other than the one that applies."""
        others = (each for each in self._entries if (each["manager"], each["operation"]) != (self.manager, "Apply"))
        return [entry for entry in others if fields.subset(fields.union([entry]), path) is not None]

    @cached_property
    def _entries(self) -> list[Manifest]:
        return [{"manager": ""} | entry for entry in dig(self.live, "metadata", "managedFields", default=())]

    @cached_property
    def _owned(self) -> fields.FieldSet:
        return fields.union(self._entries)

    @cached_property
    def _differences(self) -> list[Difference]:
        # Metadata is never a blocker: other controllers rely on their finalizers and owner references.
        found = fields.differences(self.target, self.live, self._owned)
        return [each for each in found if each.path[0] not in ("f:metadata", "f:status")]

    @cached_property
    def _foreign(self) -> list[Difference]:
        """What the live object has, and the target does not."""
        extra = (each for each in self._differences if each.wanted is ABSENT)
        return [each for each in extra if not any(path[: len(each.path)] == each.path for path in self.protected)]

    @cached_property
    def _merged(self) -> Manifest:
        return applied_over(self.live, self.target, self.manager)
