"""`--validate`, on a real API server."""

import asyncio

import pytest

from kubebus.plan.changes import change_between
from kubebus.plan.masking import Secrets
from kubebus.plan.result import Plan
from kubebus.plan.validation import api_server, validate
from kubebus_engine import merge_patch
from tests.plan.objects import OWNER, annotated, thing, workload

_SIZE = {"type": "string", "x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "size is fixed"}]}
_SCHEMA = {"type": "object", "properties": {"spec": {"type": "object", "properties": {"size": _SIZE}}}}
_CRD = thing(
    "CustomResourceDefinition",
    "disks.example.com",
    "apiextensions.k8s.io/v1",
    spec={
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": "Disk", "plural": "disks"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": _SCHEMA}}],
    },
)


def disk(size):
    return thing("Disk", api_version="example.com/v1", spec={"size": size})


def claim(size):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return thing("PersistentVolumeClaim", spec=spec)


def webhook(seconds):
    hook = {"name": "a.example.com", "clientConfig": {"url": "https://127.0.0.1:1"}, "timeoutSeconds": seconds}
    hook |= {"rules": [{"operations": ["*"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"]}]}
    hook |= {"sideEffects": "None", "admissionReviewVersions": ["v1"]}
    return thing("ValidatingWebhookConfiguration", "all", "admissionregistration.k8s.io/v1", webhooks=[hook])


RELABELLED = {"selector": {"matchLabels": {"app": "new"}}, "template": {"metadata": {"labels": {"app": "new"}}}}
CASES = {
    "a webhook is not registered": (webhook(1), webhook(2), ""),
    "an image": (workload(), workload(image="shop:2"), ""),
    "a selector": (workload(), workload(**RELABELLED), "immutable: spec.selector"),
    "a typo": (workload(), workload(replica=2), "error: replica"),
    "a wrong type": (None, workload(replicas="two"), "error: replicas"),
    "a privileged Pod": (None, workload(container={"securityContext": {"privileged": True}}), ""),
    "a hook": (
        workload("Job", pod={"restartPolicy": "Never"}),
        annotated(workload("Job", image="shop:2", pod={"restartPolicy": "Never"}), hook="PreSync"),
        "",
    ),
    "a CRD's own rule": (disk("s"), disk("m"), "immutable: size is fixed"),
    "a CRD's schema": (None, disk(1), "error: spec.size"),
    "no CRD": (None, thing("Tape", api_version="example.com/v1"), ""),
    "a removed version": (None, thing("PodDisruptionBudget", api_version="policy/v1beta1"), "error: has no"),
    "a claim grows": (claim("1Gi"), claim("2Gi"), ""),
    "a claim shrinks": (claim("3Gi"), claim("1Gi"), "immutable: storage"),
    "a Secret": (
        None,
        thing("Secret", type="kubernetes.io/dockerconfigjson", stringData={".dockerconfigjson": "qq7zz"}),
        "error: docker",
    ),
}


@pytest.fixture(scope="module")
def validated(tmp_path_factory):
    """Each case has the same object's name, as a cluster of its own."""
    changes = []
    for name, (*sides, _) in CASES.items():
        before, after = (side and merge_patch(side, {"metadata": {"namespace": "shop"}}) for side in sides)
        changes.append(change_between(name, before, after, OWNER._replace(name=name)))
    plan = Plan(changes)
    with api_server(tmp_path_factory.mktemp("server")) as kubeconfig:
        asyncio.run(validate(plan, [_CRD], Secrets(each.after for each in changes), kubeconfig))
    return plan


@pytest.mark.parametrize("name", CASES)
def test_the_server_decides(validated, name):
    (change,) = (each for each in validated.changes if each.cluster == name)
    found = [("error", each.message) for each in validated.errors if each.owner.name == name]
    found += [("immutable", change.risks["immutable"])] if "immutable" in change.risks else []
    verdict, _, words = CASES[name][2].partition(": ")
    assert [(each, words in text) for each, text in found] == [(verdict, True)] * bool(verdict), found


def test_what_could_not_be_tried_is_named_and_no_secret_is_quoted(validated):
    assert [note for note in validated.notes if "Tape" in note and "no CRD" in note]
    assert "qq7zz" not in str(validated.errors)
