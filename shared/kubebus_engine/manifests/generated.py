"""The fields that differ between two renders of one JSON value, and how to keep their live values."""

import contextlib
import copy
import functools
import itertools
import operator
import re
from collections.abc import Iterator, Mapping
from typing import Any

from kubebus_engine.core.objects import dig
from kubebus_engine.manifests import spans

FieldPath = tuple[str | int, ...]
# The words and signs of a text, with None for each generated word, and "" for each generated span that holds signs.
# It is empty where the whole value is generated.
Pattern = tuple[str | None, ...]
VolatileFields = Mapping[FieldPath, Pattern]
Slot = tuple[FieldPath, int]  # a field, and the place in its pattern

_FUNCTIONS = re.compile(
    r"(?<![\w.$])(?:rand(?:Alpha|AlphaNum|Ascii|Numeric|Bytes|Int)|uuidv4|shuffle|bcrypt|htpasswd|encryptAES|now|ago"
    r"|gen(?:PrivateKey|(?:CA|SelfSignedCert|SignedCert)(?:WithKey)?))\b"
)
_ACTION = re.compile(r"\{\{(?!-?\s*/\*)(?:[^{}]|\{(?!\{)|\}(?!\}))*")
# Two renders may well agree on these, or on a part of them.
_NEED_MANY_RENDERS = re.compile(r"\b(?:randInt|randAscii|shuffle|rand[A-Z]\w+ +[1-3])\b")
_MANY_RENDERS = 6
_PEM = r"-----BEGIN[ A-Z]+-----[^-]+-----END[ A-Z]+-----"
_WORD = rf"{_PEM}|\d{{4}}-\d\d-\d\d[T ][\d:.]+Z?|[\w+/$.-]+=*"  # a PEM block and a time are one word each
_TOKEN = re.compile(rf"{_WORD}|.", re.DOTALL)
_LINE = re.compile(rf"(?:{_PEM}|[^\n])+\n?|\n")
_CONTEXT_TOKENS = 40
_SEPARATORS = frozenset(" \t&;,?|")


def further_renders(template: str) -> int:
    """How often to render a Go template again, to find what its random, key and clock functions give."""
    if not volatile_calls(template):
        return 0
    return _MANY_RENDERS if _NEED_MANY_RENDERS.search(template) else 1


def volatile_calls(template: str) -> set[str]:
    actions = (re.sub(r'"[^"\n]*"', "", each) for each in _ACTION.findall(template))
    return {name for each in actions for name in _FUNCTIONS.findall(each)}


def volatile_fields(first: Any, *others: Any) -> dict[FieldPath, Pattern]:
    """Where renders of one JSON value differ."""
    return dict(_differences((), [first, *others]))


def keep_live(wanted: Any, live: Any, fields: VolatileFields) -> Any:
    """`wanted`, with each generated value that `live` has already."""
    return with_values(wanted, fields, live_values(wanted, live, fields))


def hide_volatile(value: Any, fields: VolatileFields, shown: str = "(generated)") -> Any:
    """The same for every render of one input."""
    return with_values(value, fields, {slot: shown for slot, _ in generated_values(value, fields)})


def generated_values(value: Any, fields: VolatileFields) -> Iterator[tuple[Slot, Any]]:
    for path, pattern in fields.items():
        with contextlib.suppress(LookupError, TypeError):
            found = functools.reduce(operator.getitem, path, value)
            words = _split(found, pattern)
            yield from [((path, at), words[at]) for at, each in enumerate(pattern) if not each] or [((path, 0), found)]


def live_values(wanted: Any, live: Any, fields: VolatileFields) -> dict[Slot, Any]:
    """What `live` has in the place of each generated value. One that is new has no entry."""
    found = {}
    for (path, at), fresh in generated_values(wanted, fields):
        with contextlib.suppress(LookupError, TypeError):
            value = _live_field(wanted, live, path, fields[path])
            if not (pattern := fields[path]):
                found[path, at] = value
            elif pattern[at] is None:
                found[path, at] = _live_word(pattern, at, _TOKEN.findall(value), fresh)
            else:
                words = _split(functools.reduce(operator.getitem, path, wanted), pattern)
                found[path, at] = spans.live_span("".join(words[:at]), fresh, "".join(words[at + 1 :]), value)
    return found


def with_values(value: Any, fields: VolatileFields, new: Mapping[Slot, Any]) -> Any:
    values, result = dict(generated_values(value, fields)) | dict(new), copy.deepcopy(value)
    for path in dict.fromkeys(path for path, _ in new):
        words = [token or values[path, at] for at, token in enumerate(fields[path])]
        result = _with(result, path, "".join(words) if words else values[path, 0])
    return result


