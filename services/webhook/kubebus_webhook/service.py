"""One replica. Replicas share nothing, and a restart loses at most the last seconds' events."""

import asyncio
from collections.abc import Sequence
from functools import partial

from aiohttp import web

from kubebus_engine import ConnectionOptions, GroupKind, InputError, Key, UnknownKind
from kubebus_engine.cache import watch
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
_EVENTS_AT_ONCE = 32


def run_webhook(connection: ConnectionOptions | None = None) -> None:
    """Runs one replica until SIGTERM or SIGINT."""
    settings = load_settings(WebhookSettings)
    run_service("webhook", settings, partial(_serve, settings), connection)


async def _serve(settings: WebhookSettings, service: Service) -> None:
    followers, rules = Followers(), LiveRules(service.client, settings.application_namespace)
    runner = Receiver(rules, followers, partial(_wake, service.bus)).runner()
    for kind in KINDS:
        service.probes.report(kind.kind, "not listed yet")
    await runner.setup()
    host, port = settings.http_address.rpartition(":")[0].strip("[]"), settings.webhook_port
    try:
        try:
            await web.TCPSite(runner, host or None, port).start()
        except OSError as error:
            raise InputError(f"cannot listen on port {port}: {error}; set KUBEBUS_WEBHOOK_PORT") from None
        log.info("taking push events", port=port)
        await until_set(service.stopping, asyncio.gather(*(_follow(service, kind, followers) for kind in KINDS)))
    finally:
        await runner.cleanup()


async def _follow(service: Service, kind: GroupKind, followers: Followers) -> None:
    async for event in watch.follow(service.client, kind):
        followers.take(kind, event)
        if isinstance(event, watch.Watching):
            service.probes.report(kind.kind, None)
        elif isinstance(event, watch.Failed):
            problem = None if isinstance(event.error, UnknownKind) else str(event.error)
            service.probes.report(kind.kind, problem, restart_helps=False)


async def _wake(bus: Bus, roots: Sequence[Key]) -> None:
    seen_at = now()  # the same for all, so that one look at the repository serves them all
    events = [Event(root=root, cause=Change(object=root, type="pushed", seen_at=seen_at)) for root in roots]
    try:
        for start in range(0, len(events), _EVENTS_AT_ONCE):
            await asyncio.gather(*(bus.enqueue(_WORKER, each) for each in events[start : start + _EVENTS_AT_ONCE]))
    except BUS_ERRORS:
        raise Refusal(503, "the application worker's queue does not answer; the next poll will find the push") from None
    for root in roots:
        metrics.REFRESHES.labels(root.kind).inc()
