"""Puts lists of any length into status and Events, which have little room."""

from collections.abc import Sequence

from kubebus_runtime import Emit


def listed(items: Sequence[str], most: int = 20, separator: str = ", ") -> str:
    return separator.join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


def warning(reason: str, notes: Sequence[str]) -> list[Emit]:
    """One Event for all of the notes, or none."""
    return [Emit(reason, listed(notes, 5, "; "), warning=True)] if notes else []
