"""Semantic versions and ranges of them, by the rules of the Go library that Helm, Sprig and Argo CD use."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

_SUFFIXES = r"(-[0-9A-Za-z.-]+)?(?:\+[0-9A-Za-z.-]+)?"
_VERSION = re.compile(rf"v?([0-9]{{1,20}}(?:\.[0-9]{{1,20}}){{0,2}}){_SUFFIXES}")
_TERM = re.compile(rf"(>=|=>|<=|=<|!=|~>|[\^~><=]|)\s*v?([0-9xX*]+(?:\.[0-9xX*]+){{0,2}}){_SUFFIXES}")
_HYPHEN_RANGE = re.compile(r"(\S+)\s+-\s+(\S+)")
_SPELLINGS = {"": "=", "=>": ">=", "=<": "<=", "~>": "~"}


class _Version(NamedTuple):
    """The fields are in the order of precedence, so versions compare as tuples."""

    numbers: tuple[int, ...]
    is_release: bool
    prerelease: tuple[tuple[bool, int, str], ...]


def is_version(text: str) -> bool:
    return _VERSION.fullmatch(text) is not None


def is_range(text: str) -> bool:
    """An exact version is no range."""
    return not is_version(text) and _alternatives(text) is not None


def satisfies(constraint: str, version: str) -> bool:
    """Raises ValueError if either is malformed."""
    if (alternatives := _alternatives(constraint)) is None:
        raise ValueError("not a version constraint")
    parsed = _parse(version)
    return any(
        (parsed.is_release or any(prerelease for _, _, prerelease in terms))
        and all(_meets(_SPELLINGS.get(sign, sign), core, prerelease, parsed) for sign, core, prerelease in terms)
        for terms in alternatives
    )


def highest(constraint: str, candidates: Iterable[str]) -> str | None:
    """The highest candidate that satisfies the constraint. Those that are not versions are passed over."""
    if _alternatives(constraint) is None:
        return None
    return max(
        (each for each in candidates if is_version(each) and satisfies(constraint, each)), key=_parse, default=None
    )


def _parse(text: str) -> _Version:
    if (match := _VERSION.fullmatch(text)) is None:
        raise ValueError("not a version")
    return _version(tuple(map(int, match[1].split("."))), match[2] or "")


def _version(numbers: tuple[int, ...], suffix: str) -> _Version:
    parts = suffix[1:].split(".") if suffix else []
    prerelease = tuple((False, int(part), "") if part.isdigit() else (True, 0, part) for part in parts)
    return _Version((*numbers, 0, 0, 0)[:3], not parts, prerelease)


@lru_cache(maxsize=256)
def _alternatives(constraint: str) -> list[list[tuple[str, str, str]]] | None:
    texts = _HYPHEN_RANGE.sub(r">=\1 <=\2", constraint).split("||")
    if any(not _TERM.search(text) or _TERM.sub("", text).strip(", \t\n") for text in texts):
        return None
    return [_TERM.findall(text) for text in texts]


def _meets(operator: str, core: str, prerelease: str, version: _Version) -> bool:
    given = tuple(map(int, re.findall(r"[0-9]+", re.split(r"[xX*]", core)[0])))
    bound = _version(given, prerelease)
    partial = len(given) < 3
    # With a part left open, as in 1.2 or 1.2.x, only the parts that are given count.
    head = version.numbers[: len(given)]
    match operator:
        case ">=":
            return version >= bound
        case "<":
            return version < bound
        case ">":
            return head > given if partial and given else version > bound
        case "<=":
            return head <= given if partial else version <= bound
        case "=":
            return version >= bound and head == given if partial else version == bound
        case "!=":
            return not _meets("=", core, prerelease, version)
        case "~":
            return version >= bound and (given == (0, 0, 0) or head[:2] == given[:2])
        case _:
            fixed = next((place + 1 for place, part in enumerate(given) if part), len(given))
            return version >= bound and head[:fixed] == given[:fixed]
