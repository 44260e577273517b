from pathlib import Path
from typing import Annotated

import typer

from kubebus.output.console import note
from kubebus.workers import BUILT_IN

Folder = Annotated[
    Path, typer.Option("--dir", envvar="KUBEBUS_DIR", metavar="DIR", help="Where the stack keeps its state.")
]
DEFAULT_FOLDER = Path(".kubebus")


def up(
    folder: Folder = DEFAULT_FOLDER,
    detach: Annotated[
        bool, typer.Option("--detach", "-d", help="Run in the background, and return once all is ready.")
    ] = False,
    only: Annotated[
        str | None, typer.Option(metavar="A,B", help="Run only these workers, or `none`. `webhook` may be among them.")
    ] = None,
    replicas: Annotated[int, typer.Option(min=1, max=16, metavar="N", help="Processes for each worker.")] = 1,
    managed_clusters: Annotated[
        int, typer.Option(min=0, max=16, metavar="N", help="Start this many more clusters to deploy to.")
    ] = 0,
    crds: Annotated[
        Path | None, typer.Option(metavar="DIR", exists=True, help="CRDs to install in place of the packaged ones.")
    ] = None,
) -> None:
    """Start a local cluster with all of kubebus, on loopback.

    It runs etcd, an API server, NATS, the watcher and the workers, and downloads them on first use. It needs no Docker,
    and leaves your own kubeconfig alone. The cluster has no nodes, so no Pod runs.

    Examples:
        kubebus up --detach
        kubebus up --only helm-template --managed-clusters 3  # a fleet of three
    """
    from kubebus.stack.lifecycle import run_detached, run_in_foreground
    from kubebus.stack.stack import StackOptions

    names = list(BUILT_IN) if only is None else [name.strip() for name in only.split(",") if name.strip()]
    workers = () if names == ["none"] else tuple(dict.fromkeys(names))
    options = StackOptions(
        workers=workers, replicas=replicas, managed_clusters=managed_clusters, crds=crds, prometheus=True
    )
    (run_detached if detach else run_in_foreground)(folder.resolve(), options)


def down(folder: Folder = DEFAULT_FOLDER) -> None:
    """Stop what `up` started.

    Its state stays in the folder, so the next `up` goes on from there.

    Examples:
        kubebus down
    """
    from kubebus.stack.lifecycle import shut_down

    note("stopped" if shut_down(folder.resolve()) else f"no stack is running in {folder}")


def demo() -> None:
    """See each worker do its job, on a throwaway local cluster.

    It downloads its programs on first use, and leaves your own kubeconfig alone. Exits 1 if a step fails.

    Examples:
        kubebus demo
    """
    from kubebus.demo import run_demo

    if not run_demo():
        raise typer.Exit(1)
