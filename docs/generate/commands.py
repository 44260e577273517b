"""docs/commands.md: every command with its options, from what `--help` shows."""

from collections.abc import Iterator
from typing import Any

import typer.main

from kubebus.main import app


def pages() -> dict[str, str]:
    return {}


def every_command() -> Iterator[tuple[str, Any]]:
    """Each as it is typed, such as `kubebus app sync`."""
    for name, command in typer.main.get_command(app).commands.items():
        for words, each in getattr(command, "commands", {"": command}).items():
            yield f"kubebus {name} {words}".strip(), each
