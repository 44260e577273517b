import asyncio
from typing import TYPE_CHECKING, Annotated

import typer

from kubebus.commands.options import Context, Kubeconfig
from kubebus.lean_imports import import_leanly
from kubebus.workers import BUILT_IN, load_worker
from kubebus_engine import Client, EngineError

if TYPE_CHECKING:
    from kubebus_runtime import Worker


def run(
    service: Annotated[str, typer.Argument(help=f"watcher, {', '.join(BUILT_IN)}, or module:attribute.")],
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Run one service in the foreground. It reads KUBEBUS_NATS_URL."""
    import_leanly()
    if service == "watcher":
        from kubebus_watcher import run_watcher

        run_watcher(kubeconfig, context)
    else:
        from kubebus_runtime.controller.consumer import run_worker

        worker = load_worker(service)
        if service not in BUILT_IN:
            asyncio.run(_offer_crds(worker, Client(kubeconfig, context=context)))
        run_worker(worker, kubeconfig, context)


async def _offer_crds(worker: "Worker", client: Client) -> None:
    """A user's kinds come with no manifests. Without the right to install them, the worker waits for them."""
    from kubebus.crds import install_crds
    from kubebus_runtime.process.logs import configure_logging, log
    from kubebus_runtime.process.settings import WorkerSettings, load_settings

    settings = load_settings(WorkerSettings)
    configure_logging(worker.name, settings.log_level)
    async with client:
        try:
            await install_crds(client, [] if settings.dry_run else worker.crds())
        except EngineError as error:
            log.warning("cannot install the worker's CRDs", error=str(error))
