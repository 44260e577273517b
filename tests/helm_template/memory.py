"""A Site with no server: the worker's real passes run in the test kit, and come to rest before each read.

No chart is downloaded, so a release is only its record. Each Cluster has a managed cluster of its own, and
`managed` is that of the one named `one`.
"""

from types import SimpleNamespace

from kubebus.demo.fleet import CLUSTER
from kubebus_engine import Selector, dig, key_of, kind_of
from kubebus_helm_template import build_worker
from kubebus_helm_template.helm.releases import _release_in
from kubebus_helm_template.models import SECRET
from kubebus_runtime import Effect
from kubebus_runtime.testing import Harness
from tests.helm_template.sites import Site


class MemoryClient:
    """As much of BlockingClient as a Site uses."""

    def __init__(self, site, name):
        self._site, self._name = site, name

    def get(self, kind, name, namespace=""):
        return self._objects().get(kind.key(name, namespace))

    def list(self, kind, namespace="", selector=""):
        return [
            each
            for key, each in sorted(self._objects().items())
            if key.group_kind == kind.group_kind
            and namespace in ("", key.namespace)
            and Selector.parse(selector).matches(dig(each, "metadata", "labels", default={}))
        ]

    def apply(self, *manifests):
        self._harness().apply(*manifests, cluster=self._name)
        return [self._now(kind_of(each), key_of(each).name, key_of(each).namespace) for each in manifests]

    def patch(self, kind, name, namespace, patch, subresource=""):
        self._harness().patch(kind, name, patch, namespace, cluster=self._name)
        return self._now(kind, name, namespace)

    def delete(self, kind, name, namespace=""):
        self._harness().delete(kind, name, namespace, cluster=self._name)

    def _harness(self):
        self._site.last_run = None
        return self._site.harness

    def _now(self, kind, name, namespace):
        return self._site.harness.scheduler.cluster(self._name).find(kind.key(name, namespace))

    def _objects(self):
        run = self._site.settle()
        return run.clusters.get(self._name, {}) if self._name else run.objects


class MemorySite(Site):
    def __init__(self, charts=None):
        """With `charts`, a server of them, real helm renders each release's objects."""
        self.harness, self.last_run, self.runs_so_far = Harness(build_worker(), workloads=bool(charts)), None, []
        charts = charts or SimpleNamespace(url="https://charts.example.com")
        super().__init__(MemoryClient(self, ""), MemoryClient(self, "site/one"), None, "site", charts, None)

    def settle(self):
        if self.last_run is None:
            self.last_run = self.harness.run()
            self.runs_so_far.append(self.last_run)
        return self.last_run

    def add_cluster(self, name="one", **labels):
        metadata = {"name": name, "namespace": self.namespace, "labels": {"site": self.namespace} | labels}
        cluster = {"apiVersion": CLUSTER.api_version, "kind": CLUSTER.kind, "metadata": metadata, "spec": {}}
        status = {"controlPlaneReady": False, "initialization": {"controlPlaneInitialized": True}}
        return self.cluster.apply(cluster | {"status": status})[0]

    def release(self, name="app", on="one"):
        found = MemoryClient(self, f"site/{on}").list(SECRET, self.namespace, f"owner=helm,name={name}")
        return _release_in(found[-1], {"deployed"}) if found else None

    def helm_runs(self):
        """Such as `Install app on one`."""
        self.settle()
        described = (each.description for run in self.runs_so_far for each in run.writes if isinstance(each, Effect))
        return [each.replace(": the release site/", " ").replace("Cluster site/", "") for each in described]

    def events(self, reason):
        self.settle()
        return [each["message"] for run in self.runs_so_far for each in run.events if each["reason"] == reason]
