"""A worker's main loop: pulls a message for each idle slot, and registers the replica with the watcher."""

import asyncio
import contextlib
from dataclasses import replace
from functools import partial

from nats.js.api import ConsumerInfo
from nats.js.errors import KeyNotFoundError

from kubebus_engine import ApiError, ConnectionOptions, EngineError
from kubebus_runtime.api.worker import Worker
from kubebus_runtime.bus.bus import BUS_ERRORS
from kubebus_runtime.bus.connection import describe
from kubebus_runtime.bus.leases import RENEW_SECONDS
from kubebus_runtime.bus.messages import Change, Event, Registration, key_id
from kubebus_runtime.bus.streams import is_saturated
from kubebus_runtime.controller.companion import until_wanted
from kubebus_runtime.controller.handler import Handler
from kubebus_runtime.controller.service import Probes, Service, run_service, until_set
from kubebus_runtime.process.logs import log
from kubebus_runtime.process.settings import WorkerSettings, load_settings
from kubebus_runtime.reconcile.inventory import recorded_roots

_PULL_SECONDS = 5.0
_CHECK_SECONDS = 2.0
_RETRY_SECONDS = 0.5


def run_worker(worker: Worker, connection: ConnectionOptions | None = None) -> None:
    """Runs one replica until SIGTERM or SIGINT."""
    settings = load_settings(WorkerSettings)
    run_service(worker.name, settings, partial(_serve, worker, settings), connection)


async def _serve(worker: Worker, settings: WorkerSettings, service: Service) -> None:
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(Consumer(worker, settings, service).run())
        if worker.companion and await until_set(service.stopping, until_wanted(service.client, worker.companion)):
            companion = worker.companion.build()
            log.info("starting a companion", worker=companion.name)
            # The probes speak for the first worker, whose faults on the bus are the companion's too.
            await Consumer(companion, settings, replace(service, probes=Probes())).run()


class Consumer:
    def __init__(self, worker: Worker, settings: WorkerSettings, service: Service) -> None:
        self._worker = worker
        self._settings = settings
        self._service = service
        self._bus = service.bus
        self._handler = Handler(worker, settings, service)
        self._queue_ready = asyncio.Event()
        self._saturated = False
        self._idle: set[asyncio.Task[object] | None] = set()
        self._registration = Registration(
            service=worker.name,
            replica=service.replica,
            roots=[root.model.KIND.group_kind for root in worker.roots],
            filters=[worker.filter_of(root) for root in worker.roots if root.is_filtered],
            fingerprint=self._handler.fingerprint,
        )
        service.probes.report("consumer", "not started yet")

    async def run(self) -> None:
        # If any of these tasks dies, the process exits, so it cannot look healthy while it does no work.
        async with asyncio.TaskGroup() as tasks:
            maintenance = tasks.create_task(self._maintain_queue())
            count = self._settings.concurrency or self._worker.concurrency
            slots = [tasks.create_task(self._slot()) for _ in range(count)]
            await self._service.stopping.wait()
            maintenance.cancel()
            self._service.probes.report("consumer", "stopping")
            for slot in self._idle.intersection(slots):
                slot.cancel()  # type: ignore[union-attr]
            await asyncio.wait(slots, timeout=self._settings.stop_seconds)
            for slot in slots:
                slot.cancel()
        await self._bus.deregister(self._registration)

    async def _maintain_queue(self) -> None:
        """Creates the streams again if NATS has lost them. Pulls cannot show that: they only time out."""
        store = swept = problem = None
        while True:
            try:
                found = await self._bus.ensure_shared()
                if store not in (None, found):
                    # The leases are gone too. Wait until the passes that held them have failed to renew, and stopped.
                    log.warning("NATS has lost its store; setting it up again")
                    self._queue_ready.clear()
                    await asyncio.sleep(RENEW_SECONDS + 1)
                store = found
                self._warn_if_saturated(await self._bus.streams.ensure_queue(self._worker.name))
                await self._bus.register(self._registration)
                if swept != store and await self._wake_recorded_roots():
                    swept = store
            except BUS_ERRORS as error:
                if describe(error) != problem:
                    log.warning("cannot set up the queue or register", error=describe(error))
                problem = describe(error)
                self._service.probes.report("consumer", problem, restart_helps=not self._bus.js.storage_problem)
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                problem = None
                self._queue_ready.set()
                self._service.probes.report("consumer", None)
                await asyncio.sleep(_CHECK_SECONDS)

    async def _wake_recorded_roots(self) -> bool:
        """Finds the roots that went, or left the filter, while no report told the watcher that they had children.

        Returns False if it should be tried again.
        """
        if not any(root.may_have_records for root in self._worker.roots):
            return True
        name = self._worker.name
        try:
            roots = await recorded_roots(self._service.client, name, self._settings.namespace)
        except EngineError as error:
            log.debug("cannot list the inventory records", error=str(error))
            return isinstance(error, ApiError) and error.status == 403  # a worker with no children needs no such right
        for root in roots:
            try:
                await self._bus.reports.get(key_id(name, root))
            except KeyNotFoundError:
                await self._bus.enqueue(name, Event(root=root, cause=Change(object=root, type="resync")))
        return True

    def _warn_if_saturated(self, consumer: ConsumerInfo) -> None:
        was_saturated, self._saturated = self._saturated, is_saturated(consumer)
        if self._saturated and not was_saturated:
            log.warning(
                "new work waits, because as many roots run or wait for a retry as NATS allows; "
                "raise the account's max_ack_pending",
                max_ack_pending=consumer.config.max_ack_pending,
            )

    async def _slot(self) -> None:
        # Fetch one message at a time: a prefetched one could reach its ack deadline while it waited here.
        name, task = self._worker.name, asyncio.current_task()
        self._idle.add(task)
        subscription = await self._bus.js.pull_subscribe_bind(name, self._bus.queue_stream(name))
        try:
            while not self._service.stopping.is_set():
                self._idle.add(task)
                await self._queue_ready.wait()
                try:
                    (message,) = await subscription.fetch(1, timeout=_PULL_SECONDS)
                    if not self._queue_ready.is_set():
                        continue  # it is from the lost stream, so its ack could remove a message of the new one
                    self._idle.discard(task)
                    await self._handler.handle(message)
                except TimeoutError:
                    continue
                except BUS_ERRORS as error:
                    log.debug("pull failed", error=repr(error))
                    await asyncio.sleep(_RETRY_SECONDS)
        finally:
            with contextlib.suppress(*BUS_ERRORS):
                await subscription.unsubscribe()
