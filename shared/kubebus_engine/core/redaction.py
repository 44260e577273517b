"""Removes Secret values, and parts of them, from a message that another program wrote.

Masking too much is a leak too: with the value `1`, "chart ++++++++.2.++++++++" tells the reader what was masked. So
the more likely a text is to be in a message by chance, the more its place must look like a quotation.
"""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote

MASK = "+" * 8

_SHORT = 3  # a value of up to this length is in most messages by chance
_UNUSUAL_WORD = 4  # from this length on, a word such as `x7Qz` is not there by chance
_ORDINARY_WORD = 6  # the same for a word such as `dragon`
_RUN = 8  # the same for any run of characters
_LONGEST_SCALAR = 256

# Every URL has one, so a mask there hides nothing, and only makes an address look like a secret.
_SCHEME = re.compile(r"\b(?:https?|oci|ssh)://|\bhttps?$", re.IGNORECASE)

_Span = tuple[int, int]

# An escape such as \u003c or %40 ends a word, and is no part of the next.
_WORD = re.compile(r"\\(?:x\w\w|u\w{4}|[nrt])|%[0-9A-F]{2}|(?P<word>[^\W_]+)")
_ORDINARY = re.compile(r"[a-z]*(?:[A-Z][a-z]{2,})*|[A-Z]+|\d+")
_QUOTED = re.compile(r"""(?<![^\W_])(?=(["'`])(?P<text>[^\n]{1,200}?)\\?\1(?![^\W_]))""")
# `"1"`, `Invalid value: 1: ...`, `{Value:1}` and `port=1`, but not `line 1:` or `1.2.1`.
_VALUE_PLACE = re.compile(
    r"""(["'`])(?P<quoted>[^\s"'`]{1,5}?)\\?\1|(?:: |=|Value:)(?P<bare>[^\s"'`]{1,5}?)(?=$|[,;})\]]|: )""", re.MULTILINE
)
_KEY = re.compile(r"""(?:^[ \t-]*|[{,] ?(?="))"?[a-z]+(?:[-_.]?[A-Za-z][a-z]+)*+"?:(?=[\s"{\[]|$)""", re.MULTILINE)
_ONE_LINE_DOCUMENT = re.compile(r'\{"[\w.-]+":.*\}$|[a-z][A-Za-z]*: ')
_STRUCTURED_LINE = re.compile(r"""[-#\[{<]|["']?[\w./-]+["']?\s*(?::\s|:$|=[^=])""")


def redact(text: str, values: Iterable[str]) -> str:
    """`text` with a mask in place of each of these values, and of each part of one that can be recognised.

    A value may be a whole document, such as a kubeconfig. Its ordinary words are masked only where they are quoted, so
    pass the passwords inside it as values of their own.
    """
    secrets = {value for value in map(str.strip, values) if value and not _SCHEME.fullmatch(value)}
    if not secrets:
        return text
    short = {value for value in secrets if len(value) <= _SHORT or value in ("true", "false")}
    spans = [*_short_values(text, short), *_quoted_parts(text, secrets)]
    if longer := secrets - short:
        spans += [*_whole_values(text, longer), *_unquoted_parts(text, longer)]
    return _masked(text, spans)


def _short_values(text: str, values: set[str]) -> Iterator[_Span]:
    """Where a message shows a value, all texts of the same shape are masked, so the mask does not say which it is."""
    shapes = set(map(_shape, values))
    for found in _VALUE_PLACE.finditer(text):
        if _shape(found["quoted"] or found["bare"]) in shapes:
            yield found.span("quoted" if found["quoted"] else "bare")
    for value in values:
        if len(value) == _SHORT and not _ORDINARY.fullmatch(value) and re.search(r"[^\W\d_]", value):
            yield from _occurrences(text, value, as_word=True)


def _shape(value: str) -> object:
    if value in ("true", "false"):
        return bool
    return (len(value), value.isdigit()) if len(value) <= _SHORT and any(map(str.isalnum, value)) else value


def _whole_values(text: str, values: set[str]) -> Iterator[_Span]:
    for value in values:
        lines = {line for line in map(str.strip, value.splitlines()) if len(line) >= _RUN}
        for spelling in lines.union(_spellings(value) if len(value) <= len(text) else ()):
            is_word = len(spelling) < _RUN and bool(_ORDINARY.fullmatch(spelling))
            yield from _occurrences(text, spelling, as_word=is_word)


