"""Delivery through the commands, on the real API server: with our application worker, and with Argo CD."""

import os

import pytest

from kubebus.crds import install_crds
from kubebus_applicationset.models import CDPipeline, Stage, Tag
from kubebus_applicationset.promotions.promotion import APPROVED_BY, RECORD, Promotion, new_promotion
from kubebus_engine import ApiError, Client, ConnectionOptions, Kind, dig, merge_patch
from kubebus_engine.core.argo_cd import APPLICATION, APPLICATION_SET
from kubebus_runtime import CRD, stand_in_crd
from tests.applicationset.delivery import MANUAL
from tests.applicationset.shipping import CONFIG_MAP, Shipping
from tests.support import argocd
from tests.support.git import ssh_folder
from tests.support.services import assert_settled, metric, running
from tests.support.waiting import condition, eventually, live

STAGES = [("dev", {"triggerType": "Auto"}), ("prod", {"qualityGates": [MANUAL]})]
RBAC = "rbac.authorization.k8s.io"


@pytest.fixture(scope="module")
def worker(upstream_crds, run_worker):
    upstream_crds("argocd-*")
    return run_worker("applicationset", replicas=2)


@pytest.fixture
def ship(stack, cluster, namespace, worker, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{ssh_folder()}{os.pathsep}{os.environ['PATH']}")
    with Shipping(stack, cluster, namespace, home=namespace).git_server(tmp_path) as ship:
        yield ship


def grant(cluster, namespace, user, stage):
    def bound(name, role_kind, role):
        binding = {"apiVersion": f"{RBAC}/v1", "kind": "RoleBinding", "subjects": [{"kind": "User", "name": user}]}
        reference = {"apiGroup": RBAC, "kind": role_kind, "name": role}
        return binding | {"metadata": {"name": name, "namespace": namespace}, "roleRef": reference}

    rule = {"apiGroups": ["v2.edp.epam.com"], "resources": ["stages"], "resourceNames": [stage], "verbs": ["promote"]}
    role = {"apiVersion": f"{RBAC}/v1", "kind": "Role", "metadata": {"name": user, "namespace": namespace}}
    cluster.apply(
        role | {"rules": [rule]},
        bound(user, "Role", user),
        bound(f"{user}-use", "ClusterRole", "kubebus-pipeline-user"),
    )


def ship_and_take_back(ship):
    """Ann may promote to dev, and Bob to prod."""
    cluster, namespace = ship.cluster, ship.namespace
    grant(cluster, namespace, "ann", "demo-dev")
    grant(cluster, namespace, "bob", "demo-prod")
    for tag in ("v1", "v2"):
        ship.build("api", tag)
        eventually(
            lambda tag=tag: [each["tags"]["api"] for each in ship.history("dev") if each["finished"]][:1] == [tag]
        )
        assert (ship.running("dev"), ship.phases("dev")[0]) == (tag, "Succeeded"), ship.history("dev")
        assert "ann may not promote Stage demo-prod" in ship.command("promote", "demo", "prod", "--as=ann", code=1)
        assert "kubebus pipeline approve demo prod -n" in ship.command("promote", "demo", "prod", "--as=bob")
        assert ship.running("prod") == tag
        assert "ann may not promote" in ship.command("approve", "demo", "prod", "--as=ann", code=1)
        assert "Succeeded" in ship.command("approve", "demo", "prod")
    ship.command("rollback", "demo", "prod", "--as=bob")
    assert ship.running("prod") == "v1"
    assert [(each["tags"], each["by"], each["approvedBy"]) for each in ship.history("prod")] == [
        ({"api": "v1"}, "bob", None),
        ({"api": "v2"}, "bob", "admin"),
        ({"api": "v1"}, "bob", "admin"),
    ]

    ship.build("web", "not-in-git", in_git=False)
    eventually(lambda: ship.phases("dev")[0] == "Failed")
    grid = ship.command("status", "demo", "-o", "json")
    assert [(each["stage"], each["application"], each["tag"], each["verified"], each["health"]) for each in grid] == [
        ("dev", "api", "v2", True, "Healthy"),
        ("dev", "web", None, False, None),
        ("prod", "api", "v1", True, "Healthy"),
        ("prod", "web", None, False, None),
    ]

    workload = cluster.get(CONFIG_MAP, "api", f"{namespace}-prod")
    for propagation in ("Background", "Foreground"):
        lost = cluster.get(APPLICATION_SET, "demo", namespace)["metadata"]["uid"]
        cluster.delete(APPLICATION_SET, "demo", namespace, propagation=propagation)

        def is_adopted(lost=lost):
            owners = dig(
                cluster.get(APPLICATION, "demo-prod-api", namespace), "metadata", "ownerReferences", default=()
            )
            return [each["uid"] != lost for each in owners if each.get("controller")] == [True]

        eventually(is_adopted)
        assert live(cluster, workload) == workload
        assert [each["tag"] for each in ship.command("status", "-o", "json")] == ["v2", None, "v1", None]


def test_with_our_application_worker(stack, cluster, namespace, worker, ship):
    with running(stack, "application", {"KUBEBUS_APPLICATION_NAMESPACE": namespace}):
        *_, pipeline, dev, prod = cluster.apply(*ship.pipeline(*STAGES))
        assert f"no AppProject {namespace}" in condition(cluster, dev, "ProjectMissing")["message"]
        cluster.apply(ship.project(), ship.login())
        ship_and_take_back(ship)

        ship.command("promote", "demo", "prod")
        assert "put back api=v1" in ship.command("reject", "demo", "prod")
        assert ship.running("prod") == "v1"
        ship.command("rollback", "demo", "dev")
        assert "holds its automation" in ship.command("status")
        ship.command("resume", "demo", "dev")
        eventually(lambda: ship.running("dev") == "v2" and ship.phases("dev")[0] == "Succeeded")
        assert_settled(stack, worker, "applicationset", pipeline, dev, prod)
        assert metric(worker, "kubebus_promotions_total", namespace=namespace, stage="prod", phase="Succeeded") == 3
        assert metric(worker, "kubebus_promotion_lead_seconds_count", namespace=namespace, stage="prod") == 2

        cluster.delete(CDPipeline.KIND, "demo", namespace)
        eventually(lambda: not (ship.running("prod") or cluster.list(Promotion.KIND, namespace)))


@pytest.mark.argo_cd
def test_with_argo_cd(stack, cluster, namespace, ship):
    with (
        argocd.applicationset_controller(stack, cluster, namespace),
        argocd.application_controller(stack, cluster, namespace),
    ):
        cluster.apply(ship.login(), *ship.pipeline(*STAGES))
        ship_and_take_back(ship)
    cluster.delete(CDPipeline.KIND, "demo", namespace, propagation="Orphan")
    for each in cluster.list(APPLICATION, namespace):  # nothing is left to serve its finalizer
        cluster.patch(APPLICATION, each["metadata"]["name"], namespace, {"metadata": {"finalizers": None}})


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["deploy", "demo", "dev", "api=v9"], 1, "api has no tag v9"),
        (["deploy", "demo", "prod", "api=v1"], 1, "has not passed the Stage dev"),
        (["deploy", "demo", "qa", "api=v1"], 1, "has no Stage qa; it has dev, prod"),
        (["deploy", "dmeo", "dev", "api=v1"], 1, "CDPipeline dmeo"),
        (["deploy", "demo", "dev", "api:v1"], 2, "must be APP=TAG"),
        (["deploy", "demo", "prod", "api=v1", "--force"], 2, "needs --reason"),
        (["promote", "demo", "dev"], 1, "is the first Stage"),
        (["promote", "demo", "prod"], 1, "no tag of api has passed the Stage dev"),
        (["approve", "demo", "prod"], 1, "no Promotion awaits"),
        (["rollback", "demo", "prod"], 1, "no earlier success"),
        (["history", "demo", "qa"], 2, "has no Stage qa"),
        (["status", "dmeo"], 2, "no CDPipeline dmeo"),
    ],
)
def test_a_slip_is_named_and_makes_no_promotion(idle, arguments, code, words):
    assert words in idle.command(*arguments, code=code)
    assert idle.history() == []


