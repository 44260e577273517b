"""The watcher's process: waits to be elected, leads, and reports its state to probes, metrics and the bus."""

import asyncio
import contextlib
import time
from collections import Counter

from kubebus_engine import ClusterCache, ConnectionFailed, ConnectionOptions, UnknownKind
from kubebus_runtime.api.outcome import State
from kubebus_runtime.bus.bus import BUS_ERRORS
from kubebus_runtime.bus.messages import Registration, Watch
from kubebus_runtime.controller.service import Service, run_service, until_set
from kubebus_runtime.process.cancellation import cancel_until_done
from kubebus_runtime.process.logs import log
from kubebus_runtime.process.settings import load_settings
from kubebus_watcher import metrics
from kubebus_watcher.clock import Clock
from kubebus_watcher.election import Election
from kubebus_watcher.leader import Leader
from kubebus_watcher.restores import STALE_API_SERVER, Restores
from kubebus_watcher.session import Session
from kubebus_watcher.settings import WatcherSettings

_CHECK_SECONDS = 1.0


def run_watcher(connection: ConnectionOptions | None = None) -> None:
    """Runs one replica until SIGTERM or SIGINT."""
    settings = load_settings(WatcherSettings)
    run_service("watcher", settings, lambda service: Watcher(settings, service).run(), connection)


class Watcher:
    def __init__(self, settings: WatcherSettings, service: Service, clock: Clock = time.monotonic) -> None:
        self._clock = clock
        self._settings = settings
        self._service = service
        self._bus = service.bus
        self._probes = service.probes
        self._registration = Registration(service="watcher", replica=service.replica, active=False)
        self._leader: Leader | None = None
        self._failing: dict[str, str] = {}
        self._probes.report("election", "not started yet")
        self._election = Election(
            service.client,
            settings.namespace,
            f"{settings.installation}-watcher",
            service.replica,
            lambda problem: self._probes.report("election", problem),
            lambda: self._restores.notice("the watcher's Lease is older than this watcher wrote it"),
            clock,
        )
        self._restores: Restores = Restores(self._bus, self._election)

    async def run(self) -> None:
        await until_set(self._service.stopping, self._serve())
        await self._election.release()
        await self._bus.deregister(self._registration)

    async def _serve(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_reporting())
            while True:
                await self._election.acquire()
                log.info("leading")
                metrics.LEADER.set(1)
                self._leader = Leader(self._settings, self._service, self._restores, self._clock)
                leading = tasks.create_task(self._leader.run())
                try:
                    await self._election.keep_renewing()
                    log.warning("no longer leading")
                finally:
                    metrics.LEADER.set(0)
                    await cancel_until_done(leading)

    @property
    def _leading(self) -> tuple[ClusterCache, Session] | None:
        return self._leader.current if self._leader else None

    async def _keep_reporting(self) -> None:
        while True:
            watches = self._report_watches(*self._leading) if self._leading else self._report_standby()
            streams = self._leading[1].replication.streams if self._leading else []
            metrics.STREAMS_SHORT.set(sum(stream.shortfall is not None for stream in streams))
            update = {"active": self._leading is not None, "watches": watches, "streams": streams}
            with contextlib.suppress(*BUS_ERRORS):
                await self._bus.register(self._registration.model_copy(update=update))
            with contextlib.suppress(*BUS_ERRORS):  # the queues can be measured even when NATS is too full to register
                if self._leading:
                    await self._report_work(self._leading[1])
            await asyncio.sleep(_CHECK_SECONDS)

    def _report_standby(self) -> list[Watch]:
        self._probes.report("watches", None)
        for gauge in metrics.WORK_GAUGES:
            gauge.clear()
        return []

    def _report_watches(self, cache: ClusterCache, session: Session) -> list[Watch]:
        info = cache.info()
        failing = {str(kind): str(error) for kind, error in info.failed_kinds.items()}
        for name, problem in failing.items() - self._failing.items():
            log.warning("cannot watch a kind", kind=name, error=problem)
        self._failing = failing
        if self._leader and self._leader.is_polling:
            failing = dict.fromkeys(map(str, info.objects), STALE_API_SERVER) | failing
        # A user's object can name any kind, so only a root kind or a lost connection makes the watcher unready.
        blocking = [
            f"{kind}: {error}"
            for kind, error in info.failed_kinds.items()
            if isinstance(error, ConnectionFailed)
            or (session.triggers.roots.get(kind) and not isinstance(error, UnknownKind))
        ]
        crashed = [f"{kind}: its watch has crashed" for kind in cache.crashed]
        self._probes.report("watches", "; ".join(crashed + blocking) or None, fatal=bool(crashed))
        metrics.WATCH_UP.clear()
        metrics.WATCHED_OBJECTS.clear()
        for kind, count in info.objects.items():
            metrics.WATCH_UP.labels(str(kind)).set(str(kind) not in failing)
            metrics.WATCHED_OBJECTS.labels(str(kind)).set(count)
        return [Watch(kind=kind, objects=count, error=failing.get(str(kind))) for kind, count in info.objects.items()]

    async def _report_work(self, session: Session) -> None:
        triggers = session.triggers
        states = Counter((job.worker, job.root.kind, inputs.state) for job, inputs in triggers.index.inputs.items())
        for kind, workers in triggers.roots.items():
            for worker in workers:
                for state in State:
                    metrics.ROOTS.labels(worker, kind.kind, state.value).set(states[worker, kind.kind, state.value])
        metrics.count_groups(triggers.index.inputs)
        metrics.ROOT_INFO.roots = triggers.index.inputs
        replicas = Counter(each.service for each in session.replicas())
        for worker in session.workers():
            metrics.REPLICAS.labels(worker).set(replicas[worker])
            metrics.QUEUE_HELD_BACK.labels(worker).set(session.publisher.held_back(worker))
            info = await self._bus.queue_info(worker)
            metrics.QUEUE_DEPTH.labels(worker).set(info.num_pending or 0)
            metrics.QUEUE_DELAYED.labels(worker).set(info.num_ack_pending or 0)
            metrics.QUEUE_OLDEST.labels(worker).set(await self._bus.oldest_wait(worker, info))
