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
    detach: Annotated[bool, typer.Option("--detach", "-d", help="Return once all is ready.")] = False,
    only: Annotated[str | None, typer.Option(metavar="A,B", help="The workers to run, and webhook; or none.")] = None,
    replicas: Annotated[int, typer.Option(min=1, max=16, help="Processes for each worker.")] = 1,
    managed_clusters: Annotated[int, typer.Option(min=0, max=16, help="Further API servers, as a fleet.")] = 0,
    crds: Annotated[
        Path | None, typer.Option(metavar="DIR", exists=True, help="CRDs to install in place of ours.")
    ] = None,
) -> None:
    """Start a local cluster, NATS, the watcher and the workers, on loopback."""
    from kubebus.stack.lifecycle import run_detached, run_in_foreground
    from kubebus.stack.stack import StackOptions

    names = list(BUILT_IN) if only is None else [name.strip() for name in only.split(",") if name.strip()]
    workers = () if names == ["none"] else tuple(dict.fromkeys(names))
    options = StackOptions(
        workers=workers, replicas=replicas, managed_clusters=managed_clusters, crds=crds, prometheus=True
    )
    (run_detached if detach else run_in_foreground)(folder.resolve(), options)


def down(folder: Folder = DEFAULT_FOLDER) -> None:
    """Stop what `up` started. Its state stays in the folder."""
    from kubebus.stack.lifecycle import shut_down

    note("stopped" if shut_down(folder.resolve()) else f"no stack is running in {folder}")


def demo() -> None:
    """Walk through each worker's example on a throwaway stack."""
    from kubebus.demo import run_demo

    if not run_demo():
        raise typer.Exit(1)
