"""One object's change: its diff, masks, images and risks."""

import base64

import pytest

from kubebus.plan.changes import change_between
from kubebus.plan.masking import Secrets
from kubebus.plan.result import Image
from kubebus.plan.risks.removal import Leftover, leftover_of
from tests.plan.objects import FINALIZER, OWNER, RBAC, annotated, thing, workload


def change(before, after, **options):
    return change_between("", before, after, OWNER, **options)


def role(*rules):
    return thing("Role", api_version=RBAC, rules=[{"apiGroups": [""]} | rule for rule in rules])


def binding(role_name, *users):
    subjects = [{"kind": "User", "name": each} for each in users]
    return thing("RoleBinding", api_version=RBAC, roleRef={"kind": "Role", "name": role_name}, subjects=subjects)


def claims(size, **more):
    claim = {"metadata": {"name": "data"}, "spec": {"resources": {"requests": {"storage": size}}} | more}
    return workload("StatefulSet", volumeClaimTemplates=[claim])


READ_PODS = {"resources": ["pods"], "verbs": ["get"]}
PRIVILEGED = {"securityContext": {"privileged": True}}


@pytest.mark.parametrize(
    ("before", "after", "risks"),
    [
        (workload(), workload(replicas=3), ""),
        (workload(), workload(image="shop:2"), "restart"),
        (workload(), workload(pod={"volumes": [], "nodeSelector": {}}), ""),
        (None, workload(), ""),
        (workload(), None, ""),
        (workload(), workload(selector={"matchLabels": {"tier": "a"}}), "immutable"),
        (workload("Job"), workload("Job", image="shop:2"), "immutable restart"),
        (workload("Job"), annotated(workload("Job", image="shop:2"), hook="PreSync"), "restart"),
        (claims("1Gi"), claims("2Gi"), "immutable"),
        (claims("1Gi"), claims("1Gi", volumeMode="Filesystem"), ""),
        (claims("1Gi"), annotated(claims("2Gi"), options="Force=true,Replace=true"), "data-loss"),
        (claims("1Gi"), None, "data-loss"),
        (thing("Namespace"), None, "data-loss"),
        (thing("Secret"), thing("Secret", type="Opaque"), ""),
        (thing("Secret"), thing("Secret", type="kubernetes.io/tls"), "immutable"),
        (thing("ConfigMap", immutable=True), thing("ConfigMap", immutable=True, data={"a": "b"}), "immutable"),
        (thing("Service", spec={}), thing("Service", spec={"clusterIP": "None"}), "immutable"),
        (thing("Service", spec={}), thing("Service", spec={"clusterIP": "10.0.0.1"}), ""),
        (binding("a", "ann"), binding("b", "ann"), "immutable privilege"),
        (binding("a", "ann"), binding("a", "ann", "bob"), "privilege"),
        (binding("a", "ann", "bob"), binding("a", "bob"), ""),
        (None, binding("a", "ann"), "privilege"),
        (role(READ_PODS), role(READ_PODS | {"verbs": ["get", "delete"]}), "privilege"),
        (role(READ_PODS | {"verbs": ["*"]}), role(READ_PODS), ""),
        (role(READ_PODS), role(READ_PODS | {"resourceNames": ["a"]}), ""),
        (role(READ_PODS | {"resourceNames": ["a"]}), role(READ_PODS), "privilege"),
        (workload(), workload(container=PRIVILEGED), "privilege restart"),
        (workload(container=PRIVILEGED), workload(container=PRIVILEGED, replicas=2), ""),
        (None, workload(pod={"hostPID": True}), "privilege"),
        (thing("Role", api_version=RBAC, rules="all"), thing("Role", api_version=RBAC, rules=[{"verbs": 1}]), ""),
        (thing("StatefulSet", api_version="apps/v1", spec=[]), claims("1Gi"), "immutable restart"),
    ],
)
def test_risks(before, after, risks):
    assert sorted(change(before, after).risks) == risks.split()


