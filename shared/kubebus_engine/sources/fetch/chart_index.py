"""Reads a chart repository's index.yaml as a stream. It can run to tens of megabytes, and little of it matters."""

from collections.abc import Iterator
from pathlib import Path

import yaml

from kubebus_engine.core.errors import SourceError

# Chart name, then version, then the URL of its archive.
Index = dict[str, dict[str, str]]
_Events = Iterator[yaml.Event]
_STARTS = (yaml.MappingStartEvent, yaml.SequenceStartEvent)
_ENDS = (yaml.MappingEndEvent, yaml.SequenceEndEvent)


def read_index(file: Path) -> Index:
    index: Index | None = None
    with file.open("rb") as stream:
        events = iter(yaml.CSafeLoader(stream).get_event, None)
        try:
            top = next((event for event in events if isinstance(event, yaml.NodeEvent)), None)
            for key, value in _pairs(top, events):
                if key == "entries":
                    index = {name: _versions(entries, events) for name, entries in _pairs(value, events)}
                else:
                    _skip(value, events)
        except yaml.YAMLError:
            raise SourceError("its index.yaml is not valid YAML") from None
    if index is None:
        raise SourceError("its index.yaml has no entries, so it is not a chart repository")
    return index


def _versions(start: yaml.Event, events: _Events) -> dict[str, str]:
    found: dict[str, str] = {}
    for entry in _items(start, events):
        version, urls = "", []
        for key, value in _pairs(entry, events):
            if key == "version":
                version = _text(value, events)
            elif key == "urls":
                urls = [_text(each, events) for each in _items(value, events)]
            else:
                _skip(value, events)
        if version and urls:
            found.setdefault(version, urls[0])
    return found


def _items(start: yaml.Event | None, events: _Events, kind: type = yaml.SequenceStartEvent) -> _Events:
    """The first event of each item. The caller reads or skips the rest of it."""
    if not isinstance(start, kind):
        _skip(start, events)
        return
    for event in events:
        if type(event) in _ENDS:
            return
        yield event


def _pairs(start: yaml.Event | None, events: _Events) -> Iterator[tuple[str, yaml.Event]]:
    return ((_text(key, events), next(events)) for key in _items(start, events, yaml.MappingStartEvent))


def _text(event: yaml.Event, events: _Events) -> str:
    _skip(event, events)
    return event.value if isinstance(event, yaml.ScalarEvent) else ""


def _skip(start: yaml.Event | None, events: _Events) -> None:
    depth = int(type(start) in _STARTS)
    while depth:
        kind = type(next(events))
        depth += (kind in _STARTS) - (kind in _ENDS)
