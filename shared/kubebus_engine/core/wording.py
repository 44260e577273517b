"""Counts and lists in messages, which have little room."""

from collections.abc import Sequence


def listed(items: Sequence[object], most: int = 20, separator: str = ", ") -> str:
    """Such as `a, b and 3 more`. Items that are whole clauses take the separator "; ", also before the `and`."""
    more = f"{separator.strip(', ')} and {len(items) - most} more" if items[most:] else ""
    return separator.join(map(str, items[:most])) + more


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
