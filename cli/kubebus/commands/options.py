"""Flags that several commands share. They follow kubectl."""

from typing import Annotated

import typer

Kubeconfig = Annotated[str | None, typer.Option("--kubeconfig", metavar="FILE", help="In place of KUBECONFIG.")]
Context = Annotated[str | None, typer.Option("--context", metavar="NAME", help="The kubeconfig's context to use.")]
Namespace = Annotated[
    str | None, typer.Option("--namespace", "-n", metavar="NAME", help="For objects that name no namespace.")
]
Paths = Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, folders, or - for standard input.")]
