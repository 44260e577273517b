"""What a sync and a comparison look like to the user."""

import sys
from collections import Counter
from typing import Any

from kubebus.output.console import Style, note, print_json, warn
from kubebus.output.display import one_line, print_diff, print_table
from kubebus_engine import Comparison, SyncState, SyncStatus
from kubebus_engine.gitops.comparison import Pair
from kubebus_engine.gitops.sync.state import Code


class Progress:
    """A line for what each wave has written, and one whenever the sync starts to wait for something else.

    A wave that has to wait half way gets another line for what it writes after the wait.
    """

    def __init__(self) -> None:
        self._reported = 0
        self._message = ""

    def __call__(self, state: SyncState) -> None:
        waves: dict[tuple[str, int], Counter[str]] = {}
        for result in state.results[self._reported :]:
            if result.code != Code.PRUNE_SKIPPED:
                verb = "failed" if result.failed else result.message
                waves.setdefault((result.sync_phase, result.wave), Counter())[verb] += 1
        for (phase, wave), verbs in waves.items():
            note(f"{phase} wave {wave}: {', '.join(f'{count} {verb}' for verb, count in verbs.items())}")
        if state.message != self._message and not state.finished:
            note(f"  {one_line(state.message)}")
        self._reported, self._message = len(state.results), state.message


def print_sync(state: SyncState, style: Style) -> None:
    if style is Style.JSON:
        print_json(state.as_json())
        sys.stdout.flush()  # the agent stays, and its reader should not have to wait for more
    elif state.results:
        rows = (
            (each.key, each.code, f"{each.sync_phase} hook: {each.message}" if each.hook else each.message)
            for each in state.results
        )
        print_table(("RESOURCE", "RESULT", "MESSAGE"), rows)
    warn(state.warnings)
    note(f"{'' if state.succeeded else 'error: '}Sync {state.phase}: {one_line(state.message)}")


def print_comparison(comparison: Comparison, style: Style) -> bool:
    """Returns whether anything would change, be pruned or fail."""
    pairs = [pair for pair in comparison.pairs if pair.status != SyncStatus.SYNCED]
    if style is Style.JSON:
        resources = [_as_json(pair) for pair in comparison.pairs]
        summary = {"app": comparison.app.name, "status": comparison.status, "health": comparison.health}
        print_json(summary | {"resources": resources, "warnings": comparison.warnings})
    else:
        for pair in pairs:
            if pair.diff and _action(pair):
                print_diff(pair.diff.unified())
    warn(
        comparison.warnings + [f"{pair.key} is not in the files, but stays: {pair.kept}" for pair in pairs if pair.kept]
    )
    for pair in pairs:
        if pair.refused and comparison.may_recreate(pair):
            warn([f"{pair.key} would be deleted and created again: {pair.refused}"])
        elif pair.problem or pair.refused:
            note(f"error: {pair.key}: {one_line(pair.problem or pair.refused)}")
    actions = Counter(filter(None, map(_action, pairs)))
    if actions:
        note(", ".join(f"{count} to {action}" for action, count in actions.items()))
    return bool(actions) or comparison.status == SyncStatus.UNKNOWN


def _action(pair: Pair) -> str | None:
    if pair.modified:
        return "update" if pair.live else "create"
    return "prune" if pair.prunable else None


def _as_json(pair: Pair) -> dict[str, Any]:
    return pair.key.as_json() | {
        "status": pair.status,
        "action": _action(pair),
        "message": pair.problem or pair.refused or pair.kept,
        "diff": pair.diff.unified() if pair.diff else "",
    }
