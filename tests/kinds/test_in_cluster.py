"""Our CRDs beside upstream's in a real API server, and what the last release stored under its open ones."""

import copy

import pytest

from kubebus.crds import install_crds
from kubebus.installation import example_objects
from kubebus_engine import ApiError, key_of, kind_of, merge_patch
from kubebus_runtime import CRD, Kind, stand_in_crd
from tests.kinds.upstream import our_crds, upstream_crds
from tests.support.waiting import eventually

EXAMPLES = {each["kind"]: each for each in example_objects()}
CHART = {"repositoryURL": "https://a", "repositoryName": "a", "chartName": "a", "chartVersion": "1"}
CHART |= {"releaseName": "a", "releaseNamespace": "a"}
JOB = {"name": "a", "featureID": "Helm", "jobCheck": {"jobRef": {"kind": "Secret", "name": "a", "namespace": "a"}}}
EDITS = [
    ("Stage", {}, True),
    ("Stage", {"clustername": "edge"}, False),
    ("Stage", {"triggerType": "auto"}, False),
    ("Stage", {"order": None}, False),
    ("ClusterProfile", {"helmCharts": [CHART | {"options": {"upgradeOptions": {}}}], "maxUpdate": "30%"}, True),
    ("ClusterProfile", {"helmCharts": [CHART | {"repositoryURL": "gitrepository://a/b", "chartName": ""}]}, True),
    ("ClusterProfile", {"helmCharts": [CHART | {"chartVersion": ""}]}, False),
    ("ClusterProfile", {"policyRefs": [{"name": "a"}]}, False),
    ("ClusterProfile", {"validateHealths": [JOB]}, True),
    ("ClusterProfile", {"validateHealths": [JOB | {"script": "a"}]}, False),
    ("ClusterProfile", {"maxUpdate": "101%"}, False),
]


def moved(manifest, prefix):
    """The same CRD or object in a group of its own, so that no other test's worker sees it."""
    manifest = copy.deepcopy(manifest)
    if kind_of(manifest) != CRD:
        return manifest | {"apiVersion": f"{prefix}.{manifest['apiVersion']}"}
    spec = manifest["spec"]
    spec["group"] = f"{prefix}.{spec['group']}"
    manifest["metadata"]["name"] = f"{spec['names']['plural']}.{spec['group']}"
    return manifest


@pytest.fixture
def install(cluster):
    installed = {}

    def install(*crds):
        installed.update({key_of(crd): crd for crd in crds})
        return cluster.run(install_crds(cluster.client, crds))

    yield install
    for key in installed:
        cluster.delete(CRD, key.name)


def admitted(cluster, manifest):
    """The spec as it would be stored, or None."""
    try:
        return cluster.run(cluster.client.create(manifest, dry_run=True))["spec"]
    except ApiError as error:
        assert error.status in (400, 422), error
        return None


def test_ours_and_upstreams_admit_refuse_and_default_alike(cluster, namespace, install):
    kinds = [kind_of(EXAMPLES[name]).group_kind for name in ("Stage", "ClusterProfile")]
    install(*(moved(upstream_crds()[kind], "theirs") for kind in kinds))
    for kind, spec, is_valid in EDITS:
        metadata = {"name": "probe", "namespace": namespace if kind == "Stage" else None}
        manifest = merge_patch(EXAMPLES[kind], {"metadata": metadata, "spec": spec})
        ours = admitted(cluster, manifest)
        assert (ours, ours is not None) == (admitted(cluster, moved(manifest, "theirs")), is_valid), spec


@pytest.mark.parametrize(("group", "slip"), [("text", "edge"), ("map", {"name": "edge"})])
def test_what_was_stored_under_an_open_crd_stays_whole_and_can_go(cluster, namespace, install, capsys, group, slip):
    whole = moved(our_crds()[kind_of(EXAMPLES["Stage"]).group_kind], group)
    kind = Kind(f"{group}.v2.edp.epam.com/v1", "Stage")
    install(stand_in_crd(kind, role="input"))
    spec = {"cdPipeline": "a", "name": "a", "namespace": "a", "clustername": slip, "triggerType": "auto"}
    metadata = {"name": "old", "namespace": namespace, "finalizers": ["example.com/held"]}
    cluster.apply({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, "spec": spec})

    install(whole)
    assert "has spec.clustername" in capsys.readouterr().err
    stored = eventually(lambda: "clusterName" in (found := cluster.get(kind, "old", namespace))["spec"] and found)
    assert stored["spec"].items() >= spec.items()
    assert install(stand_in_crd(kind, role="input")) == [whole["metadata"]["name"]], "a partial model replaced it"

    patched = cluster.run(cluster.client.patch(stored, {"status": {"result": "error"}}, subresource="status"))
    assert patched["status"] == {"result": "error"}
    cluster.delete(kind, "old", namespace)
    cluster.patch(kind, "old", namespace, {"metadata": {"finalizers": None}})
    assert cluster.get(kind, "old", namespace) is None

    install(whole)
    typo = merge_patch(moved(EXAMPLES["Stage"], group), {"metadata": {"namespace": namespace}})
    typo["spec"]["clustername"] = slip
    eventually(lambda: admitted(cluster, typo) is None)
    (stage,) = cluster.apply(merge_patch(typo, {"spec": {"clustername": None}}))
    for value in ("b", None):
        with pytest.raises(ApiError, match="immutable"):
            cluster.patch(kind, key_of(stage).name, namespace, {"spec": {"namespace": value}})
