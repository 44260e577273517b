"""A plan renders only what may have changed. It must still equal the difference between two full renders."""

import json
from collections import defaultdict

import pytest

from kubebus_engine import dig
from kubebus_runtime import CLUSTER_ANNOTATION
from tests.plan.repositories import KINDS, URL, Generated
from tests.support.services import kubebus


def rendered(gitops):
    """The forms of each object, from `kubebus render`. Several roots may want one."""
    result = kubebus("render", "--workloads", "-o", "json", "--repo", f"{URL}=.", "roots", cwd=gitops.folder)
    assert result.returncode == 0, result.stderr
    found = defaultdict(list)
    for each in json.loads(result.stdout)["items"]:
        cluster = dig(each, "metadata", "annotations", CLUSTER_ANNOTATION, default="in-cluster")
        found[cluster, each["kind"], each["metadata"].get("namespace", ""), each["metadata"]["name"]].append(each)
    return found


def check(gitops, seed, kinds, edits):
    model = Generated(seed, kinds)
    gitops.commit(files := model.files())
    before, compared = rendered(gitops), 0
    for _ in range(edits):
        model.edit()
        gitops.commit(dict.fromkeys(files) | (files := model.files()))
        after, plan = rendered(gitops), gitops.plan("--base", "HEAD~", "--head", "HEAD")
        shared = {place for side in (before, after) for place, forms in side.items() if len(forms) > 1}
        expected = {
            place: "create" if place not in before else "update" if place in after else "delete"
            for place in {*before, *after} - shared
            if before.get(place) != after.get(place)
        }
        found = {(c["cluster"], c["kind"], c["namespace"], c["name"]): c["action"] for c in plan["changes"]}
        assert {place: action for place, action in found.items() if place not in shared} == expected
        assert plan == gitops.plan("--base", "HEAD~", "--head", "HEAD", "--all")
        before, compared = after, compared + len(expected)
    assert compared


@pytest.mark.parametrize("seed", range(2))
def test_with_plain_manifests(gitops, seed):
    check(gitops, seed, ["plain"], edits=4)


def test_with_charts_kustomizations_and_jsonnet(gitops, renderers):
    check(gitops, 7, KINDS, edits=3)
