"""Releases that helm alone would leave in another state than the profile asks for."""

import json

from kubebus.blocking import BlockingClient
from kubebus_engine import Kind, dig, dump_yaml
from kubebus_helm_template.models import SECRET
from kubebus_runtime.api.crds import CRD, stand_in_crd
from tests.helm_template.sites import CONFIG_MAP, FRAGILE, GENERATING, STALLING, VALUES_SECRET, entries
from tests.support.services import ask_for_pass, metric, wait_until_quiet
from tests.support.waiting import eventually

DEPLOYMENT, SERVICE, JOB = Kind("apps/v1", "Deployment"), Kind("v1", "Service"), Kind("batch/v1", "Job")
CLUSTER_ROLE = Kind("rbac.authorization.k8s.io/v1", "ClusterRole")
CLAIM, ACCOUNT = Kind("v1", "PersistentVolumeClaim"), Kind("v1", "ServiceAccount")
DRIFT = "ContinuousWithDriftDetection"
WEB = {
    "templates/web.yaml": """
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {twice: first, twice: last}
spec:
  replicas: 5
  {{- if .Values.recreate }}
  strategy: {type: Recreate}
  {{- end }}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          image: web
          ports: [{name: http, containerPort: 80}]
          env: [{name: MODE, value: first}, {name: MODE, value: last}]
---
apiVersion: v1
kind: Service
metadata: {name: {{ .Values.service | default "web" }}}
spec: {type: NodePort, ports: [{name: http, port: 80, nodePort: 30987}]}
"""
}
# What is left to controllers, and a Job that Kubernetes deletes.
BLANKS = {
    "templates/blanks.yaml": """
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ .Release.Namespace }}}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {part-of: nothing}}]}
rules: []
---
apiVersion: v1
kind: ConfigMap
metadata: {name: blanks}
data: {token: "", replicas: "1", policy: ignore}
---
apiVersion: batch/v1
kind: Job
metadata: {name: once}
spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}
"""
}
AWKWARD = STALLING | {
    "templates/shared.yaml": """
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ .Values.role }}, labels: {for: {{ .Release.Namespace }}}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: runner}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: runner, annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded}}
"""
}
EXTRAS = {
    "templates/extras.yaml": """{{ if .Values.broken }}
{apiVersion: v1, kind: ServiceAccount, metadata: {name: extra}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: extra}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
{{ end }}"""
}


def set_charts(site, profile, *charts, **spec):
    site.patch(profile, {"spec": {"helmCharts": list(charts)} | spec})


def edit(site, manager, kind, name, patch, namespace=None):
    with BlockingClient(site.kubeconfig, manager=manager) as client:
        client.patch(kind, name, site.namespace if namespace is None else namespace, patch)


def wait_for_checks(worker, count=3):
    def passes():
        return metric(worker, "kubebus_passes_total", kind="ClusterSummary", outcome="ready")

    before = passes()
    eventually(lambda: passes() >= before + count)


def test_a_failed_install_is_installed_again_with_its_hooks_and_keeps_only_its_data(site):
    site.charts.publish("1.0.0", name="unready", files=STALLING | FRAGILE | EXTRAS)
    site.add_cluster()
    profile = site.profile(site.chart(name="unready", values="broken: x"), maxConsecutiveFailures=1)
    site.shows("FailedNonRetriable", "not a key")
    assert site.managed.get(ACCOUNT, "extra", site.namespace)
    set_charts(site, profile, site.chart(name="unready", values="stall: pre-install"), maxConsecutiveFailures=None)
    first = site.finish_hook("app", "Failed")
    site.shows("Failed", "pre-install")
    site.finish_hook("app", other_than=first)
    site.shows()
    assert site.revisions() == {2: "failed", 3: "deployed"}
    assert site.managed.get(ACCOUNT, "extra", site.namespace) is None
    assert "deletionTimestamp" not in site.managed.get(CLAIM, "extra", site.namespace)["metadata"]


