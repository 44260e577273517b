from typing import Annotated

import typer

from kubebus.commands.options import Context, Kubeconfig
from kubebus.workers import BUILT_IN, load_worker


def run(
    service: Annotated[str, typer.Argument(help=f"watcher, {', '.join(BUILT_IN)}, or module:attribute.")],
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Run one service in the foreground. It reads KUBEBUS_NATS_URL."""
    if service == "watcher":
        from kubebus_watcher import run_watcher

        run_watcher(kubeconfig, context)
    else:
        from kubebus_runtime.consumer import run_worker

        run_worker(load_worker(service), kubeconfig, context)
