"""One replica. Replicas share nothing, and a push is answered once all of its events are on the queue."""

import asyncio
from collections.abc import Mapping
from functools import partial

from kubebus_engine import ConnectionOptions, GroupKind, Key, UnknownKind
from kubebus_engine.cache import watch
from kubebus_engine.core.concurrency import concurrently
from kubebus_engine.core.serving import listening
from kubebus_runtime import load_settings
from kubebus_runtime.bus.bus import BUS_ERRORS, Bus
from kubebus_runtime.bus.messages import Change, Event, now
from kubebus_runtime.controller.service import Service, run_service, until_set
from kubebus_runtime.process.logs import log
from kubebus_webhook import metrics
from kubebus_webhook.followers import KINDS, Followers
from kubebus_webhook.receiver import Receiver, Refusal
from kubebus_webhook.rules import LiveRules
from kubebus_webhook.settings import WebhookSettings

_WORKER = "application"
# Most other Applications only write the new revision into status, and hundreds of those writes would slow a sync down.
_HEAD_START_SECONDS = 2.0


def run_webhook(connection: ConnectionOptions | None = None) -> None:
    """Runs one replica until SIGTERM or SIGINT."""
    settings = load_settings(WebhookSettings)
    run_service("webhook", settings, partial(_serve, settings), connection)


async def _serve(settings: WebhookSettings, service: Service) -> None:
    followers, rules = Followers(), LiveRules(service.client, settings.application_namespace)
    receiver = Receiver(rules, followers, partial(_wake, service.bus))
    for kind in KINDS:
        service.probes.report(kind.kind, "not listed yet")
    address = f"{settings.http_address.rpartition(':')[0]}:{settings.webhook_port}"
    async with listening(receiver.routes(), address, "KUBEBUS_WEBHOOK_PORT"):
        log.info("taking push events", port=settings.webhook_port)
        await until_set(service.stopping, asyncio.gather(*(_follow(service, kind, followers) for kind in KINDS)))


async def _follow(service: Service, kind: GroupKind, followers: Followers) -> None:
    async for event in watch.follow(service.client, kind):
        followers.take(kind, event)
        if isinstance(event, watch.Watching):
            service.probes.report(kind.kind, None)
        elif isinstance(event, watch.Failed):
            problem = None if isinstance(event.error, UnknownKind) else str(event.error)
            service.probes.report(kind.kind, problem, restart_helps=False)


async def _wake(bus: Bus, is_touched: Mapping[Key, bool]) -> None:
    """Those whose own folder has changed go first."""
    seen_at = now()  # the same for all, so that one look at the repository serves them all
    others_delay = _HEAD_START_SECONDS * any(is_touched.values())

    async def wake(root: Key) -> None:
        cause = Change(object=root, type="pushed", seen_at=seen_at)
        await bus.enqueue(_WORKER, Event(root=root, cause=cause, delay=0 if is_touched[root] else others_delay))
        metrics.REFRESHES.labels(root.kind).inc()

    try:
        await concurrently(wake, sorted(is_touched, key=lambda root: not is_touched[root]))
    except BUS_ERRORS:
        raise Refusal(503, "the application worker's queue does not answer; the next poll will find the push") from None
