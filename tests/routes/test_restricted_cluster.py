"""The worker where the cluster refuses it things, or has no Routes."""

import subprocess

import pytest

from kubebus.crds import install_crds
from kubebus.stack.state import write_private
from kubebus_engine import ApiError, dump_yaml, load_yaml
from kubebus_engine.core.argo_cd import APPLICATION
from kubebus_routes.models import ROUTE
from kubebus_runtime.api.crds import CRD
from tests.routes.tenants import DATA, DELEGATED, DIRECT, ENV, SYSTEM, UI, config, named, route
from tests.support.services import passes
from tests.support.waiting import eventually

RBAC = "rbac.authorization.k8s.io"
ADMISSION = "admissionregistration.k8s.io/v1"
NAME = "routes-restricted"
USER = f"system:serviceaccount:{SYSTEM}:{NAME}"
EVERYTHING = [
    ("", "configmaps"),
    ("", "events"),
    ("", "namespaces"),
    ("", "secrets"),
    ("apps", "controllerrevisions"),
    ("kubebus.dev", "tenants"),
    ("kubebus.dev", "tenants/status"),
    (APPLICATION.group, "applications"),
    (ROUTE.group, "routes"),
    (ROUTE.group, "routes/custom-host"),
]


def role(without=None):
    rules = [{"apiGroups": [g], "resources": [r], "verbs": ["*"]} for g, r in EVERYTHING if r != without]
    return named(f"{RBAC}/v1", "ClusterRole", NAME) | {"rules": rules}


def withhold(cluster, resource):
    """Returns once the API server enforces it."""
    cluster.apply(role(without=resource))
    group = next(group for group, name in EVERYTHING if name == resource)
    name, _, subresource = resource.partition("/")
    attributes = {"group": group, "resource": name, "subresource": subresource, "verb": "create"}
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "metadata": {}}
    review["spec"] = {"user": USER, "resourceAttributes": attributes}
    eventually(lambda: not cluster.run(cluster.client.create(review))["status"]["allowed"])


@pytest.fixture(scope="module")
def worker(stack, cluster, upstream_crds, run_worker, tmp_path_factory):
    upstream_crds("openshift-routes")
    account = named("v1", "ServiceAccount", NAME, SYSTEM)
    binding = named(f"{RBAC}/v1", "ClusterRoleBinding", NAME) | {
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": NAME},
        "subjects": [{"kind": "ServiceAccount", "name": NAME, "namespace": SYSTEM}],
    }
    cluster.apply(named("v1", "Namespace", SYSTEM), account, role(), binding)
    folder = tmp_path_factory.mktemp("restricted")
    kubectl = [stack.bin / "kubectl", "--kubeconfig", stack.kubeconfig, "--cache-dir", folder]
    token = subprocess.run(
        [*kubectl, "-n", SYSTEM, "create", "token", NAME], capture_output=True, text=True, check=True
    )
    kubeconfig = load_yaml(stack.kubeconfig.read_text())
    kubeconfig["users"][0]["user"] = {"token": token.stdout.strip()}
    return run_worker("routes", ENV | {"KUBECONFIG": str(write_private(folder / "config", dump_yaml(kubeconfig)))})


@pytest.fixture
def custom_host_check(cluster):
    """OpenShift's API server has this check built in, and answers 422 too. The CRD has not."""
    check = f"authorizer.group('{ROUTE.group}').resource('routes').subresource('custom-host').check('create').allowed()"
    rule = {"apiGroups": [ROUTE.group], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["routes"]}
    policy = named(ADMISSION, "ValidatingAdmissionPolicy", NAME)
    policy["spec"] = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [
            {"expression": check, "message": "spec.host needs routes/custom-host", "reason": "Invalid"},
            {"expression": "object.metadata.name != 'probe'", "message": "in force"},
        ],
    }
    binding = named(ADMISSION, "ValidatingAdmissionPolicyBinding", NAME)
    binding["spec"] = {"policyName": NAME, "validationActions": ["Deny"]}

    def is_in_force():
        try:
            cluster.run(cluster.client.create(route("probe", "default", "probe.example.com"), dry_run=True))
        except ApiError as error:
            return "in force" in str(error)

    applied = cluster.apply(policy, binding)
    eventually(is_in_force)
    yield
    for each in applied:
        cluster.run(cluster.client.delete(each))
    eventually(lambda: not is_in_force())


def test_a_secret_that_cannot_be_read_is_an_error_that_is_retried(cluster, site, worker):
    withhold(cluster, "secrets")
    site.deploy("Forbidden")
    assert f'User "{USER}" cannot get resource "secrets"' in site.reports("Forbidden")
    assert site.application()
    failures = passes(worker, outcome="failed")
    eventually(lambda: passes(worker, outcome="failed") > failures)
    cluster.apply(role())
    site.reports("NotAdmitted")


def test_a_refused_host_shows_the_servers_message(cluster, site, custom_host_check):
    withhold(cluster, "routes/custom-host")
    site.deploy("RequestFailed")
    assert "spec.host needs routes/custom-host" in site.reports("RequestFailed")
    cluster.apply(role())
    site.reports("NotAdmitted")


def test_says_so_where_routes_are_not_served_and_resumes_when_they_are(cluster, site):
    name = f"routes.{ROUTE.group}"
    crd = cluster.get(CRD, name) | {"metadata": {"name": name}, "status": None}
    cluster.delete(CRD, name)
    try:
        eventually(lambda: cluster.get(CRD, name) is None)
        cluster.apply(config(DELEGATED))
        site.deploy("RoutesNotServed")
        assert site.application()
        assert len(site.chart_secrets()) == 2
        assert "KUBEBUS_ROUTES_GATEWAY" in site.reports("RoutesNotServed")
        cluster.apply(config(DIRECT))
        site.reaches("direct", "RoutesNotServed")
    finally:
        cluster.run(install_crds(cluster.client, [], [crd]))
    site.reports("NotAdmitted")
    assert set(site.routes()) == {UI, DATA}
