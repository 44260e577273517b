"""The command's entry point. Exit codes: 0 success, 1 a finding, 2 bad usage, bad input or no connection."""

import atexit
import gc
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
from kubebus.commands.flags.groups import with_groups_expanded
from kubebus.commands.help import Command, Group
from kubebus.output.console import warn
from kubebus_engine import EngineError

app = typer.Typer(
    cls=Group,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, Secrets among them
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

_SHIP = "Review and ship"
PANELS: dict[str, Sequence[Callable[..., None]]] = {
    "Try it": (stack.demo, stack.up, stack.down),
    _SHIP: (plan.plan, render.render),
    "Deploy files directly, without a worker": gitops.COMMANDS,
    "On call": (*inspect.COMMANDS, fleet.fleet),
    "Installation": installation.COMMANDS,
    "Workers": (run.run, rbac.rbac),
}
for panel, commands in PANELS.items():
    for command in commands:
        app.command(cls=Command, rich_help_panel=panel)(with_groups_expanded(command))

GROUPS: dict[str, tuple[str, Mapping[str, Callable[..., None]]]] = {
    "app": ("Compare, sync and roll back Argo CD Applications.", {**app_reads.COMMANDS, **app_changes.COMMANDS}),
    "pipeline": (
        "Deploy, promote, approve and roll back image tags.",
        {command.__name__: command for command in pipeline.COMMANDS},
    ),
    "repo": ("Store the logins of Applications' repositories.", register.REPOSITORY_COMMANDS),
    "cluster": ("Store the other clusters that Applications deploy to.", register.CLUSTER_COMMANDS),
}
for group_name, (description, members) in GROUPS.items():
    group = typer.Typer(cls=Group, no_args_is_help=True, help=description)
    for name, command in members.items():
        group.command(name, cls=Command)(with_groups_expanded(command))
    app.add_typer(group, name=group_name, rich_help_panel=_SHIP)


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
    """See what a change will do to your Kubernetes clusters, and ship it.

    Exit codes: 0 is success; 1 is a finding, such as a difference or a failed sync; 2 is bad usage, unreadable input or
    no connection.

    Examples:
        kubebus demo  # a tour, on a throwaway local cluster
        kubebus plan  # in a GitOps repository: what your edits would change
    """


class _PrintWarning(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn([record.getMessage()])


def main() -> None:
    atexit.register(gc.freeze)  # spares the user the wait for a last search of all our modules for garbage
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
