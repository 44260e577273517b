"""Drift is seen by a watch, and a cluster at rest is not asked anything."""

import subprocess

import pytest

from kubebus.stack.programs import program
from kubebus.stack.state import write_private
from kubebus_engine import dump_yaml, load_yaml
from tests.helm_template.sites import CONFIG_MAP
from tests.support.fleet import requests_served
from tests.support.services import ask_for_pass, kubebus, metric, wait_until_quiet
from tests.support.waiting import condition, eventually

DRIFT = "ContinuousWithDriftDetection"
RBAC = "rbac.authorization.k8s.io"


@pytest.fixture(scope="module")
def worker(run_worker):
    """No periodic pass comes during a test, so only a watch can bring a repair."""
    settings = {"KUBEBUS_HELM_TEMPLATE_HELM": str(program("helm")), "KUBEBUS_HELM_TEMPLATE_RECHECK_SECONDS": "3600"}
    return run_worker("helm-template", settings)


def test_edits_are_repaired_by_a_watch_and_rest_costs_no_request(site, stack, worker):
    site.add_cluster()
    site.profile(site.chart(), policyRefs=[site.policy("p", site.note("plain"))], syncMode=DRIFT)
    site.runs(), site.shows(feature_id="Helm")
    wait_until_quiet(worker)

    def passes():
        return metric(worker, "kubebus_passes_total", kind="ClusterSummary")

    def a_pass_asks_nothing():
        # With several replicas, each has to check once before its own watch can vouch.
        before, served = passes(), requests_served(site.kubeconfig)
        ask_for_pass(stack, "helm-template", site.summary())
        eventually(lambda: passes() > before)
        return requests_served(site.kubeconfig) == served

    eventually(a_pass_asks_nothing)
    site.managed.patch(CONFIG_MAP, "plain", site.namespace, {"data": {"a": "edited"}})
    site.holds("plain", a="b")
    site.managed.delete(CONFIG_MAP, "app", site.namespace)
    site.runs()
    site.helm("uninstall", "app")
    site.runs()


def test_a_failing_health_check_follows_its_objects_and_drift_is_seen_once_it_passes(site):
    check = {"name": "open", "featureID": "Resources", "version": "v1", "kind": "ConfigMap"}
    check |= {"namespace": site.namespace, "labelFilters": [{"key": "gate", "operation": "Has"}]}
    site.add_cluster()
    site.profile(policyRefs=[site.policy("p", site.note("plain"))], validateHealths=[check], syncMode=DRIFT)
    site.shows("Failed", "health check open: no ConfigMap matches")
    site.managed.patch(CONFIG_MAP, "plain", site.namespace, {"metadata": {"labels": {"gate": "open"}}})
    site.shows()
    site.managed.patch(CONFIG_MAP, "plain", site.namespace, {"data": {"a": "edited"}})
    site.holds("plain", a="b")


def test_a_cluster_that_cannot_be_watched_says_so(site, stack, tmp_path):
    account = {"kind": "ServiceAccount", "name": site.namespace, "namespace": "default"}
    site.managed.apply(
        {"apiVersion": "v1", "kind": account["kind"], "metadata": {"name": site.namespace, "namespace": "default"}}
    )
    role = {"apiVersion": f"{RBAC}/v1", "kind": "ClusterRole", "metadata": {"name": site.namespace}}
    binding = role | {"kind": "ClusterRoleBinding", "subjects": [account]}
    binding["roleRef"] = {"apiGroup": RBAC, "kind": "ClusterRole", "name": site.namespace}
    rules = [{"apiGroups": [""], "resources": ["*"], "verbs": ["get", "list", "create", "patch"]}]
    site.managed.apply(role | {"rules": rules}, binding)
    config = load_yaml(site.kubeconfig.read_text())
    kubectl = [program("kubectl"), f"--kubeconfig={site.kubeconfig}", f"--cache-dir={tmp_path}", "-ndefault"]
    token = subprocess.check_output([*kubectl, "create", "token", site.namespace], text=True).strip()
    config["users"][0]["user"] = {"token": token}
    site.add_cluster(kubeconfig=write_private(tmp_path / "kubeconfig", dump_yaml(config)))
    site.profile(policyRefs=[site.policy("p", site.note("plain"))], syncMode=DRIFT)
    summary = site.shows()
    assert "ConfigMap cannot be watched" in condition(site.cluster, summary, "Reconciled")["message"]

    def status():
        return kubebus("status", env=stack.env).stdout.partition("POLLED ROOT")[2]

    assert "ConfigMap cannot be watched" in eventually(status)
