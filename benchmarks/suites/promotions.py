"""From a new tag to synced workloads: against a script that does it by hand, and in a large pipeline."""

import contextlib
import itertools
import os
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.harness import Bench
from benchmarks.measure import at_once
from kubebus_applicationset.models import Stage
from kubebus_applicationset.promotions.syncing import parameters_of
from kubebus_engine import Conflict, dig
from kubebus_engine.core.argo_cd import APPLICATION
from tests.applicationset.pipelines import deploy
from tests.applicationset.shipping import Shipping
from tests.support.git import ssh_folder
from tests.support.services import metric, running, wait_until_quiet
from tests.support.waiting import eventually

_HOME = "argocd"
_POLL_SECONDS = 0.005
_TAGS = (f"v{number}" for number in itertools.count())


def run(bench: Bench) -> dict[str, float]:
    env = {"KUBEBUS_APPLICATION_SOURCE_NAMESPACES": "*", "KUBEBUS_APPLICATION_POLL_SECONDS": "3600"}
    env["PATH"] = os.pathsep.join([str(bench.stack.bin), ssh_folder(), os.environ["PATH"]])
    with contextlib.ExitStack() as started:
        workers = started.enter_context(running(bench.stack, "applicationset"))
        others = started.enter_context(running(bench.stack, "application", env))

        def pipeline(namespace: str, trigger: str, stages: int, applications: int) -> Shipping:
            folder = Path(started.enter_context(tempfile.TemporaryDirectory()))
            ship = started.enter_context(Shipping(bench.stack, bench.cluster, namespace, _HOME).git_server(folder))
            _create(ship, trigger, stages, ["api", *(f"app{number}" for number in range(1, applications))])
            wait_until_quiet(workers + others)
            return ship

        def seconds(ship: Shipping, by_hand: bool) -> float:
            times = []
            for _ in range(bench.size(10)):
                times.append(_ship(ship, by_hand=by_hand))
                wait_until_quiet(workers + others)
            return statistics.median(times)

        def requests(ship: Shipping) -> float:
            """Of the worker that promotes, and of the watcher. The sync costs what any sync costs."""
            counts = []
            for _ in range(bench.size(5)):
                before = metric(workers + bench.stack.processes("watcher"), "kubebus_api_requests_total")
                _ship(ship, by_hand=False)
                wait_until_quiet(workers + others)
                counts.append(metric(workers + bench.stack.processes("watcher"), "kubebus_api_requests_total") - before)
            return statistics.median(counts)

        small, scripted = pipeline("small", "Auto", 2, 2), pipeline("scripted", "Manual", 2, 2)
        times = bench.take_turns(
            {"ours": lambda _: seconds(small, False), "by hand": lambda _: seconds(scripted, True)}
        )
        few = requests(small)
        many = requests(pipeline("large", "Auto", bench.size(20), max(6, bench.size(100))))
    return {
        "promotion_seconds": times["ours"],
        "promotion_by_hand_seconds": times["by hand"],
        "promotion_vs_by_hand": times["ours"] / times["by hand"],
        "promotion_requests_small": few,
        "promotion_requests_large": many,
        "promotion_requests_large_vs_small": many / few,
    }


def _create(ship: Shipping, trigger: str, stages: int, names: list[str]) -> None:
    """Every application is promoted, and only the first Stage has the trigger, so one tag is one Promotion."""
    cluster = ship.cluster
    specs = [(f"s{number}", {}) if number else ("dev", {"triggerType": trigger}) for number in range(stages)]
    namespaces = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in (_HOME, ship.namespace)
    ]
    cluster.apply(*namespaces, ship.project(), ship.login())
    cluster.run(at_once(cluster.client.create, ship.pipeline(*specs, applications=names, promoted=names)))

    def is_settled() -> bool:
        ready = [each for each in cluster.list(Stage.KIND, ship.namespace) if dig(each, "status", "available")]
        generated = [each for each in cluster.list(APPLICATION, ship.namespace) if "status" in each]
        return (len(ready), len(generated)) == (stages, stages * len(names))

    eventually(is_settled, 900, every=1)


def _ship(ship: Shipping, *, by_hand: bool) -> float:
    """Seconds until the Application says that it is synced to a new tag. Both sides are polled alike."""
    cluster, tag = ship.cluster, next(_TAGS)

    def await_tag(*path: str) -> None:
        deadline = time.monotonic() + 120
        while True:
            application = cluster.get(APPLICATION, "demo-dev-api", ship.namespace)
            is_synced = path == ("spec",) or dig(application, "status", "sync", "status") == "Synced"
            if is_synced and parameters_of(dig(application, *path)).get("image.tag") == tag:
                return
            if time.monotonic() > deadline:
                raise RuntimeError(f"{tag} did not arrive: {dig(application, 'status')}")
            time.sleep(_POLL_SECONDS)

    def write_tag() -> object:
        with contextlib.suppress(Conflict):
            return deploy(cluster, ship.namespace, "dev/api", imageTag=tag)
        return None

    ship.repository.git("tag", tag)
    started = time.monotonic()
    if by_hand:
        eventually(write_tag)
        await_tag("spec")
        cluster.patch(APPLICATION, "demo-dev-api", ship.namespace, {"operation": {"sync": {"prune": True}}})
    else:
        ship.build("api", tag, in_git=False)
    await_tag("status", "sync", "comparedTo")
    took = time.monotonic() - started
    if ship.running("dev") != tag:
        raise RuntimeError(f"the workload does not have {tag}")
    return took
