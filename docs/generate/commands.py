"""docs/commands.md: what `--help` says of every command."""

from collections.abc import Iterator
from typing import Any

import typer
import typer.main

from docs.generate.markdown import page, prose, table
from kubebus.commands.help import description_and_examples, sections
from kubebus.main import app

_CONNECTION = "Connection"


def pages() -> dict[str, str]:
    top = typer.main.get_command(app)
    commands = dict(every_command())
    blocks = ["`kubebus COMMAND --help` prints the same.", *_description(top)]
    for heading, rows in _sections(top).items():
        if heading != "Flags":
            blocks.append(_index(heading, "kubebus", rows))
    for name, command in commands.items():
        blocks += _command(name, command)
    connection = next(rows for each in commands.values() if (rows := _sections(each).get(_CONNECTION)))
    blocks += ["## Connection flags", "[Connecting](connecting.md) has the details.", _flags("Flags", connection)]
    return {"commands.md": page("Commands", "the commands' help", blocks)}


def every_command(name: str = "kubebus", group: Any = None) -> Iterator[tuple[str, Any]]:
    """Each as it is typed: `kubebus app`, and then `kubebus app sync`."""
    for word, command in getattr(group or typer.main.get_command(app), "commands", {}).items():
        yield f"{name} {word}", command
        yield from every_command(f"{name} {word}", command)


def _command(name: str, command: Any) -> Iterator[str]:
    yield f"{'#' * len(name.split())} {name}"
    yield f"`{name} {' '.join(command.collect_usage_pieces(None))}`"
    yield from _description(command)
    for heading, rows in _sections(command).items():
        if heading == _CONNECTION:
            yield "It also takes the [connection flags](#connection-flags)."
        else:
            yield _index(heading, name, rows) if heading == "Commands" else _flags(heading, rows)


def _description(command: Any) -> list[str]:
    description, examples = description_and_examples(command)
    return [*map(prose, description.split("\n\n")), examples and f"```text\n{examples}\n```"]


def _sections(command: Any) -> dict[str, list[tuple[str, str]]]:
    return sections(command, typer.Context(command, help_option_names=[]))


def _index(heading: str, parent: str, rows: list[tuple[str, str]]) -> str:
    links = [(f"[`{name}`](#{parent.replace(' ', '-')}-{name})", prose(text)) for name, text in rows]
    return table((heading, "Use it to"), links)


def _flags(heading: str, rows: list[tuple[str, str]]) -> str:
    return table((heading, "Meaning"), [(f"`{name.strip()}`", prose(text)) for name, text in rows])
