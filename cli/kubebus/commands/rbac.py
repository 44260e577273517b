import asyncio
from importlib.resources import files
from typing import Annotated

import typer

from kubebus.commands.flags.options import Namespace, ObjectFormat, Repos
from kubebus.commands.render import command_sources
from kubebus.errors import CommandError
from kubebus.finding import read_inputs
from kubebus.output.console import Format, note, print_objects, warn
from kubebus.output.display import one_line
from kubebus.workers import offline_workers
from kubebus_engine import load_yaml


def rbac(
    worker: Annotated[
        str, typer.Option("--worker", metavar="NAME", help="A built-in worker, or your own as MODULE:ATTRIBUTE.")
    ],
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="PATH", help="Files, folders, or - for standard input.")
    ] = None,
    namespace: Namespace = None,
    repos: Repos = None,
    output: ObjectFormat = Format.YAML,
) -> None:
    """Print the roles that a worker needs for these files.

    It runs the worker without a cluster, and notes what it reads and writes. The watcher's role is printed too.

    Examples:
        kubebus rbac --worker application apps/
        kubebus rbac --worker shared_config:worker proxy.yaml
    """
    from kubebus_runtime import WorkerSettings, load_settings
    from kubebus_runtime.offline.rbac import roles_for
    from kubebus_runtime.offline.scheduler import NotSettled

    documents, broken = read_inputs(paths or (), lambda text: warn([text]))
    for error in broken.values():
        raise error
    (loaded,), settings = offline_workers([worker], command_sources(repos or [])), load_settings(WorkerSettings)
    known = load_yaml(files("kubebus").joinpath("rights.yaml").read_text(encoding="utf-8")).get(worker, {})
    deploys = worker == "application"
    try:
        roles = asyncio.run(roles_for(loaded, documents, settings, namespace or "default", known, workloads=deploys))
    except NotSettled as error:
        raise CommandError(str(error)) from None
    print_objects(roles.objects, output)
    if deploys:
        roles.notes.append("these roles cover the kinds that the sources hold now; run this again when they gain one")
    for text in roles.notes:
        note(f"note: {text}")
    for problem in roles.problems:
        note(f"error: the roles may be incomplete, because a pass stopped short: {one_line(problem)}")
    if roles.problems:
        raise typer.Exit(1)
