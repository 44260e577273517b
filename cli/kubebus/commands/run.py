import asyncio
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from kubebus.commands.flags.connection import CONNECTION_FLAGS
from kubebus.workers import NAMES, load_worker
from kubebus_engine import Client, ConnectionOptions, EngineError

if TYPE_CHECKING:
    from kubebus_runtime import Worker


def run(
    service: Annotated[
        str,
        typer.Argument(
            metavar="SERVICE",
            help=f"watcher, webhook, {', '.join(NAMES)}, notifications, or your own worker as MODULE:ATTRIBUTE.",
        ),
    ],
    connection: ConnectionOptions = CONNECTION_FLAGS,
) -> None:
    """Run one service in the foreground, as its container does.

    It finds NATS at KUBEBUS_NATS_URL, and reads its other settings from KUBEBUS_* variables.

    Examples:
        kubebus run watcher
        kubebus run shared_config:worker  # your own, from shared_config.py
    """
    connection = replace(connection, interactive=False)
    if service == "watcher":
        from kubebus_watcher import run_watcher

        run_watcher(connection)
    elif service == "webhook":
        from kubebus_webhook import run_webhook

        run_webhook(connection)
    else:
        from kubebus_runtime.controller.consumer import run_worker

        if service == "notifications":  # by itself, for a cluster with Promotions and no application worker
            from kubebus_application.notifications.worker import build_notifier

            run_worker(build_notifier(), connection)
            return
        worker = load_worker(service)
        if service not in NAMES:
            asyncio.run(_offer_crds(worker, Client(connection)))
        run_worker(worker, connection)


async def _offer_crds(worker: "Worker", client: Client) -> None:
    """A user's kinds come with no manifests. Without the right to install them, the worker waits for them."""
    from kubebus.crds import crds_of, install_crds
    from kubebus_runtime.process.logs import configure_logging, log
    from kubebus_runtime.process.settings import WorkerSettings, load_settings

    settings = load_settings(WorkerSettings)
    configure_logging(worker.name, settings.log_level)
    async with client:
        try:
            await install_crds(client, [] if settings.dry_run else crds_of([worker], stand_ins=False))
        except EngineError as error:
            log.warning("cannot install the worker's CRDs", error=str(error))
