"""The command's entry point. Exit codes: 0 success, 1 a finding, 2 bad usage, bad input or no connection."""

import logging
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Annotated

import typer

from kubebus.commands import fleet, gitops, inspect, installation, pipeline, plan, rbac, render, run, stack
from kubebus.commands.app import COMMANDS as application_commands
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

applications = typer.Typer(no_args_is_help=True, help="Argo CD Applications: list, compare, sync and roll back.")
for name, command in application_commands.items():
    applications.command(name)(with_connection_flags(command))
app.add_typer(applications, name="app", rich_help_panel="GitOps")

pipelines = typer.Typer(no_args_is_help=True, help="CDPipelines: deploy, promote, approve and roll back.")
for command in pipeline.COMMANDS:
    pipelines.command()(with_connection_flags(command))
app.add_typer(pipelines, name="pipeline", rich_help_panel="GitOps")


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
