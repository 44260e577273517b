"""Real watchers on a fake cluster and bus. The test plays the worker."""

import asyncio
import functools
import inspect

from kubebus_engine import Kind
from kubebus_runtime.bus.messages import Change, ListRead, Registration, Report, key_id
from kubebus_runtime.controller.service import Probes, Service
from kubebus_runtime.process.cancellation import cancel_until_done
from kubebus_watcher.settings import WatcherSettings
from kubebus_watcher.watcher import Watcher
from tests.watcher.fakes import FakeBus, FakeCluster, SkippingLoop, now

ROOT, INPUT = Kind("v1", "Root"), Kind("v1", "Input")


class Scene:
    def __init__(self):
        self.cluster, self.bus = FakeCluster(), FakeBus()
        self.watchers = {}

    def start(self, name="first", **settings):
        service = Service(name, self.cluster, self.bus, Probes(), asyncio.Event())
        self.watchers[name] = service, asyncio.create_task(Watcher(WatcherSettings(**settings), service, now).run())
        return service

    async def kill(self, name="first"):
        _, task = self.watchers.pop(name)
        assert not task.done() or task.result() is None
        await cancel_until_done(task)
        self.bus.registered.pop(name, None)

    def active(self):
        return [name for name, registration in self.bus.registered.items() if registration.active]

    def edit(self, kind, name, **labels):
        metadata = {"name": name, "namespace": "n", "labels": labels}
        return self.cluster.put({"apiVersion": "v1", "kind": kind.kind, "metadata": metadata})

    async def register(self, fingerprint="code", filters=()):
        roots = [ROOT.group_kind]
        registration = Registration(service="w", replica="r", roots=roots, filters=filters, fingerprint=fingerprint)
        await self.bus.replicas.put("w.r", registration.model_dump_json().encode())

    async def lease(self, name, pass_id):
        await self.bus.leases.put(key_id("w", ROOT.key(name, "n")), pass_id and pass_id.encode())

    def report_of(self, name, pass_id="earlier", state="ready", members=None):
        """What a pass reports that reads, right now, the root and the input of the same name."""
        root, own_input = ROOT.key(name, "n"), INPUT.key(name, "n")
        listed = [] if members is None else [[("n", member) for member in members]]
        return Report(
            worker="w",
            root=root,
            pass_id=pass_id,
            fingerprint="code",
            state=state,
            cause=Change(object=root, type="added"),
            reason="",
            message="",
            objects=[(key, self.cluster.version(key)) for key in (root, own_input)],
            lists=[ListRead(kind=INPUT.group_kind, namespace="n", selector="team=a", members=each) for each in listed],
            missing_kinds=[],
            children=[],
        )

    async def store(self, report):
        await self.bus.reports.put(key_id("w", report.root), report.model_dump_json().encode())

    async def settle(self, names="ab", **settings):
        """Roots that have had their pass, and a watcher that finds nothing to do."""
        for name in names:
            self.edit(ROOT, name)
            self.edit(INPUT, name)
            await self.store(self.report_of(name))
        await self.register()
        service = self.start(**settings)
        assert await self.woken(within=3) == []
        return service

    async def woken(self, within):
        """Lets this many seconds pass. Gives `root cause` for each event since the last call."""
        await asyncio.sleep(within)
        events, self.bus.events, self.bus.queued = self.bus.events, [], 0
        return sorted(f"{event.root.name} {event.cause.type}" for event in events)


def in_a_scene(test):
    """Runs an async test, whose first argument is a Scene, on the loop that skips waits."""

    async def run(**arguments):
        scene = Scene()
        try:
            await test(scene, **arguments)
        finally:
            for name in list(scene.watchers):
                await scene.kill(name)

    @functools.wraps(test)
    def wrapper(**arguments):
        with asyncio.Runner(loop_factory=SkippingLoop) as runner:
            runner.run(run(**arguments))

    del wrapper.__wrapped__
    wrapper.__signature__ = inspect.Signature(list(inspect.signature(test).parameters.values())[1:])
    return wrapper
