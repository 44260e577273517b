import asyncio
from typing import Annotated

import typer

from kubebus.commands.options import Namespace, Paths
from kubebus.errors import CommandError
from kubebus.output.console import Format, note, print_objects
from kubebus.output.display import one_line
from kubebus.workers import load_worker
from kubebus_engine.manifests.files import read_documents


def rbac(
    paths: Paths,
    worker: Annotated[str, typer.Option("--worker", metavar="MODULE:ATTRIBUTE", help="The worker.")],
    namespace: Namespace = None,
    output: Annotated[Format, typer.Option("--output", "-o", help="JSON is a v1 List.")] = Format.YAML,
) -> None:
    """Print the roles that a worker and the watcher need for what it reads and writes on these inputs."""
    from kubebus_runtime import WorkerSettings, load_settings
    from kubebus_runtime.offline.rbac import roles_for
    from kubebus_runtime.offline.scheduler import NotSettled

    manifests, settings = [each.manifest for each in read_documents(paths)], load_settings(WorkerSettings)
    try:
        roles = asyncio.run(roles_for(load_worker(worker), manifests, settings, namespace or "default"))
    except NotSettled as error:
        raise CommandError(str(error)) from None
    print_objects(roles.objects, output)
    for text in roles.notes:
        note(f"note: {text}")
    for problem in roles.problems:
        note(f"error: the roles may be incomplete, because a pass stopped short: {one_line(problem)}")
    if roles.problems:
        raise typer.Exit(1)