@pytest.fixture(scope="module")
def idle(stack, cluster, worker, tmp_path_factory):
    cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "slips"}})
    with Shipping(stack, cluster, "slips", "slips").git_server(tmp_path_factory.mktemp("git")) as ship:
        condition(cluster, cluster.apply(*ship.pipeline(("dev", {}), ("prod", {})))[-1])
        ship.build("api", "v1")
        yield ship
    cluster.delete(CDPipeline.KIND, "demo", "slips")


async def test_the_record_cannot_be_made_untrue(stack, cluster, client, namespace, ship):
    dev, prod = cluster.apply(*ship.pipeline(("dev", {}), ("prod", {})))[-2:]
    grant(cluster, namespace, "ann", "demo-dev")
    ship.build("api", "v1")
    honest = new_promotion(dev, "ann", {"api": Tag(name="v1")}, requestedBy="ann")

    async def refusal(request):
        with pytest.raises(ApiError) as caught:
            await request
        return str(caught.value)

    def signed(name, user):
        return {"metadata": {"annotations": {name: user}}}

    async with Client(ConnectionOptions(kubeconfig=stack.kubeconfig, as_user="ann")) as ann:
        made = await ann.create(honest)
        for change, words in [
            ({"spec": {"requestedBy": "bob"}}, "must be your own name, ann"),
            ({"spec": {"requestedBy": None}}, "must be your own name, ann"),
            ({"spec": {"trigger": "Automation"}}, "spec.trigger must be Request"),
            ({"spec": {"stage": "prod"}}, "may not promote Stage demo-prod"),
            (signed(f"{APPROVED_BY}0", "ann"), "only the gate at which"),
            (signed(RECORD, '{"phase": "Succeeded"}'), "only the worker"),
        ]:
            assert words in await refusal(ann.create(merge_patch(honest, change)))
        assert "immutable" in await refusal(ann.patch(made, {"spec": {"tags": {"api": "v2"}}}))
        assert "only the gate at which" in await refusal(ann.patch(made, signed(f"{APPROVED_BY}0", "ann")))
        assert "history" in await refusal(ann.patch(made, {"metadata": {"labels": None}}))

        await client.patch(dev, {"metadata": {"annotations": {"kubebus.dev/paused": "true"}}})
        condition(cluster, dev, "Paused")
        await client.patch(made, {"status": {"phase": "AwaitingApproval"}}, subresource="status")
        assert "in your own name" in await refusal(ann.patch(made, signed(f"{APPROVED_BY}0", "bob")))
        assert "only the gate at which" in await refusal(ann.patch(made, signed(f"{APPROVED_BY}1", "ann")))
        await ann.patch(made, signed(f"{APPROVED_BY}0", "ann"))
        assert "on the record" in await refusal(client.patch(made, signed(f"{APPROVED_BY}0", "admin")))
        await client.patch(dev, {"metadata": {"annotations": {"kubebus.dev/paused": None}}})

    def protection(value):
        return {"metadata": {"labels": {"app.edp.epam.com/edit-protection": value}}}

    await client.patch(prod, protection("delete-update"))
    assert "protects it from deletion" in await refusal(client.delete(prod))
    assert "protects its spec" in await refusal(client.patch(prod, {"spec": {"order": 5}}))
    await client.patch(prod, protection("delete"))
    await client.patch(prod, {"spec": {"order": 5}})
    await client.patch(prod, protection(None))
    await client.delete(prod)
    eventually(lambda: not cluster.get(Stage.KIND, "demo-prod", namespace))


def test_where_the_cluster_serves_upstreams_deploy_kind_tekton_drives(cluster, idle):
    crd = stand_in_crd(Kind(Stage.KIND.api_version, "CDStageDeploy"), plural="cdstagedeployments")
    cluster.run(install_crds(cluster.client, [crd]))
    try:
        assert "Tekton" in idle.command("deploy", "demo", "dev", "api=v1", code=1)
    finally:
        cluster.delete(CRD, crd["metadata"]["name"])
        eventually(lambda: not cluster.get(CRD, crd["metadata"]["name"]))
