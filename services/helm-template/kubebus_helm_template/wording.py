"""Puts lists of any length into status and Events, which have little room."""

from collections.abc import Sequence

from kubebus_engine.core.wording import listed
from kubebus_runtime import Emit


def warning(reason: str, notes: Sequence[str]) -> list[Emit]:
    """One Event for all of the notes, or none."""
    return [Emit(reason, listed(notes, 5, "; "), warning=True)] if notes else []
