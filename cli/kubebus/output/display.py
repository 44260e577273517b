"""Diffs, trees and tables: in colour on a terminal, and plain anywhere else."""

import re
from collections.abc import Iterable, Iterator, Sequence

import typer

from kubebus_engine import Health
from kubebus_engine.gitops.tree import Node

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_WORD_COLOURS = {
    "green": ("Healthy", "Synced", "Succeeded", "Pruned", "Deleted", "Provisioned", "ready"),
    "yellow": (
        "Progressing",
        "Suspended",
        "Missing",
        "Running",
        "PruneSkipped",
        "Kept",
        "Remaining",
        "Provisioning",
        "Pending",
        "Removing",
        "Paused",
        "progressing",
        "waiting",
        "paused",
        "absent",
        "not served",
    ),
    "red": (
        "Degraded",
        "Unknown",
        "SyncFailed",
        "Failed",
        "FailedNonRetriable",
        "Conflict",
        "Error",
        "stalled",
        "failed",
        "unreadable",
        "none",
    ),
}


def one_line(text: object) -> str:
    """Text from a file or a cluster must not be able to steer the terminal."""
    return _CONTROL.sub(" ", str(text))


def coloured(word: str) -> str:
    colour = next((colour for colour, words in _WORD_COLOURS.items() if word.strip() in words), None)
    return typer.style(word, fg=colour) if colour else word


def print_diff(text: str) -> None:
    for line in map(one_line, text.split("\n")[:-1]):
        is_header = line.startswith(("--- live/", "+++ new/"))
        typer.secho(line, bold=is_header or None, fg=None if is_header else _DIFF_COLOURS.get(line[:1]))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [list(header), *([one_line(cell) for cell in row] for row in rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(header) - 1)] + [0]
    cells = ((coloured(cell.ljust(width)) for cell, width in zip(line, widths, strict=True)) for line in lines)
    typer.echo("\n".join("  ".join(line).rstrip() for line in cells))


def print_tree(root: Node) -> None:
    typer.echo("\n".join(_branches(root, "", "", root.key.namespace)))


def _branches(node: Node, first: str, rest: str, namespace: str) -> Iterator[str]:
    elsewhere = f" -n {node.key.namespace}" if node.key.namespace != namespace else ""
    yield first + one_line(f"{node.key.kind}/{node.key.name}{elsewhere}") + _health(node.health)
    for child in node.children:
        joint, stem = ("└── ", "    ") if child is node.children[-1] else ("├── ", "│   ")
        yield from _branches(child, rest + joint, rest + stem, node.key.namespace)


def _health(health: Health | None) -> str:
    return f"  {coloured(health.status)}  {one_line(health.message)}".rstrip() if health else ""
