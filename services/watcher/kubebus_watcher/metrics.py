"""The watcher's Prometheus metrics. Only the active replica has series for the gauges about work."""

from prometheus_client import Counter, Gauge

LEADER = Gauge("kubebus_watcher_leader", "1 in the active watcher, 0 in a standby.")
STREAMS_SHORT = Gauge("kubebus_streams_under_replicated", "Streams with fewer up-to-date copies than are wanted.")
CHANGES = Counter("kubebus_changes", "Changes that the watches have shown.", ["kind", "type"])
WAKES = Counter("kubebus_wakes", "Messages put on a worker's queue, by cause.", ["worker", "cause"])
WATCH_UP = Gauge("kubebus_watch_up", "1 while a kind's watch works, 0 while it is retried.", ["kind"])
WATCHED_OBJECTS = Gauge("kubebus_watched_objects", "Objects in the watcher's cache.", ["kind"])
ROOTS = Gauge("kubebus_roots", "Roots, by how their last pass ended.", ["worker", "kind", "state"])
REPLICAS = Gauge("kubebus_worker_replicas", "Replicas that have registered lately.", ["worker"])
QUEUE_DEPTH = Gauge("kubebus_queue_depth", "Messages that wait for a free slot.", ["worker"])
QUEUE_OLDEST = Gauge("kubebus_queue_oldest_seconds", "How long the oldest of them has waited.", ["worker"])
QUEUE_DELAYED = Gauge("kubebus_queue_unacked", "Messages that are running, or waiting for a retry.", ["worker"])
QUEUE_HELD_BACK = Gauge("kubebus_queue_held_back", "Routine passes that wait for a short queue.", ["worker"])

WORK_GAUGES = (
    WATCH_UP,
    WATCHED_OBJECTS,
    ROOTS,
    REPLICAS,
    QUEUE_DEPTH,
    QUEUE_OLDEST,
    QUEUE_DELAYED,
    QUEUE_HELD_BACK,
)
