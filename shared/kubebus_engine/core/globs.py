"""Whole-string globs, in the two dialects that Argo CD's objects use. A malformed one is an error."""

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
        tokens = _TOKEN.findall(pattern)
        choices = _expand(iter(tokens), nested=False) if braces else [tokens]
        return re.compile("|".join(_regex(choice, "!" if braces else "^") for choice in choices), re.DOTALL)
    except (ValueError, re.error, RecursionError) as error:
        raise InputError(f"the glob {pattern!r} is malformed: {error}") from None


def matches(pattern: str, text: str, *, braces: bool = False) -> bool:
    return compile_glob(pattern, braces=braces).fullmatch(text) is not None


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
