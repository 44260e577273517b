"""Flags that several commands share. They follow kubectl."""

from typing import Annotated

import typer

from kubebus.output.console import Format

Namespace = Annotated[
    str | None, typer.Option("--namespace", "-n", metavar="NAME", help="The namespace, where none is named.")
]
Paths = Annotated[list[str], typer.Argument(metavar="PATH", help="Files, folders, or - for standard input.")]
Repos = Annotated[
    list[str] | None,
    typer.Option("--repo", metavar="URL=DIR", help="Read a local folder in place of a repository."),
]
Everywhere = Annotated[bool, typer.Option("--all-namespaces", "-A", help="In every namespace.")]
ObjectFormat = Annotated[Format, typer.Option("--output", "-o", help="JSON is a v1 List.")]
DataFormat = Annotated[Format | None, typer.Option("--output", "-o", help="Print data for scripts, in place of text.")]
KubeVersion = Annotated[str, typer.Option(metavar="VERSION", help="The Kubernetes version that charts see.")]
ApiVersions = Annotated[
    list[str] | None, typer.Option(metavar="GROUP/VERSION", help="An API that charts see as served.")
]
