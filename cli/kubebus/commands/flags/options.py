"""Flags that several commands share. They follow kubectl."""

from typing import Annotated

import typer

Namespace = Annotated[
    str | None, typer.Option("--namespace", "-n", metavar="NAME", help="The namespace, where none is named.")
]
Paths = Annotated[list[str], typer.Argument(metavar="PATH", help="Files, folders, or - for standard input.")]
Repos = Annotated[
    list[str] | None,
    typer.Option("--repo", metavar="URL=DIR", help="Read a local folder in place of a repository."),
]
