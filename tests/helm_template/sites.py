"""One test's corner: a namespace of that name on the management cluster, and another on the managed one."""

import base64
import gzip
import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from kubebus.blocking import BlockingClient
from kubebus.demo.chart_server import ChartServer
from kubebus.demo.fleet import CLUSTER
from kubebus.stack.programs import program
from kubebus_engine import Kind, dig, dump_yaml, kind_of
from kubebus_helm_template.models import SECRET, ClusterProfile, ClusterReport, ClusterSummary
from tests.support.fleet import register_cluster
from tests.support.waiting import eventually, finished_lines, live

CONFIG_MAP = Kind("v1", "ConfigMap")
POD = Kind("v1", "Pod")
VALUES_SECRET = "addons.projectsveltos.io/cluster-profile"
PER_CLUSTER = "{{ .Cluster.metadata.name }}"
# The API server refuses this ConfigMap while the value `broken` is set, so the revision fails.
FRAGILE = {
    "templates/fragile.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }}-fragile},"
    " data: { {{ if .Values.broken }}'not a key {{ .Values.broken }}'{{ else }}key{{ end }}: a } }"
}
GENERATING = {
    "templates/login.yaml": """apiVersion: v1
kind: Secret
metadata: {name: login}
data: {password: {{ randAlphaNum 16 | b64enc }}, version: {{ b64enc .Chart.Version }}}"""
}
# Nothing runs Pods here, so helm waits for this hook until its timeout.
STALLING = {
    "templates/hook.yaml": """{{ if .Values.stall }}
apiVersion: v1
kind: Pod
metadata: {name: {{ .Release.Name }}, annotations: {helm.sh/hook: "{{ .Values.stall }}"}}
spec: {restartPolicy: Never, containers: [{name: wait, image: none}]}
{{ end }}"""
}