def test_an_upgrade_gets_past_what_server_side_apply_refuses_and_keeps_excluded_fields(site, worker):
    site.charts.publish("1.0.0", "2.0.0", name="web", files=WEB)
    site.add_cluster()
    exclusions = [{"paths": ["/spec/replicas"], "target": {"kind": "Deployment"}}]
    profile = site.profile(site.chart(name="web"), syncMode=DRIFT, driftExclusions=exclusions)
    site.shows()
    before = site.managed.get(DEPLOYMENT, "web", site.namespace)
    assert before["metadata"]["labels"]["twice"] == "last"
    assert before["spec"]["template"]["spec"]["containers"][0]["env"] == [{"name": "MODE", "value": "last"}]
    assert "'twice' is given twice" in (warning := site.events("DuplicatesDropped")[0]) and "MODE" in warning

    ports = site.managed.get(SERVICE, "web", site.namespace)["spec"]["ports"]
    edit(site, "kubectl-edit", SERVICE, "web", {"spec": {"ports": [ports[0] | {"port": 81}]}})
    (repaired,) = eventually(lambda: site.events("DriftRepaired"))
    assert f"Service {site.namespace}/web (spec.ports[port=80" in repaired
    assert site.managed.get(SERVICE, "web", site.namespace)["spec"]["ports"] == ports
    assert metric(worker, "kubebus_drift_repairs_total", kind="Service", field="spec.ports", outcome="repaired") == 1
    assert site.managed.get(DEPLOYMENT, "web", site.namespace)["spec"]["replicas"] == 5

    edit(site, "kubectl", DEPLOYMENT, "web", {"spec": {"replicas": 7}})
    edit(site, "argocd-controller", CONFIG_MAP, "app", {"data": {"removed": "since"}})
    set_charts(site, profile, site.chart(name="web", version="2.0.0", values="{recreate: true, service: renamed}"))
    assert "removed" not in site.runs("2.0.0")["data"]
    after = site.managed.get(DEPLOYMENT, "web", site.namespace)
    assert (after["spec"]["replicas"], after["spec"]["strategy"]) == (7, {"type": "Recreate"})
    assert after["metadata"]["uid"] == before["metadata"]["uid"]
    assert [each["metadata"]["name"] for each in site.managed.list(SERVICE, site.namespace)] == ["renamed"]
    assert "from version 1.0.0 to 2.0.0" in eventually(lambda: site.events("Upgraded"))[0]
    assert max(site.revisions()) == 3


def test_what_controllers_fill_in_is_no_drift_and_a_fight_with_one_ends(site, worker):
    site.charts.publish("1.0.0", name="blanks", files=BLANKS)
    site.add_cluster()
    site.profile(site.chart(name="blanks"), syncMode=DRIFT)
    site.shows()
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    edit(site, "clusterrole-aggregation-controller", CLUSTER_ROLE, site.namespace, {"rules": rules}, "")
    edit(site, "injector", CONFIG_MAP, "blanks", {"data": {"token": "filled"}})
    edit(site, "kube-controller-manager", CONFIG_MAP, "blanks", {"data": {"replicas": "4"}})
    site.managed.delete(JOB, "once", site.namespace)
    wait_for_checks(worker)
    assert site.revisions() == {1: "deployed"}

    def fight():
        if site.managed.get(CONFIG_MAP, "blanks", site.namespace)["data"]["policy"] != "fail":
            edit(site, "mesh", CONFIG_MAP, "blanks", {"data": {"policy": "fail"}})
        return entries(site.summary())["app"].get("failureMessage")

    assert f"ConfigMap {site.namespace}/blanks (data.policy)" in eventually(fight)
    revisions = site.revisions()
    wait_for_checks(worker)
    assert site.revisions() == revisions and max(revisions) <= 3
    assert len(site.events("DriftRemains")) == 1


def test_a_patched_release_moves_with_its_cluster_role_which_a_failed_move_gives_back(site):
    site.charts.publish("1.0.0", name="awkward", files=AWKWARD | FRAGILE)
    site.add_cluster()
    chart, elsewhere = site.chart(name="awkward", values=f"role: {site.namespace}"), site.name("elsewhere")
    patch = {"patch": "- {op: add, path: /automountServiceAccountToken, value: false}"}
    profile = site.profile(chart, patches=[patch | {"target": {"kind": "ServiceAccount"}}], maxConsecutiveFailures=1)
    site.shows()
    assert site.managed.get(ACCOUNT, "runner", site.namespace)["automountServiceAccountToken"] is False
    assert "automountServiceAccountToken: false" in site.helm("get", "hooks", "app")

    def role():
        metadata = site.managed.get(CLUSTER_ROLE, site.namespace)["metadata"]
        return metadata["uid"], metadata["labels"]["for"], metadata["annotations"]["meta.helm.sh/release-namespace"]

    uid, moved = role()[0], chart | {"releaseNamespace": elsewhere, "options": {"atomic": True}}
    set_charts(site, profile, moved | {"values": chart["values"] + "\nbroken: x"})
    site.shows("FailedNonRetriable", "not a key")
    assert role() == (uid, site.namespace, site.namespace)
    set_charts(site, profile, moved)
    site.shows()
    site.gone()
    assert role() == (uid, elsewhere, elsewhere)


