"""Flags and output that several commands share. They follow kubectl."""

import json
import sys
from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated, Any

import typer

from kubebus_engine import Manifest, dump_yaml


class Format(StrEnum):
    YAML = "yaml"
    JSON = "json"


Kubeconfig = Annotated[str | None, typer.Option("--kubeconfig", metavar="FILE", help="In place of KUBECONFIG.")]
Context = Annotated[str | None, typer.Option("--context", metavar="NAME", help="The kubeconfig's context to use.")]
Namespace = Annotated[
    str | None, typer.Option("--namespace", "-n", metavar="NAME", help="For objects that name no namespace.")
]
Paths = Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, folders, or - for standard input.")]


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_objects(objects: Sequence[Manifest], output: Format) -> None:
    if output is Format.JSON:
        print_json({"apiVersion": "v1", "kind": "List", "items": list(objects)})
    else:
        sys.stdout.buffer.write("---\n".join(map(dump_yaml, objects)).encode())


def note(text: str) -> None:
    """Progress and problems, which are never part of a result."""
    print(text, file=sys.stderr, flush=True)
