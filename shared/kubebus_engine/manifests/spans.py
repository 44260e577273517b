"""Generated stretches of a text that hold signs as well as letters, such as what `randAscii` gives.

They cannot be told from their surroundings word by word. So the fixed parts are what several renders have in common.
"""

import os
import re
from collections.abc import Sequence

FEWEST_RENDERS = 5  # with fewer, they may all begin or end with the same character
# An escape counts as one character, or all renders might seem to share a part of one.
_ESCAPES = (r'\\u[0-9a-fA-F]{4}|\\[\\"]', r"%[0-9A-F]{2}", r"&(?:#\d+|lt|gt|amp);", "''")
_CHARACTER = re.compile("|".join((*_ESCAPES, ".")), re.DOTALL)
_NO_CHANCE, _CONTEXT = 3, 80  # three characters in a row do not agree by chance


def fixed_parts(texts: Sequence[str]) -> list[str]:
    """What the texts have in common, with a generated span between each two parts. The first and last may be empty."""
    codes: dict[str, str] = {}
    rests = ["".join(codes.setdefault(one, chr(len(codes))) for one in _CHARACTER.findall(each)) for each in texts]
    parts = [_common_start(*rests)]
    rests = [each.removeprefix(parts[0]) for each in rests]
    end = _common_end(*rests)
    rests = [each.removesuffix(end) for each in rests]
    while anchor := _first_anchor(rests):
        parts.append(anchor)
        rests = [each[each.index(anchor, 1) + len(anchor) :] for each in rests]
    characters = list(codes)
    return ["".join(characters[ord(code)] for code in part) for part in (*parts, end)]


def live_span(before: str, fresh: str, after: str, live: str) -> str:
    """What `live` has in the place of `fresh`, which stands between `before` and `after`. LookupError if it is new."""
    before, live = f"\n{before}", f"\n{live}\n"
    following = f"{after}\n"[:_CONTEXT]

    def read(start: int) -> tuple[tuple[int, int, int], str]:
        """The span from here, and how well it ends. What follows it decides, or else its length."""
        ends = []
        last = min(_end_of_value(live, start), start + 4 * len(fresh) + _CONTEXT)
        for end in (start, *(each.end() for each in _CHARACTER.finditer(live, start, last))):
            span, common = live[start:end], _common_start(following, live[end : end + _CONTEXT])
            agreement = len(common) if len(common) >= _NO_CHANCE or "\n" in common else 0
            hint = 2 * len(common) + (live[end] == "\n")
            ends.append(
                ((agreement, hint if hint and _is_as_long(span, fresh) else 0, -abs(len(span) - len(fresh))), span)
            )
        return max(ends)

    starts = _starts(before, live)
    best = max(starts.values(), default=(0, 0))
    places = [place for place, each in starts.items() if each == best]
    if not best[0]:  # no word before it agrees, as after its key is renamed, so all else has to
        fitting = {place: each for place, each in starts.items() if (fit := read(place)[0])[0] and fit[1]}
        best = max(fitting.values(), default=best)
        places = [place for place, each in fitting.items() if each == best]
    # Several spans may have the same text before them, as the items of a list do. They keep their order.
    rank = sum(each >= best for each in _starts(before, before[:-1]).values()) if places[1:] else 0
    return read(places[rank])[1]


def _starts(before: str, text: str) -> dict[int, tuple[int, int]]:
    """For each place that follows the end of `before`: how many words agree, and how much of the line."""
    found = {}
    for place in (each.end() for each in re.finditer(re.escape(before[-1]), text)):
        common = _common_end(before[-_CONTEXT:], text[max(0, place - _CONTEXT) : place])
        found[place] = len(re.findall(r"\w{3,}", common)), len(common) - max(0, common.rfind("\n"))
    return found


def _end_of_value(text: str, start: int) -> int:
    """The end of its line, or of a deeper one onto which YAML has folded it."""
    line = text[text.rfind("\n", 0, start) + 1 : start]
    indent = len(line) - len(line.lstrip(" -"))
    found = re.compile(rf"[^\n]*(?:\n {{{indent + 1}}}[^\n]*)*").match(text, start)
    return min(found.end() if found else start, len(text) - 1)


def _first_anchor(texts: Sequence[str]) -> str:
    """The earliest stretch of the first text that all have, after their first character."""

    def is_shared(start: int, end: int) -> bool:
        return end <= len(texts[0]) and all(each.find(texts[0][start:end], 1) > 0 for each in texts)

    for start in range(1, len(texts[0])):
        if is_shared(start, end := start + _NO_CHANCE):
            while is_shared(start, end + 1):
                end += 1
            return texts[0][start:end]
    return ""


def _is_as_long(one: str, other: str) -> bool:
    """As they stand, or with one kind of escape undone."""
    return len(one) == len(other) or any(
        len(re.sub(each, "_", one)) == len(re.sub(each, "_", other)) for each in _ESCAPES
    )


def _common_start(*texts: str) -> str:
    return os.path.commonprefix(texts)  # noqa: RUF071 - they are no paths


def _common_end(*texts: str) -> str:
    return _common_start(*(each[::-1] for each in texts))[::-1]
