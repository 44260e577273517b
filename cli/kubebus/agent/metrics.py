"""Argo CD's application-controller metrics, under its names and labels, so that its dashboards work."""

import contextlib
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextvars import ContextVar

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from kubebus_engine import App, Engine, HealthStatus, Manifest, SyncOptions, SyncStatus, kind_of
from kubebus_engine.client.transport import RequestRecord

_BUCKETS = (0.25, 0.5, 1, 2, 4, 8, 16)
_in_round = ContextVar("in_round", default=False)  # the cache's own requests belong to no app


class Exporter(Collector):
    """The agent sets the three statuses. Gauges are made at each scrape, so old label values vanish."""

    def __init__(
        self, engine: Engine, app: App, options: SyncOptions, repository: str, cluster_labels: Mapping[str, str]
    ) -> None:
        self.sync_status: str = SyncStatus.UNKNOWN
        self.health_status: str = HealthStatus.UNKNOWN
        self.operation = "sync"
        self.registry = CollectorRegistry()
        self._cache, self._server, self._created = engine.cache, engine.client.server, int(time.time())
        self._legacy = os.environ.get("ARGOCD_LEGACY_CONTROLLER_METRICS") == "true"
        self._app = {
            "namespace": app.namespace,
            "name": app.name,
            "project": app.project.name if app.project else "default",
        }
        self._policy = {"repo": repository, "dest_server": self._server, "dest_namespace": app.namespace}
        self._policy |= dict.fromkeys(("autosync_enabled", "sync_automated", "sync_selfheal"), "true")
        self._policy["sync_prune"] = _boolean(options.prune)
        self._cluster_name = app.destination.name if app.destination else ""
        self._cluster_labels = {"label_" + re.sub("[^a-zA-Z0-9_]", "_", k): v for k, v in cluster_labels.items()}
        self._define_counters()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        engine.client.on_request(self._count_request)
        engine.cache.on_event(self._count_event)

    def _define_counters(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        registry = self.registry
        request = ("server", "response_code", "verb", "resource_kind", "resource_namespace", "dry_run")
        self._syncs = Counter(
            "argocd_app_sync", "Completed syncs.", (*self._app, "dest_server", "phase", "dry_run"), registry=registry
        )
        self._requests = Counter("argocd_app_k8s_request", "API requests.", (*self._app, *request), registry=registry)
        self._events = Counter("argocd_cluster_events", "Watch events.", ("server", "group", "kind"), registry=registry)
        self._rounds = Histogram(
            "argocd_app_reconcile",
            "Seconds per round.",
            ("namespace", "dest_server"),
            buckets=_BUCKETS,
            registry=registry,
        )

    @contextlib.contextmanager
    def round(self) -> Iterator[None]:
        token = _in_round.set(True)
        try:
            with self._rounds.labels(self._app["namespace"], self._server).time():
                yield
        finally:
            _in_round.reset(token)

    def count_sync(self, phase: str) -> None:
        self._syncs.labels(*self._app.values(), self._server, phase, "false").inc()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        status = {"sync_status": self.sync_status, "health_status": self.health_status, "operation": self.operation}
        yield _gauge("argocd_app_info", "The app, always 1.", (self._app | self._policy | status, 1))
        yield from self._cluster_gauges()
        if self._legacy:
            yield _gauge("argocd_app_created_time", "When the agent started, in Unix time.", (self._app, self._created))
            for label, values in (("sync_status", list(SyncStatus)), ("health_status", list(HealthStatus))):
                series = ((self._app | {label: value}, int(value == status[label])) for value in values)
                yield _gauge(f"argocd_app_{label}", "1 for the present status.", *series)

    def _cluster_gauges(self) -> Iterator[GaugeMetricFamily]:
        info, server = self._cache.info(), {"server": self._server}
        version, name = {"k8s_version": info.version}, {"name": self._cluster_name}
        age = -1 if info.synced_at is None else time.time() - info.synced_at
        connected = info.synced_at is not None and info.error is None
        yield _gauge("argocd_cluster_info", "The cluster, always 1.", (server | version | name, 1))
        yield _gauge("argocd_cluster_api_resource_objects", "Cached objects.", (server, sum(info.objects.values())))
        yield _gauge("argocd_cluster_api_resources", "Watched kinds.", (server, len(info.objects)))
        yield _gauge("argocd_cluster_cache_age_seconds", "Time since the cache was loaded, or -1.", (server, age))
        yield _gauge(
            "argocd_cluster_connection_status", "1 if the last load worked.", (server | version, int(connected))
        )
        if self._cluster_labels:
            yield _gauge("argocd_cluster_labels", "The cluster's labels.", (server | name | self._cluster_labels, 1))

    def _count_request(self, request: RequestRecord) -> None:
        app = (value if _in_round.get() else "" for value in self._app.values())
        what = request.verb.capitalize(), request.resource, request.namespace, _boolean(request.dry_run)
        self._requests.labels(*app, self._server, request.status, *what).inc()

    async def _count_event(self, _: str, manifest: Manifest) -> None:
        self._events.labels(self._server, *kind_of(manifest).group_kind).inc()


def _gauge(name: str, meaning: str, *series: tuple[Mapping[str, str], float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(name, meaning, labels=list(series[0][0]))
    for labels, value in series:
        family.add_metric([str(text) for text in labels.values()], value)
    return family


def _boolean(value: bool) -> str:
    return str(value).lower()
