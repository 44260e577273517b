"""Markdown that GitHub and MkDocs show alike."""

import re
from collections.abc import Iterable, Sequence


def page(title: str, source: str, blocks: Iterable[str]) -> str:
    notice = f"<!-- Written by `make generate` from {source}. -->"
    return "\n\n".join([f"# {title}", notice, *filter(None, blocks)]) + "\n"


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Nothing, if there are no rows."""
    lines = [_row(row) for row in rows]
    return "\n".join([_row(heads), "|---" * len(heads) + "|", *lines]) if lines else ""


def prose(text: str) -> str:
    """A description, on one line. Its code spans and links stay, and `kube-*` or `<name>` stays text."""
    parts = re.split(r"(`[^`]*`)", " ".join(text.split()))
    return "".join(part if part.startswith("`") else part.replace("*", r"\*").replace("<", "&lt;") for part in parts)


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
