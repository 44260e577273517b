"""The command's entry point. Exit codes: 0 success, 1 a finding, 2 bad usage, bad input or no connection."""

import logging
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from typing import Annotated

import typer

from kubebus.commands import app as app_reads
from kubebus.commands import (
    app_changes,
    fleet,
    gitops,
    inspect,
    installation,
    pipeline,
    plan,
    rbac,
    register,
    render,
    run,
    stack,
)
from kubebus.commands.connection import with_connection_flags
from kubebus.output.console import warn
from kubebus_engine import EngineError

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they would print local variables, Secrets among them
    context_settings={"help_option_names": ["-h", "--help"]},
)

PANELS: dict[str, Sequence[Callable[..., None]]] = {
    "The local stack": (stack.demo, stack.up, stack.down),
    "Workers": (plan.plan, run.run, render.render, rbac.rbac),
    "GitOps": gitops.COMMANDS,
    "On call": (*inspect.COMMANDS, fleet.fleet),
    "Installation": installation.COMMANDS,
}
for panel, commands in PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(with_connection_flags(command))

GROUPS: dict[str, tuple[str, Mapping[str, Callable[..., None]]]] = {
    "app": ("Argo CD Applications: compare, sync, wait and roll back.", {**app_reads.COMMANDS, **app_changes.COMMANDS}),
    "repo": ("The logins of Applications' repositories.", register.REPOSITORY_COMMANDS),
    "cluster": ("The other clusters that Applications deploy to.", register.CLUSTER_COMMANDS),
    "pipeline": (
        "CDPipelines: deploy, promote, approve and roll back.",
        {command.__name__: command for command in pipeline.COMMANDS},
    ),
}
for group_name, (description, members) in GROUPS.items():
    group = typer.Typer(no_args_is_help=True, help=description)
    for name, command in members.items():
        group.command(name)(with_connection_flags(command))
    app.add_typer(group, name=group_name, rich_help_panel="GitOps")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"kubebus {version('kubebus')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Kubernetes operators as Python microservices on one message bus."""


class _PrintWarning(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn([record.getMessage()])


def main() -> None:
    file_reader = logging.getLogger("kubebus_engine.manifests")
    file_reader.handlers, file_reader.propagate = [_PrintWarning()], False
    try:
        app(prog_name="kubebus")
    except* EngineError as errors:
        error: BaseException = errors
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