def _spellings(value: str) -> set[str]:
    """As it is, and as JSON, Go, Python, YAML, a URL and base64 write it."""
    data = value.encode(errors="replace")
    in_json = json.dumps(value, ensure_ascii=False)[1:-1]
    return {
        value,
        in_json,
        re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", in_json),
        re.sub(r"[^\x00-\x7f]+", lambda found: repr(found[0].encode(errors="replace"))[2:-1], in_json),
        json.dumps(value)[1:-1],
        repr(value)[1:-1],
        value.replace("'", "''"),
        quote(data, safe=""),
        base64.b64encode(data).decode(),
    }


def _quoted_parts(text: str, values: set[str]) -> Iterator[_Span]:
    """Parsers quote the piece that they stopped at: `unknown anchor 'abc'` for the value `*abc`."""
    quotations = list(_QUOTED.finditer(text))
    content = _KEY.sub("\n", "\n".join(values)) if quotations else ""
    for found in quotations:
        part = found["text"].removesuffix("...")
        if not any(map(str.isalnum, part)) or part not in content or _SCHEME.fullmatch(part):
            continue
        is_character = len(part) == 1 and found[1] == "'"  # as in "invalid character 'x'"
        if len(part) > _SHORT or is_character or any(_occurrences(content, part, as_word=True)):
            yield found.span("text")


def _unquoted_parts(text: str, values: set[str]) -> Iterator[_Span]:
    """What is left of a value that was cut, split, or changed to another case."""
    scalars = _lower(_SCHEME.sub("\n", "\n".join(scalar for value in values for scalar in _scalars(value))))
    everything, lowered = "\n".join(values), _lower(text)
    exact_runs = _shared_runs(text, everything)
    for start in _shared_runs(lowered, scalars):
        run = text[start : start + _RUN]
        if any(map(str.isalnum, run)) or " " not in run:
            yield start + _RUN - len(run.lstrip()), start + len(run.rstrip())
    for found in _WORD.finditer(text):
        if len(word := found["word"] or "") < _UNUSUAL_WORD:
            continue
        if _ORDINARY.fullmatch(word):
            is_part = _ORDINARY_WORD <= len(word) < _RUN and _lower(word) in scalars
        elif len(word) < _RUN:
            is_part = _lower(word) in scalars or word in everything
        else:
            is_part = not exact_runs.isdisjoint(range(found.start(), found.end() - _RUN + 1))
        if is_part:
            yield found.span()


def _scalars(value: str) -> list[str]:
    """The value, unless it is a document. Then only its lines of free text: the rest is full of ordinary words."""
    lines = [line.strip() for line in value.splitlines()]
    if len(lines) > 1:
        return [line for line in lines if not _STRUCTURED_LINE.match(line)]
    return [] if len(value) > _LONGEST_SCALAR or _ONE_LINE_DOCUMENT.match(value) else lines


def _shared_runs(text: str, content: str) -> set[int]:
    """Where in `text` a run of characters starts that `content` has too."""
    runs = [text[start : start + _RUN] for start in range(len(text) - _RUN + 1)]
    if len(runs) < 1000:
        shared = {run for run in runs if run in content}
    else:  # one walk through the content is then quicker than a search for each run
        shared = set(runs).intersection(content[start : start + _RUN] for start in range(len(content)))
    return {start for start, run in enumerate(runs) if run in shared}


def _lower(text: str) -> str:
    """Unlike `str.lower`, keeps each character in its place."""
    return text.replace("İ", "i").lower()


def _occurrences(text: str, part: str, *, as_word: bool) -> Iterator[_Span]:
    start = text.find(part)
    while start >= 0:
        end = start + len(part)
        if not (as_word and (text[max(start - 1, 0) : start].isalnum() or text[end : end + 1].isalnum())):
            yield start, end
        start = text.find(part, start + 1)


def _masked(text: str, spans: list[_Span]) -> str:
    """A mask covers whole words, because the rest of a word would be a hint. Masks that touch become one."""
    pieces: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if end <= done:
            continue
        while start > done and text[start - 1 : start + 1].isalnum():
            start -= 1
        while end < len(text) and text[end - 1 : end + 1].isalnum():
            end += 1
        if start > done or not pieces:
            pieces += [text[done:start], MASK]
        done = end
    return "".join(pieces) + text[done:]
