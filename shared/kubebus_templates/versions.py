"""Sprig's `semverCompare`. gotpl's refuses `>=1.28.x`, and differs at the edges of ranges."""

import re

from gotpl.funcs.sprig.semver import Version, semver

from kubebus_templates.errors import SafeError

_VERSION = r"v?([0-9xX*]+(?:\.[0-9xX*]+){0,2})(-[0-9A-Za-z.-]+)?(?:\+[0-9A-Za-z.-]+)?"
_TERM = re.compile(rf"(>=|=>|<=|=<|!=|~>|[\^~><=]|)\s*{_VERSION}")
_HYPHEN_RANGE = re.compile(r"(\S+)\s+-\s+(\S+)")
_SPELLINGS = {"": "=", "=>": ">=", "=<": "<=", "~>": "~"}


def semver_compare(constraint: str, version: str) -> bool:
    try:
        parsed = semver(version)
    except ValueError:
        raise SafeError("the second argument is not a version") from None
    results = [_meets_all(terms, parsed) for terms in _HYPHEN_RANGE.sub(r">=\1 <=\2", constraint).split("||")]
    return any(results)


def _meets_all(text: str, version: Version) -> bool:
    terms = _TERM.findall(text)
    if not terms or _TERM.sub("", text).strip(", \t\n"):
        raise SafeError("the first argument is not a version constraint")
    if version.Prerelease() and not any(prerelease for _, _, prerelease in terms):
        return False
    return all(_meets(_SPELLINGS.get(sign, sign), core, suffix, version) for sign, core, suffix in terms)


def _meets(operator: str, core: str, prerelease: str, version: Version) -> bool:
    given = tuple(map(int, re.findall(r"[0-9]+", re.split(r"[xX*]", core)[0])))
    major, minor, patch = (*given, 0, 0, 0)[:3]
    bound = Version(major, minor, patch, prerelease.removeprefix("-"))
    actual = (version.Major, version.Minor, version.Patch)
    partial = len(given) < 3
    # With a part left open, as in 1.2 or 1.2.x, only the parts that are given count.
    head = actual[: len(given)]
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