def test_an_upgrade_and_an_uninstall_lose_no_password_no_namespace_and_no_option(site):
    kind, shared = Kind(f"{site.namespace}.example.com/v1", "Sign"), site.name("shared")
    crd, namespace = stand_in_crd(kind), {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": shared}}
    files = GENERATING | {"templates/crd.yaml": dump_yaml(crd)}
    site.charts.publish("1.0.0", name="careful", files=files | {"templates/namespace.yaml": dump_yaml(namespace)})
    site.charts.publish("2.0.0", name="careful", files=files)
    site.add_cluster()
    chart = site.chart(name="careful", options={"uninstallOptions": {"keepHistory": True}})
    profile = site.profile(chart)
    site.shows()
    site.managed.apply(site.note("theirs") | {"metadata": {"name": "theirs", "namespace": shared}})
    before = site.managed.get(SECRET, "login", site.namespace)["data"]
    set_charts(site, profile, chart | {"chartVersion": "2.0.0"})
    site.runs("2.0.0")
    assert site.managed.get(SECRET, "login", site.namespace)["data"] == before | {"version": "Mi4wLjA="}
    assert "deletionTimestamp" not in site.managed.get(Kind("v1", "Namespace"), shared)["metadata"]
    set_charts(site, profile)
    eventually(lambda: site.revisions().get(2) == "uninstalled" and len(site.events("ObjectsLeft")) == 2)
    assert not site.made() and site.managed.get(CRD, crd["metadata"]["name"])


def test_objects_of_a_version_that_is_no_longer_served_are_upgraded_and_pruned(site):
    old, new = (Kind(f"{site.namespace}.example.com/{version}", "Sign") for version in ("v1beta1", "v1"))

    def sign(kind, name):
        return {"apiVersion": kind.api_version, "kind": "Sign", "metadata": {"name": name, "namespace": site.namespace}}

    for version, kind in (("1.0.0", old), ("2.0.0", new)):
        site.charts.publish(version, name="signs", files={"templates/a.yaml": dump_yaml(sign(kind, version[0]))})
    site.managed.apply(crd := stand_in_crd(old, new))
    site.add_cluster()
    profile = site.profile(site.chart(name="signs"), policyRefs=[site.policy("p", sign(old, "plain"))])
    site.shows(feature_id="Resources"), site.shows(feature_id="Helm")
    for each in crd["spec"]["versions"]:
        each["served"] = each["name"] == "v1"
    site.managed.apply(crd)
    set_charts(site, profile, site.chart(name="signs", version="2.0.0"), policyRefs=None)
    eventually(lambda: [each["metadata"]["name"] for each in site.managed.list(new, site.namespace)] == ["2"])


def test_only_enabled_subcharts_get_their_crds_and_odd_charts_still_install(site):
    crds = {name: stand_in_crd(Kind(f"{site.namespace}.example.com/v1", name.title())) for name in ("used", "unused")}
    dependencies = [{"name": name, "version": "1.0.0", "condition": f"{name}.enabled"} for name in crds]
    described = {"apiVersion": "v2", "version": "1.0.0"}
    # helm cannot pass an alias in this place to a post-renderer.
    aliased = "apiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: a\n  labels: &a {a: b}\n  annotations: *a\n"
    files = {
        "Chart.yaml": dump_yaml(described | {"name": "parent", "dependencies": dependencies}),
        "templates/aliased.yaml": aliased,
    }
    for name, crd in crds.items():
        files[f"charts/{name}/Chart.yaml"] = dump_yaml(described | {"name": name})
        files[f"charts/{name}/crds/crd.yaml"] = dump_yaml(crd)
    site.charts.publish("1.0.0", name="parent", files=files)
    site.charts.publish("1.0.0", name="empty", files={"templates/configmap.yaml": "# nothing\n"})
    site.add_cluster()
    chart = site.chart(name="parent", options={"upgradeOptions": {"upgradeCRDs": True}})
    empty = site.chart("empty", name="empty")
    profile = site.profile(chart | {"values": "{used: {enabled: false}, unused: {enabled: false}}"}, empty)
    site.shows()
    assert site.made("empty") is None
    set_charts(site, profile, chart | {"values": "{used: {enabled: true}, unused: {enabled: false}}"}, empty)
    eventually(lambda: site.revisions().get(2) == "deployed")
    assert [name for name, crd in crds.items() if site.managed.get(CRD, crd["metadata"]["name"])] == ["used"]


def test_values_and_rollbacks_by_hand_are_told_of_and_last_until_the_next_change(site, stack, worker):
    archive = f"{site.charts.url}/signpost-1.0.0.tgz"
    site.helm("install", "app", archive, "--create-namespace", "--server-side=false", "--set=size=3,ui.text=a,ui.ink=b")
    site.add_cluster()
    chart = site.chart(values="ui: {text: a}", options={"upgradeOptions": {"maxHistory": 5}})
    profile = site.profile(chart, syncMode="DryRun")
    assert site.reports(("app", "No Action"))[0]["message"].endswith(": size, ui.ink")
    site.patch(profile, {"spec": {"syncMode": "Continuous"}})
    assert eventually(lambda: site.events("Adopted"))[0].endswith(": size, ui.ink")
    set_charts(site, profile, chart | {"chartVersion": "2.0.0"})
    assert eventually(lambda: site.events("Upgraded"))[0].endswith("2.0.0; these values are dropped: size, ui.ink")
    site.shows()
    site.helm("rollback", "app", "1")
    for _ in range(2):
        ask_for_pass(stack, "helm-template", site.summary())
        eventually(lambda: entries(site.summary())["app"]["chartVersion"] == "1.0.0")
        wait_until_quiet(worker)
    assert (max(site.revisions()), len(site.events("EditedByHand")), len(site.events("Adopted"))) == (3, 1, 1)
    site.patch(profile, {"spec": {"syncMode": DRIFT}})
    site.runs("2.0.0")
    eventually(lambda: "failureMessage" not in entries(site.summary())["app"])


def test_a_dry_run_gives_helms_errors_and_a_diff_without_secrets(site):
    kind = Kind(f"{site.namespace}.example.com/v1", "Sign")
    instance = {"templates/sign.yaml": f"{{apiVersion: {kind.api_version}, kind: Sign, metadata: {{name: sign}}}}"}
    template = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {k: made-by-{{ .Chart.Version }}}"
    secret = {"templates/s.yaml": template}
    site.charts.publish("1.0.0", "2.0.0", name="secretive", files=secret)
    site.charts.publish("1.0.0", name="needs-crd", files=instance)
    site.charts.publish("1.0.0", name="has-crd", files=instance | {"crds/sign.yaml": dump_yaml(stand_in_crd(kind))})
    site.charts.publish("1.0.0", name="refused", files=FRAGILE | {"templates/a.yaml": "{{ (.Values.a).b }}"})
    site.add_cluster()
    stored = site.store("Secret", "values", {"v": "password: hunter2-swordfish"}, type=VALUES_SECRET)
    chart = site.chart(name="secretive", valuesFrom=[{"kind": "Secret", "name": "values"}])
    profile = site.profile(chart)
    site.shows()
    others = {
        "missing": (site.chart(version="99.0.0"), "cannot get signpost 99.0.0"),
        "unrendered": (site.chart(name="refused", values="a: text"), "templates/a.yaml"),
        "invalid": (site.chart(name="refused", values="broken: x", releaseNamespace=site.name("new")), "not a key x"),
        "unserved": (site.chart(name="needs-crd"), "does not serve Sign"),
        "fine": (site.chart(name="has-crd"), ""),
    }
    charts = [each | {"releaseName": name} for name, (each, _) in others.items()]
    site.patch(profile, {"spec": {"syncMode": "DryRun"}})
    site.reports(("app", "No Action"))
    site.patch(stored, {"stringData": {"v": "password: correct-horse"}})
    set_charts(site, profile, chart | {"chartVersion": "2.0.0"}, *charts)
    upgrade, *installs = site.reports(("app", "Upgrade"), *((name, "Install") for name in others))
    for line, (_, error) in zip(installs, others.values(), strict=True):
        assert error in line.get("message", "") and ("would fail" in line.get("message", "")) == bool(error), line
    assert {"-  version: 1.0.0", "+  version: 2.0.0"} <= set(upgrade["message"].splitlines())
    assert f"+++ new/Secret/{site.namespace}/s\n" in upgrade["message"]
    assert not any(text in json.dumps(upgrade) for text in ("hunter2", "horse", "made-by", "bWFkZS1ie"))
    assert (site.revisions(), dig(site.made(), "data", "version")) == ({1: "deployed"}, "1.0.0")