def _differences(path: FieldPath, values: list[Any]) -> Iterator[tuple[FieldPath, Pattern]]:
    first = values[0]
    if all(each == first for each in values):
        return
    if all(isinstance(each, dict) and each.keys() == first.keys() for each in values):
        for name in first:
            yield from _differences((*path, name), [each[name] for each in values])
    elif all(isinstance(each, list) and len(each) == len(first) for each in values):
        for index in range(len(first)):
            yield from _differences((*path, index), [each[index] for each in values])
    else:
        yield path, _pattern(values) if all(isinstance(each, str) for each in values) else ()


def _pattern(texts: list[str]) -> Pattern:
    """A text such as a configuration file has a pattern, so that an edit beside its password is still applied."""
    pattern = _by_words(texts)
    if not pattern and len(texts) >= spans.FEWEST_RENDERS:
        lines = list(map(_LINE.findall, texts))
        alike = map(list, zip(*lines, strict=True)) if len(set(map(len, lines))) == 1 else [texts]
        pattern = tuple(token for each in alike for token in _by_words(each) or _by_spans(each))
    return pattern if any(len(each or "") > 2 and _is_word(each) for each in pattern) else ()


def _by_words(texts: list[str]) -> Pattern:
    """Empty unless only words differ."""
    tokens = list(map(_TOKEN.findall, texts))
    if len(set(map(len, tokens))) > 1:
        return ()
    columns = list(map(set, zip(*tokens, strict=True)))
    only_words_differ = all(_is_word(token) for each in columns if len(each) > 1 for token in each)
    return tuple(min(each) if len(each) == 1 else None for each in columns) if only_words_differ else ()


def _by_spans(texts: list[str]) -> Pattern:
    return tuple(token for part in spans.fixed_parts(texts) for token in ("", *_TOKEN.findall(part)))[1:]


def _split(text: Any, pattern: Pattern) -> list[str]:
    """A render of the pattern, as one piece for each place."""
    if "" not in pattern:
        return _TOKEN.findall(text) if pattern else []
    pieces, at = list[str](), 0
    for is_fixed, group in itertools.groupby(enumerate(pattern), lambda each: bool(each[1])):
        places, tokens = zip(*group, strict=True)
        if is_fixed:
            found = [str(each) for each in tokens]
        elif tokens == (None,):
            found = [word[0] if (word := _TOKEN.match(text, at)) else ""]
        else:
            following = "".join(itertools.takewhile(bool, (each or "" for each in pattern[places[-1] + 1 :])))
            is_last = all(pattern[places[-1] + 1 :])
            end = len(text) - len(following) if is_last else text.find(following, at)
            found = [text[at:end], *[""] * len(tokens[1:])]
        pieces, at = pieces + found, at + len("".join(found))
    return pieces


def _live_field(wanted: Any, live: Any, path: FieldPath, pattern: Pattern) -> Any:
    for depth, step in enumerate(path, 1):
        wanted = wanted[step]
        if isinstance(step, int) and pattern and depth == len(path):
            live = "\n".join(live)  # an argument may have moved
        elif isinstance(step, int) and (named := [each for each in live if _is_namesake(each, wanted)]):
            live = named[0]
        elif isinstance(step, int) and dig(wanted, "name") and path[depth:] != ("name",):
            raise LookupError(step)
        else:
            live = live[step]
    return live


def _live_word(pattern: Pattern, at: int, live: list[str], fresh: str) -> str:
    """What the live text has where its surroundings agree best with those of a generated word."""

    def agreeing(place: int, step: int) -> list[str | None]:
        found = []
        for distance in range(step, step * _CONTEXT_TOKENS, step):
            ours, theirs = at + distance, place + distance
            if not (0 <= ours < len(pattern) and 0 <= theirs < len(live) and pattern[ours] in (None, live[theirs])):
                break
            found.append(pattern[ours])
        return found

    best, kept = 0, ""
    for place, token in enumerate(live):
        before, after = agreeing(place, -1), agreeing(place, 1)
        fits = any(map(_is_word, before)) or (len(token) == len(fresh) and any(map(_is_word, after)))
        if fits and len(before) + len(after) > best:
            # A password that was once set by hand may hold signs, so it runs to whatever follows it in the pattern.
            # One of the generated length ends at a separator too: the text from there has been edited away.
            stops = {"\n", *pattern[at + 1 : at + 2]}
            if len(token) == len(fresh):
                stops |= _SEPARATORS.intersection(live[place + 1 : place + 2])
            end = next((each for each in range(place, len(live)) if live[each] in stops), len(live))
            best, kept = len(before) + len(after), "".join(live[place:end])
    if not kept:
        raise LookupError(at)
    return kept


def _with(value: Any, path: FieldPath, new: Any) -> Any:
    if path:
        value[path[0]] = _with(value[path[0]], path[1:], new)
    return value if path else new


def _is_namesake(item: Any, other: Any) -> bool:
    return bool(dig(item, "name")) and dig(item, "name") == dig(other, "name")


def _is_word(token: str | None) -> bool:
    return any(map(str.isalnum, token or ""))