def application(finalizers=(), **policy):
    metadata = {"finalizers": list(finalizers)}
    return thing("Application", api_version="argoproj.io/v1alpha1", metadata=metadata, spec={"syncPolicy": policy})


CLAIM = thing("PersistentVolumeClaim")
LEAVING = thing("ClusterSummary", spec={"clusterProfileSpec": {"stopMatchingBehavior": "LeavePolicies"}})
PRUNING = application(automated={"prune": True})


@pytest.mark.parametrize(
    ("manifest", "owner", "owner_goes", "risks"),
    [
        (CLAIM, PRUNING, False, "data-loss"),
        (CLAIM, application(automated={}), False, "left-behind"),
        (CLAIM, application(), False, "data-loss left-behind"),
        (annotated(CLAIM, options="Prune=false"), PRUNING, False, "left-behind"),
        (annotated(CLAIM, options="Delete=false"), PRUNING, False, "data-loss"),
        (CLAIM, PRUNING, True, "left-behind"),
        (CLAIM, application([FINALIZER]), True, "data-loss"),
        (annotated(CLAIM, policy="keep"), application([FINALIZER]), True, "left-behind"),
        (CLAIM, LEAVING, True, "left-behind"),
        (CLAIM, LEAVING, False, "data-loss"),
    ],
)
def test_what_leaves_git_goes_or_stays(manifest, owner, owner_goes, risks):
    leftover = leftover_of(manifest, owner, owner_goes=owner_goes)
    assert sorted(change(manifest, None, leftover=leftover).risks) == risks.split()


def test_a_leftover_gives_its_reason():
    assert change(thing("ConfigMap"), None, leftover=Leftover("why")).risks == {"left-behind": "why"}


def test_the_order_of_keys_and_the_form_of_a_secret_are_no_change():
    assert change(thing("ConfigMap", data={"a": "1", "b": "2"}), thing("ConfigMap", data={"b": "2", "a": "1"})) is None
    assert change(thing("Secret", stringData={"a": "x"}), thing("Secret", data={"a": "eA=="})) is None


def test_a_secret_shows_which_key_has_changed_and_no_value():
    before = thing("Secret", stringData={"same": "first-value", "token": "second-value"})
    after = thing("Secret", stringData={"same": "first-value", "token": "third-value"}, stringdata={"a": "misspelt"})
    diff = change(before, after).diff
    edited = [line for line in diff.splitlines()[2:] if line[0] in "+-"]
    assert edited[:2] == ["-  token: ++++++++", "+  token: ++++++++ (changed)"]
    for value in ("first-value", "second-value", "third-value", "misspelt"):
        assert value not in diff
        assert base64.b64encode(value.encode()).decode() not in diff


def test_a_secret_value_is_masked_where_it_has_been_copied():
    secret = thing("Secret", stringData={"password": "it's-h1dden", "database": "postgres"})
    after = workload(image="postgres:16", container={"args": ["--login=app:it's-h1dden"]})
    diff = change(None, after, secrets=Secrets([secret, after])).diff
    assert "h1dden" not in diff
    assert "--login=app:++++++++" in diff
    assert "postgres:16" in diff


def test_a_word_in_a_secret_is_not_masked_as_a_fields_name():
    secrets = Secrets([thing("Secret", stringData={"mode": "enabled"})])
    diff = change(None, thing("ConfigMap", data={"enabled": "enabled", "b": "reenabled"}), secrets=secrets).diff
    assert "+  b: reenabled\n+  enabled: ++++++++\n" in diff


def test_private_keys_and_sensitive_fields_are_masked():
    after = thing("Route", spec={"tls": {"key": "abc"}, "more": ["-----BEGIN PRIVATE KEY-----\nxyz"]})
    diff = change(None, after, sensitive=[("spec", "tls", "key")]).diff
    assert "abc" not in diff
    assert "xyz" not in diff


def test_images():
    assert change(workload(), workload(image="shop:2")).images == (Image("shop:1", "shop:2"),)
    assert change(None, workload()).images == (Image(None, "shop:1"),)
    assert change(workload(), workload(replicas=2)).images == ()
