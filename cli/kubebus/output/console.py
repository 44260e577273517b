"""Output formats, and the lines that go to standard error."""

import json
import sys
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any

from kubebus.output.display import one_line
from kubebus_engine import Manifest, dump_yaml


class Format(StrEnum):
    YAML = "yaml"
    JSON = "json"


class Style(StrEnum):
    TEXT = "text"
    JSON = "json"


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_data(value: Any, output: Format) -> None:
    if output is Format.JSON:
        print_json(value)
    else:
        print(dump_yaml(value), end="")


def print_objects(objects: Sequence[Manifest], output: Format) -> None:
    if output is Format.JSON:
        print_json({"apiVersion": "v1", "kind": "List", "items": list(objects)})
    else:
        sys.stdout.buffer.write("---\n".join(map(dump_yaml, objects)).encode())


def note(text: str) -> None:
    """Progress and problems, which are never part of a result."""
    print(text, file=sys.stderr, flush=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        note(f"warning: {one_line(warning)}")
