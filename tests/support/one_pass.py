"""One pass against a real API server, in the test's own process and with no bus."""

from kubebus_engine import Conflict
from kubebus_runtime import Reader, Worker, WorkerSettings
from kubebus_runtime.api.state import PassState
from kubebus_runtime.reconcile.one_pass import Pass
from kubebus_runtime.reconcile.status import StatusWriter
from kubebus_runtime.reconcile.wrappers import Tracked
from kubebus_runtime.reconcile.writer import Writer


async def run_pass(client, root, key, *, fights=None, **settings):
    while True:
        state = PassState()
        cluster = Tracked(client, state)
        reader = Reader(cluster, key, state=state)
        writer, statuses = Writer(reader, cluster, state, fights=fights), StatusWriter(client, "kubebus-test")
        try:
            return await Pass(Worker("test", [root]), root, reader, writer, statuses, WorkerSettings(**settings)).run()
        except Conflict:
            continue