@dataclass
class Site:
    cluster: BlockingClient
    managed: BlockingClient
    kubeconfig: Path
    namespace: str
    charts: ChartServer
    helm_log: Path
    profiles: list = field(default_factory=list)

    def close(self):
        self.cluster.delete(Kind("v1", "Namespace"), self.namespace)
        for each in self.cluster.list(CLUSTER, self.namespace):  # first, which spares the uninstalls
            self.cluster.delete(CLUSTER, each["metadata"]["name"], self.namespace)
        for profile in self.profiles:
            self.delete(profile)
        eventually(lambda: not any(live(self.cluster, profile) for profile in self.profiles))

    def add_cluster(self, name="one", kubeconfig=None, **labels):
        labels = {"site": self.namespace} | labels
        return register_cluster(self.cluster, name, self.namespace, kubeconfig or self.kubeconfig, labels)

    def label(self, name="one", **labels):
        self.cluster.patch(CLUSTER, name, self.namespace, {"metadata": {"labels": labels}})

    def chart(self, release="app", version="1.0.0", name="signpost", **fields):
        return {
            "repositoryURL": self.charts.url,
            "repositoryName": "tests",
            "chartName": f"tests/{name}",
            "chartVersion": version,
            "releaseName": release,
            "releaseNamespace": self.namespace,
        } | fields

    def name(self, short):
        return f"{self.namespace}-{short}"

    def profile(self, *charts, name="a", kind="ClusterProfile", match=None, **spec):
        metadata = {"name": self.name(name)} | ({"namespace": self.namespace} if kind == "Profile" else {})
        selector = {"matchLabels": {"site": self.namespace} | (match or {})}
        spec = {"clusterSelector": selector, "helmCharts": list(charts)} | spec
        manifest = {"apiVersion": ClusterProfile.KIND.api_version, "kind": kind, "metadata": metadata, "spec": spec}
        self.profiles.append(self.cluster.apply(manifest)[0])
        assert "deletionTimestamp" not in self.profiles[-1]["metadata"], "wait until the earlier profile is gone"
        return self.profiles[-1]

    def store(self, kind, name, data, *, template=False, **fields):
        metadata = {"name": name, "namespace": self.namespace}
        metadata |= {"annotations": {"projectsveltos.io/template": "ok"}} if template else {}
        content = {"stringData" if kind == "Secret" else "data": data}
        return self.cluster.apply({"apiVersion": "v1", "kind": kind, "metadata": metadata} | content | fields)[0]

    def policy(self, name, *objects, template=False, **fields):
        """Stores the objects in a ConfigMap, and returns an entry of `policyRefs` that names it."""
        self.store("ConfigMap", name, {"objects.yaml": "---\n".join(map(dump_yaml, objects))}, template=template)
        return {"kind": "ConfigMap", "name": name} | fields

    def note(self, name, **data):
        """A ConfigMap for the managed cluster."""
        metadata = {"name": name, "namespace": self.namespace}
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data or {"a": "b"}}

    def holds(self, name, **data):
        """Waits until the managed cluster's ConfigMap has this data, and returns it."""

        def check():
            made = self.made(name)
            assert made and made["data"].items() >= data.items(), self._statuses()
            return made

        return eventually(check, 25)

    def patch(self, manifest, patch):
        metadata = manifest["metadata"]
        return self.cluster.patch(kind_of(manifest), metadata["name"], metadata.get("namespace", ""), patch)

    def delete(self, manifest):
        self.cluster.delete(kind_of(manifest), manifest["metadata"]["name"], manifest["metadata"].get("namespace", ""))

    def summary(self, name="a", on="one", prefix="", cluster_type="capi"):
        return self.cluster.get(ClusterSummary.KIND, f"{prefix}{self.name(name)}-{cluster_type}-{on}", self.namespace)

    def shows(self, status="Provisioned", saying="", feature_id=None, **which):
        """Waits for this status on the summary's present spec, and returns the summary."""

        def check():
            summary = self.summary(**which)
            features = dig(summary, "status", "featureSummaries", default=[])
            feature = next((each for each in features if feature_id in (None, each["featureID"])), {})
            assert feature.get("status") == status and saying in feature.get("failureMessage", ""), feature
            generation = summary["metadata"]["generation"]
            assert summary["status"].get("observedGeneration", generation) == generation
            return summary

        return eventually(check, 25)

    def reports(self, *expected, name="a"):
        def check():
            report = self.cluster.get(ClusterReport.KIND, f"{self.name(name)}--capi--one", self.namespace)
            lines = dig(report, "status", "releaseReports", default=[])
            assert [(line["chartName"], line["action"]) for line in lines] == list(expected)
            return lines

        return eventually(check, 25)

    def revisions(self, release="app"):
        """Each stored revision's status, by number."""
        found = self.managed.list(SECRET, self.namespace, f"owner=helm,name={release}")
        return {int(each["metadata"]["labels"]["version"]): each["metadata"]["labels"]["status"] for each in found}

    def made(self, release="app"):
        return self.managed.get(CONFIG_MAP, release, self.namespace)

    def runs(self, version="1.0.0", release="app", values=None):
        """Waits until the chart's ConfigMap shows this, and helm has finished. Returns the ConfigMap."""

        def check():
            made, revisions = self.made(release), self.revisions(release)
            assert dig(made, "data", "version") == version, self._statuses()
            assert values is None or json.loads(made["data"]["values"]) == {"cluster": "unknown"} | values
            assert revisions and revisions[max(revisions)] == "deployed", self._statuses()
            return made

        return eventually(check, 25)

    def gone(self, release="app"):
        eventually(lambda: not self.made(release) and not self.revisions(release), 25)

    def events(self, reason):
        """The messages of the summaries' Events with this reason."""
        found = self.cluster.list(Kind("v1", "Event"), self.namespace)
        return [each["message"] for each in found if each["reason"] == reason]

    def commands(self, verb=""):
        lines = finished_lines(self.helm_log)
        return [
            line
            for line in lines
            if line.startswith(verb) and f"--namespace={self.namespace}" in line and not _only_renders(line)
        ]

    def helm(self, *arguments):
        """helm by hand."""
        home = self.helm_log.parent / "by-hand"
        command = [program("helm"), *arguments, f"--kubeconfig={self.kubeconfig}", f"--namespace={self.namespace}"]
        return subprocess.run(command, env={"HOME": str(home)}, check=True, capture_output=True, text=True).stdout

    def finish_hook(self, name, phase="Succeeded", other_than=None):
        """Plays the kubelet."""
        pod = eventually(
            lambda: (
                (pod := self.managed.get(POD, name, self.namespace)) and pod["metadata"]["uid"] != other_than and pod
            )
        )
        self.managed.patch(POD, name, self.namespace, {"status": {"phase": phase}}, "status")
        return pod["metadata"]["uid"]

    def leave_as(self, status, release):
        """Makes the latest revision look as a killed helm leaves it."""
        name = f"sh.helm.release.v1.{release}.v{max(self.revisions(release))}"
        stored = self.managed.get(SECRET, name, self.namespace)["data"]["release"]
        record = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(stored))))
        record["info"]["status"] = status
        data = {"release": base64.b64encode(base64.b64encode(gzip.compress(json.dumps(record).encode()))).decode()}
        self.managed.patch(SECRET, name, self.namespace, {"metadata": {"labels": {"status": status}}, "data": data})

    def _statuses(self):
        return str([each.get("status") for each in self.cluster.list(ClusterSummary.KIND, self.namespace)])


def _only_renders(command):
    return command.startswith("template") or "--dry-run" in command


def entries(summary):
    return {each["releaseName"]: each for each in dig(summary, "status", "helmReleaseSummaries", default=[])}


def owners(summary):
    return {name: each["status"] for name, each in entries(summary).items()}
