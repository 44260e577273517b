"""What only a real API server can show of Argo CD's settings and sets: rights, refusals and field ownership."""

import subprocess

import pytest

from kubebus_engine import Kind, dig, key_of, merge_patch
from tests.application.manifests import (
    APPLICATION,
    APPLICATION_SET,
    IN_CLUSTER,
    SELF_HEAL,
    application_set,
    project,
    secret,
)
from tests.engine.apps import config_map, deployment, thing
from tests.support.services import assert_settled
from tests.support.waiting import eventually

DEPLOYMENT, RBAC = Kind("apps/v1", "Deployment"), "rbac.authorization.k8s.io"


@pytest.fixture(scope="module", autouse=True)
def worker(run_worker, settings):
    return run_worker("application", settings)


def test_a_self_managed_argo_cd_stays_stopped(stack, site, worker):
    def controller(component, replicas, image="example.com/main"):
        labels = {"app.kubernetes.io/part-of": "argocd", "app.kubernetes.io/component": component}
        found = deployment(component, site.home, replicas, {"image": image})
        return merge_patch(found, {"metadata": {"labels": labels}})

    components = ("application-controller", "applicationset-controller")
    site.cluster.apply(controller(components[0], 0))  # and the other was deleted
    site.push(*(controller(each, 1, "example.com/newer") for each in components))
    site.create(syncPolicy=SELF_HEAL)
    site.shows(phase="Succeeded")
    for each in components:
        spec = site.cluster.get(DEPLOYMENT, each, site.home)["spec"]
        assert (spec["replicas"], spec["template"]["spec"]["containers"][0]["image"]) == (0, "example.com/newer")
    assert_settled(stack, worker, "application", site.read())


def test_a_token_for_our_own_cluster_limits_what_is_done_there(stack, site):
    account = {"kind": "ServiceAccount", "name": "default", "namespace": site.name}
    rules = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}]
    role = {"apiGroup": RBAC, "kind": "Role", "name": "it"}
    command = [stack.bin / "kubectl", f"--kubeconfig={stack.kubeconfig}", "create", "token", "default", "-n", site.name]
    token = subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    site.cluster.apply(
        thing(f"{RBAC}/v1", "Role", "it", site.name, rules=rules),
        thing(f"{RBAC}/v1", "RoleBinding", "it", site.name, subjects=[account], roleRef=role),
        secret("cluster", "own", site.home, name="in-cluster", server=IN_CLUSTER, config={"bearerToken": token}),
    )
    try:
        site.push(config_map("a"))
        site.create(syncPolicy=SELF_HEAL)
        site.shows(phase="Succeeded")
        site.push(config_map("a"), deployment("web"))
        site.refresh()
        assert f"system:serviceaccount:{site.name}:default" in site.condition("ComparisonError")
        assert site.cluster.get(DEPLOYMENT, "web", site.name) is None
    finally:
        site.patch({"metadata": {"finalizers": None}})
        site.delete()
        site.cluster.delete(Kind("v1", "Secret"), "own", site.home)


def test_a_set_deletes_nothing_while_the_server_refuses_an_application(cluster, home):
    def shop(name, notes):
        found = application_set("shop", [{"list": {"elements": [{"n": name}]}}], "{{n}}", notes=notes, home=home)
        return merge_patch(found, {"spec": {"template": {"spec": {"project": "nothing"}}}})

    def names():
        return [key_of(each).name for each in cluster.list(APPLICATION, home) if key_of(each).name in ("old", "new")]

    spared = {"spec": {"syncPolicy": {"preserveResourcesOnDeletion": True}}}
    cluster.apply(project("nothing", home, sourceRepos=[]), merge_patch(shop("old", None), spared))
    eventually(lambda: names() == ["old"])
    cluster.apply(merge_patch(shop("new", {"not a key": "x"}), spared))
    eventually(lambda: "or delete old yourself" in str(dig(cluster.get(APPLICATION_SET, "shop", home), "status")))
    assert names() == ["old"]
    cluster.apply(merge_patch(shop("new", None), spared))
    eventually(lambda: names() == ["new"])
