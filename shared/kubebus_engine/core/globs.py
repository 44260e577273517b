"""Whole-string globs, in the dialects of the Go libraries that Argo CD uses. A malformed one is an error."""

import functools
import re
from collections.abc import Iterator

from kubebus_engine.core.errors import InputError

# One character, a character class, or an escaped character.
_TOKEN = re.compile(r"\[(?:\\.|[^\]\\])*\]|\\.|.", re.DOTALL)
_RANGE = re.compile(r"(\\.|.)(?:-(\\.|.))?", re.DOTALL)
_MOST_ALTERNATIVES = 256


@functools.lru_cache(maxsize=1024)
def compile_glob(pattern: str, *, braces: bool = False) -> re.Pattern[str]:
    """`*`, `?` and `[a-z]`. A class is negated by `^`, or with `braces` by `!`; those also allow `{a,b}`."""
    try:
        choices = _choices(pattern, braces)
        return re.compile("|".join(_regex(choice, "!" if braces else "^") for choice in choices), re.DOTALL)
    except (ValueError, re.error, RecursionError) as error:
        raise InputError(f"the glob {pattern!r} is malformed: {error}") from None


def matches(pattern: str, text: str, *, braces: bool = False, separator: str = "") -> bool:
    """With a `separator`, `*` and `?` stop at it. That is Go's path.Match, or with `braces` gobwas/glob, whose `**`
    crosses it."""
    compiled = compile_glob(pattern, braces=braces)
    if not separator:
        return compiled.fullmatch(text) is not None
    choices = _choices(pattern, braces)
    return any(_follows(each, text, "!" if braces else "^", separator, has_double=braces) for each in choices)


def alternatives(pattern: str) -> list[str]:
    """`{a,b}.yaml` has `a.yaml` and `b.yaml`."""
    compile_glob(pattern, braces=True)
    return list(map("".join, _choices(pattern, True)))


def matches_doublestar(pattern: str, path: str) -> bool:
    """`*` stays within a folder, a whole `**` is any number of folders, and `{a,b}` alternates."""
    compile_glob(pattern, braces=True)
    names = path.split("/")
    for choice in _choices(pattern, True):
        reached = {0}
        for part in "".join(re.sub(r"^\[!", "[^", token) for token in choice).split("/"):
            if part == "**":
                reached = set(range(min(reached, default=len(names) + 1), len(names) + 1))
            else:
                reached = {at + 1 for at in reached if at < len(names) and matches(part, names[at])}
        if len(names) in reached:
            return True
    return False


def _choices(pattern: str, braces: bool) -> list[list[str]]:
    tokens = _TOKEN.findall(pattern)
    return _expand(iter(tokens), nested=False) if braces else [tokens]


def _follows(tokens: list[str], text: str, negation: str, separator: str, *, has_double: bool) -> bool:
    """Tracks each place in `text` that the tokens so far can reach, so that many stars cannot make it slow."""
    reached = {0}
    for before, token in zip(["", *tokens], tokens, strict=False):
        if token == "*":
            crosses = has_double and before == "*"
            for at in range(len(text)):
                if at in reached and (crosses or text[at] != separator):
                    reached.add(at + 1)
        else:
            one = re.compile(f"[^{re.escape(separator)}]" if token == "?" else _one_character(token, negation))
            reached = {at + 1 for at in reached if one.match(text, at)}
    return len(text) in reached


def _expand(tokens: Iterator[str], *, nested: bool) -> list[list[str]]:
    finished: list[list[str]] = []
    growing: list[list[str]] = [[]]
    for token in tokens:
        if nested and token in (",", "}"):
            finished, growing = finished + growing, [[]]
            if token == "}":
                return finished
        else:
            endings = _expand(tokens, nested=True) if token == "{" else [[token]]
            growing = [start + ending for start in growing for ending in endings]
        if len(finished) + len(growing) > _MOST_ALTERNATIVES:
            raise ValueError(f"it has more than {_MOST_ALTERNATIVES} alternatives")
    if nested:
        raise ValueError("a { is never closed")
    return growing


def _regex(tokens: list[str], negation: str) -> str:
    parts = [""]
    for token in tokens:
        if token == "*":
            parts.append("")
        else:
            parts[-1] += _one_character(token, negation)
    # Each inner part takes its first match for good, so that many stars cannot make matching slow.
    inner = "".join(f"(?>.*?{part})" for part in parts[1:-1])
    return parts[0] if len(parts) == 1 else f"{parts[0]}{inner}.*{parts[-1]}"


def _one_character(token: str, negation: str) -> str:
    if token in ("[", "\\"):
        raise ValueError("a [ is never closed" if token == "[" else "it ends in a backslash")
    if not token.startswith("["):
        return "." if token == "?" else re.escape(token[-1])
    ranges = _RANGE.findall(token[1:-1].removeprefix(negation))
    if not ranges:
        raise ValueError("a [] is empty")
    members = "".join(f"{re.escape(low[-1])}-{re.escape((high or low)[-1])}" for low, high in ranges)
    return f"[^{members}]" if token[1] == negation else f"[{members}]"
