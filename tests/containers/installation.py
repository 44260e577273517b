"""kubebus on the test node, as `make deploy` puts it there."""

import functools
import json
from types import SimpleNamespace

import pytest

from kubebus.demo import helm_template, walk
from kubebus.demo.chart_server import ChartServer
from kubebus.demo.tour import Tour, example
from kubebus_engine import Kind, dig, key_of
from kubebus_helm_template.models import ClusterSummary
from tests.containers import images
from tests.containers.node import ADDRESS, FOLDER, KUBECONFIG, POD, is_ready, wait
from tests.deploy.shipped import OWN_NAMESPACE, kubectl, of_kind, run
from tests.support.fleet import register_cluster
from tests.support.services import fetch

DEPLOYMENT, STATEFUL_SET = Kind("apps/v1", "Deployment"), Kind("apps/v1", "StatefulSet")
NAMESPACE = Kind("v1", "Namespace")


class Installation:
    def __init__(self, cluster):
        self.cluster = cluster
        self._deployed = None

    def deploy(self, overlay="k8s", image=images.CURRENT):
        """Returns once only the new Pods are left, and all are ready."""
        if self._deployed != (overlay, image):
            self._deployed = None
            env = {"KUBECONFIG": str(KUBECONFIG), "KUBECACHEDIR": str(FOLDER / "cache")}
            run("make", "deploy", f"IMAGE={image}", f"OVERLAY={overlay}", env=env)
            self._deployed = overlay, image
        self.wait_for_rollout()

    def delete(self, overlay):
        self._deployed = None
        kubectl(KUBECONFIG, "delete", "--kustomize", overlay)
        wait(lambda: not self.cluster.list(POD, OWN_NAMESPACE))

    def wait_for_rollout(self):
        def rolled_out():
            workloads = [each for kind in (DEPLOYMENT, STATEFUL_SET) for each in self.cluster.list(kind, OWN_NAMESPACE)]
            for each in workloads:
                assert dig(each, "status", "observedGeneration") == each["metadata"]["generation"], key_of(each)
                assert dig(each, "status", "updatedReplicas") == each["spec"]["replicas"], key_of(each)
            pods = self.cluster.list(POD, OWN_NAMESPACE)
            assert [key_of(pod).name for pod in pods if not is_ready(pod)] == []
            return len(pods) == sum(each["spec"]["replicas"] for each in workloads)

        wait(rolled_out)

    def pods(self, service=None):
        """The services' Pods, in the form that `metric` takes."""
        selector = f"app.kubernetes.io/component={service}" if service else "app.kubernetes.io/name=kubebus"
        return [
            SimpleNamespace(
                name=(name := key_of(pod).name),
                manifest=pod,
                metrics_url=f"http://{dig(pod, 'status', 'podIP')}:8080/metrics",
                log_tail=lambda name=name: self.kubectl("logs", name, "--tail=15"),
            )
            for pod in self.cluster.list(POD, OWN_NAMESPACE, selector)
        ]

    def kubectl(self, *arguments):
        return kubectl(KUBECONFIG, f"--namespace={OWN_NAMESPACE}", *arguments).stdout

    def refusals(self):
        pages = {pod.name: fetch(pod.metrics_url) for pod in self.pods()}
        return [(name, line) for name, page in pages.items() for line in page.splitlines() if 'code="403"' in line]

    def restarted(self):
        """A crash, a failed liveness probe and the memory limit all end in a restart."""
        pods = self.cluster.list(POD, OWN_NAMESPACE)
        return [each for pod in pods for each in pod["status"]["containerStatuses"] if each["restartCount"]]

    def stream_replicas(self):
        """For each stream, how many servers hold an up-to-date copy, as its leader says."""
        found = {}
        for pod in self.cluster.list(POD, OWN_NAMESPACE, "app.kubernetes.io/name=kubebus-nats"):
            report = json.loads(fetch(f"http://{pod['status']['podIP']}:8222/jsz?accounts=true&streams=true"))
            for stream in (each for account in report["account_details"] for each in account.get("stream_detail", ())):
                found.setdefault(stream["name"], 0)
                if dig(stream, "cluster", "leader") == key_of(pod).name:
                    found[stream["name"]] = 1 + sum(each["current"] for each in stream["cluster"].get("replicas", ()))
        return found

    def run_demo(self, *workers):
        """The node's own cluster is the managed one too."""
        tour = Tour(SimpleNamespace(managed_kubeconfigs=[KUBECONFIG], processes=self.pods), self.cluster)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(helm_template, "ChartServer", functools.partial(ChartServer, host=ADDRESS))
            for worker in workers:
                walk(worker, tour)

    def profile(self, name, charts, **chart):
        """A Profile in the namespace shop, not yet applied, which puts the chart `name` on the node's own cluster."""
        self.cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}})
        register_cluster(self.cluster, "node", "shop", KUBECONFIG, {"has": "kubelet"})
        (manifest,) = of_kind(example("profile.yaml"), "ClusterProfile")
        source = {"repositoryURL": charts.url, "repositoryName": name, "chartName": f"{name}/{name}"}
        release = {"chartVersion": "1.0.0", "releaseName": name, "releaseNamespace": name}
        spec = {"clusterSelector": {"matchLabels": {"has": "kubelet"}}, "helmCharts": [source | release | chart]}
        return manifest | {"kind": "Profile", "metadata": {"name": name, "namespace": "shop"}, "spec": spec}

    def summary(self, profile):
        return self.cluster.get(ClusterSummary.KIND, f"p--{key_of(profile).name}-capi-node", "shop")

    def helm_status(self, profile):
        return (dig(self.summary(profile), "status", "featureSummaries") or [{}])[0]


def helm_history(name):
    command = ["helm", "history", name, f"--namespace={name}", f"--kubeconfig={KUBECONFIG}", "--output=json"]
    return json.loads(run(*command, env={"KUBECACHEDIR": str(FOLDER / "cache")}).stdout)
