"""The watcher's Prometheus metrics. Only the active replica has series for the gauges about work."""

import collections
from collections.abc import Iterable, Mapping

from prometheus_client import REGISTRY, Counter, Gauge, Metric
from prometheus_client.registry import Collector

from kubebus_watcher.index import Inputs, Job

MAX_GROUPS = 200
OTHER_GROUPS = "(other)"

LEADER = Gauge("kubebus_watcher_leader", "1 in the active watcher, 0 in a standby.")
STREAMS_SHORT = Gauge("kubebus_streams_under_replicated", "Streams with fewer up-to-date copies than are wanted.")
CHANGES = Counter("kubebus_changes", "Changes that the watches have shown.", ["kind", "type"])
WAKES = Counter("kubebus_wakes", "Messages put on a worker's queue, by cause.", ["worker", "cause"])
WATCH_UP = Gauge("kubebus_watch_up", "1 while a kind's watch works, 0 while it is retried.", ["kind"])
WATCHED_OBJECTS = Gauge("kubebus_watched_objects", "Objects in the watcher's cache.", ["kind"])
ROOTS = Gauge("kubebus_roots", "Roots, by how their last pass ended.", ["worker", "kind", "state"])
GROUPED_ROOTS = Gauge(
    "kubebus_grouped_roots", "Roots, by the group that their worker gives them.", ["worker", "kind", "group", "state"]
)
REPLICAS = Gauge("kubebus_worker_replicas", "Replicas that have registered lately.", ["worker"])
QUEUE_DEPTH = Gauge("kubebus_queue_depth", "Messages that wait for a free slot.", ["worker"])
QUEUE_OLDEST = Gauge("kubebus_queue_oldest_seconds", "How long the oldest of them has waited.", ["worker"])
QUEUE_DELAYED = Gauge("kubebus_queue_unacked", "Messages that are running, or waiting for a retry.", ["worker"])
QUEUE_HELD_BACK = Gauge("kubebus_queue_held_back", "Routine passes that wait for a short queue.", ["worker"])


class RootInfo(Collector):
    """The series that workers give their roots. Any replica may reconcile a root, so none of them could export it."""

    def __init__(self) -> None:
        self.roots: Mapping[Job, Inputs] = {}

    def clear(self) -> None:
        self.roots = {}

    def collect(self) -> Iterable[Metric]:
        families: dict[str, Metric] = {}
        for inputs in self.roots.values():
            for name, labels in (inputs.info or {}).items():
                if name.endswith("_info") and all(each.isascii() and each.isidentifier() for each in (name, *labels)):
                    family = families.setdefault(name, Metric(name, "One series for each root.", "gauge"))
                    family.add_sample(name, dict(labels), 1)
        return families.values()


ROOT_INFO = RootInfo()
REGISTRY.register(ROOT_INFO)

WORK_GAUGES: tuple[Gauge | RootInfo, ...] = (
    ROOT_INFO,
    WATCH_UP,
    WATCHED_OBJECTS,
    ROOTS,
    GROUPED_ROOTS,
    REPLICAS,
    QUEUE_DEPTH,
    QUEUE_OLDEST,
    QUEUE_DELAYED,
    QUEUE_HELD_BACK,
)


def count_groups(roots: Mapping[Job, Inputs]) -> None:
    """Users choose the groups' names, so only the largest get series of their own."""
    counts = collections.Counter(
        (job.worker, job.root.kind, inputs.group, inputs.state) for job, inputs in roots.items() if inputs.group
    )
    sizes = collections.Counter[str]()
    for (_, _, group, _), count in counts.items():
        sizes[group] += count
    named = set(sorted(sizes, key=lambda group: (-sizes[group], group))[:MAX_GROUPS])
    GROUPED_ROOTS.clear()
    for (worker, kind, group, state), count in counts.items():
        GROUPED_ROOTS.labels(worker, kind, group if group in named else OTHER_GROUPS, state).inc(count)
