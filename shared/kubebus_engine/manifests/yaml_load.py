"""The one YAML loader. It builds JSON data straight from parser events, so limits apply as it reads.

No error quotes the text, because that may be a Secret.
"""

import base64
import contextlib
import copy
import json
import math
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import yaml

from kubebus_engine.core.errors import InputError, Warn
from kubebus_engine.manifests.scalars import resolve

MAX_BYTES = 32 * 2**20
MAX_DEPTH = 100
MAX_ALIAS_BYTES = 8 * 2**20
_BYTES_PER_NODE = 16
_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
_TAG = "tag:yaml.org,2002:"
_TAGGED_TYPES: dict[str, Any] = {"int": int, "float": int | float, "bool": bool, "null": type(None)}
_MERGE = object()
_HINTS = {"\t": "; indent with spaces, not tabs", "`": "; remove the ``` lines around a pasted block"}
# Takes a map's repeated keys with their lines, and whether that map is the whole document.
_OnRepeats = Callable[[dict[str, int], bool], None]


@dataclass(slots=True)
class _Node:
    value: Any
    size: int = _BYTES_PER_NODE
    height: int = 0

    def include(self, child: "_Node") -> None:
        self.size += child.size
        self.height = max(self.height, child.height + 1)


_shared_aliases: ContextVar[_Node | None] = ContextVar("shared_aliases", default=None)


@contextlib.contextmanager
def one_alias_limit() -> Iterator[None]:
    """All texts that are loaded within share the limit on aliases. It is for files whose values are held together."""
    token = _shared_aliases.set(_shared_aliases.get() or _Node(None))
    try:
        yield
    finally:
        _shared_aliases.reset(token)


def load_yaml(text: str, source: str = "") -> Any:
    """The single document in `text`, or None. The last of a repeated key wins."""
    documents = list(load_documents(text, source))
    if len(documents) > 1:
        raise InputError("expected one YAML document, but another starts here", source, documents[1][0])
    return documents[0][1] if documents else None


def load_documents(text: str, source: str = "") -> Iterator[tuple[int, Any]]:
    """The first line and the value of each document that is not empty."""
    return _load(text, source, lambda *_: None)


def load_manifest_documents(text: str, source: str, warn: Warn) -> Iterator[tuple[int, Any]]:
    """Like `load_documents`, with a warning for each repeated key. A repeated top-level `kind` is an error."""

    def check(repeats: dict[str, int], is_top: bool) -> None:
        if is_top and "kind" in repeats:
            key, line = next(iter(repeats.items()))
            raise InputError(
                f"the key {key!r} is given twice; is a --- line missing between two objects?", source, line
            )
        for key, line in repeats.items():
            warn(repeat_warning(key, source, line))

    return _load(text, source, check)


def repeat_warning(key: str, source: str, line: int) -> str:
    return str(InputError(f"the key {key!r} is given twice; the last one is used", source, line))


def _load(text: str, source: str, on_repeats: _OnRepeats) -> Iterator[tuple[int, Any]]:
    if len(text) > MAX_BYTES:
        raise InputError(f"larger than the limit of {MAX_BYTES // 2**20} MiB", source)
    try:
        yield from _Builder(text, source, on_repeats).documents()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        problem = f"not valid YAML: {error.problem}"
        if error.context and error.context_mark:
            problem += f" ({error.context} on line {error.context_mark.line + 1})"
        if mark:
            problem += _HINTS.get(text[mark.index : mark.index + 1], "")
        raise InputError(problem, source, mark.line + 1 if mark else None) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise InputError(f"not valid YAML: {error.reason}", source, line) from None
    except UnicodeEncodeError:
        raise InputError("not valid Unicode text", source) from None


class _Builder:
    def __init__(self, text: str, source: str, on_repeats: _OnRepeats) -> None:
        self._events: Iterator[Any] = yaml.parse(text, Loader=yaml.CSafeLoader)
        self._source = source
        self._on_repeats = on_repeats
        self._anchors: dict[str, _Node] = {}
        self._aliased = _shared_aliases.get() or _Node(None)

    def documents(self) -> Iterator[tuple[int, Any]]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors = {}
                first = next(self._events)
                if (value := self._node(first, 0).value) is not None:
                    yield first.start_mark.line + 1, value

    def _error(self, problem: str, event: Any) -> InputError:
        return InputError(problem, self._source, event.start_mark.line + 1)

    def _node(self, event: Any, depth: int) -> _Node:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if isinstance(event, yaml.ScalarEvent):
            node = _Node(self._scalar(event), _BYTES_PER_NODE + len(event.value))
        elif depth >= MAX_DEPTH:
            raise self._error(_TOO_DEEP, event)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = self._sequence(depth + 1)
        else:
            node = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _alias(self, event: Any, depth: int) -> _Node:
        node = self._anchors.get(event.anchor)
        if node is None:
            raise self._error("an alias without an anchor; quote a value that starts with *", event)
        self._aliased.size += node.size
        if self._aliased.size > MAX_ALIAS_BYTES:
            raise self._error(
                f"aliases expand past the limit of {MAX_ALIAS_BYTES // 2**20} MiB for all files together", event
            )
        if depth + node.height > MAX_DEPTH:
            raise self._error(_TOO_DEEP, event)
        return _Node(copy.deepcopy(node.value), node.size, node.height)

    def _scalar(self, event: Any) -> Any:
        tag = event.tag.removeprefix(_TAG) if event.tag else None
        if tag == "binary":
            try:
                return base64.b64decode(event.value).decode()
            except ValueError:
                raise self._error("a !!binary value is not base64 of UTF-8 text", event) from None
        if tag not in _TAGGED_TYPES and (tag or event.style):
            return event.value
        value = resolve(event.value)
        if tag and not isinstance(value, _TAGGED_TYPES[tag]):
            raise self._error(f"the value does not fit its tag !!{tag}", event)
        if isinstance(value, float) and not math.isfinite(value):
            raise self._error("JSON has no infinity or NaN; quote the value", event)
        return value

    def _sequence(self, depth: int) -> _Node:
        node = _Node([], height=1)
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            item = self._node(event, depth)
            node.value.append(item.value)
            node.include(item)
        return node

    def _mapping(self, depth: int) -> _Node:
        node = _Node({}, height=1)
        written: set[str] = set()
        repeats: dict[str, int] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._key(event, depth)
            item = self._node(next(self._events), depth)
            node.include(item)
            if key is _MERGE:
                self._merge(node.value, item.value, event)
                continue
            if key in written:
                repeats.setdefault(key, event.start_mark.line + 1)
            written.add(key)
            node.size += len(key)
            node.value[key] = item.value
        if repeats:
            self._on_repeats(repeats, depth == 1)
        return node

    def _key(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.ScalarEvent) and event.value == "<<" and not event.style:
            return _MERGE
        key = self._node(event, depth).value
        if key is None or isinstance(key, dict | list):
            raise self._error("a key must be text; quote a value that starts with {{", event)
        return key if isinstance(key, str) else json.dumps(key)

    def _merge(self, into: dict[str, Any], value: Any, event: Any) -> None:
        # As in kubectl and helm: earlier maps of a list win, and a merge overrides the keys above it.
        for each in reversed(value) if isinstance(value, list) else [value]:
            if not isinstance(each, dict):
                raise self._error("<< needs a map or a list of maps", event)
            into.update(each)
