"""A plan's errors and notes. What was broken before, and is not touched, is not this change's fault."""

from collections.abc import Iterator, Sequence

from kubebus.plan.comparison import Wanted, as_written
from kubebus.plan.result import Failure
from kubebus.plan.roots.inputs import Inputs
from kubebus.plan.roots.selection import Selection
from kubebus_engine import Key
from kubebus_engine.core.urls import without_login
from kubebus_engine.core.wording import counted, listed
from kubebus_runtime.offline.run import OfflineRun

_MOST_NAMED = 3


def failures(
    base: Wanted, head: Wanted, selection: Selection, inputs: Inputs, runs: Sequence[OfflineRun]
) -> list[Failure]:
    found = []
    for key in sorted(base.roots.keys() | head.roots.keys()):
        before, after = (side.roots[key].error if key in side.roots else "" for side in (base, head))
        is_touched = key in selection.touched or before != after
        if (before or after) and (is_touched or selection.everything):
            owner = as_written((*(head.roots.get(key) or base.roots[key]).via, key))[-1]
            failure = Failure.of(owner, before, after, is_touched=is_touched)
            found.append(failure._replace(message=f"{key}: " * (owner != key) + failure.message))
    # A root that reads a broken file has named it already.
    files = [e for e in inputs.errors if not (e.owner and e.owner.kind == "File" and e.owner.name in str(found))]
    before, after = ("; ".join(run.problems) for run in runs)
    return [*files, *found, *[Failure.of(None, before, after)] * bool(before or after)]


def remarks(base: Wanted, head: Wanted, selection: Selection, inputs: Inputs) -> Iterator[str]:
    yield from inputs.notes
    if not (base.roots or head.roots or inputs.errors):
        yield "no Application, ApplicationSet, profile, pipeline, Tenant or GitLab was found"
    elif selection.unread and not selection.lookalikes:
        yield (
            f"no root that was found reads {listed(selection.unread, _MOST_NAMED)}; "
            "if another repository has the Applications, give a checkout of it with --with"
        )
    if selection.unopened and selection.touched and not selection.lookalikes:
        yield (
            f"{counted(len(selection.unopened), 'root')} of other repositories may hold more Applications of this one: "
            f"{listed(selection.unopened, _MOST_NAMED)}; --all looks there"
        )
    yield from _hand_edits(base, head)
    for key, root in head.roots.items():
        if key in selection.touched or key.kind != "Application":
            yield from (f"{key}: {text}" for text in root.notes)
    failed = [key for key, root in head.roots.items() if root.error and key in selection.parents - selection.touched]
    if (hidden := [key for key in failed if key in base.roots and base.roots[key].error]) and not selection.everything:
        yield (
            f"{counted(len(hidden), 'untouched root')} cannot be rendered, so any roots below are not planned: "
            f"{listed(hidden, _MOST_NAMED)}; --all gives the causes"
        )
    for url in sorted(map(without_login, selection.lookalikes)):
        yield f"a path that has changed is read from {url}; if that is this repository, add --repo {url}=."
    for path in inputs.head.tree.missing:
        yield f"the submodule {path} is not in this clone; run git submodule update --init --recursive"


def _hand_edits(base: Wanted, head: Wanted) -> Iterator[str]:
    """No root deploys these, so they are not among the changes."""
    edited: dict[str, list[Key]] = {"added": [], "edited": [], "removed": []}
    for key in sorted(base.roots.keys() | head.roots.keys()):
        before, after = base.roots.get(key), head.roots.get(key)
        if all(each.file for each in (before, after) if each) and (before and before[0]) != (after and after[0]):
            edited["added" if not before else "edited" if after else "removed"].append(key)
    for how, keys in edited.items():
        if keys:
            names = listed(keys, _MOST_NAMED)
            yield f"{how} in git, and planned as if you apply that yourself, since no root does: {names}"
