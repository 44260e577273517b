"""A slip in one of our kinds is named, with the nearest right spelling."""

import copy

import pytest

from kubebus.demo.tour import example as example_file
from kubebus.installation import example_objects
from kubebus.workers import built_in_workers, load_worker
from kubebus_engine import kind_of, merge_patch
from kubebus_helm_template.models import ClusterProfile, ClusterSummary
from kubebus_runtime import Stalled
from kubebus_runtime.offline.near_misses import near_miss
from kubebus_runtime.testing import Harness

WORKERS = built_in_workers()
MODELS = {model.KIND: model for each in WORKERS for model in (*(root.model for root in each.roots), *each.inputs)}
EXAMPLES = {each["kind"]: each for each in example_objects() if kind_of(each) in MODELS}
FREE_MAPS = ("matchLabels", "labels", "annotations", "podTemplate", "gitlabYml", "servers")


def paths(value, path):
    """Of each field, down to the maps whose keys are the user's."""
    for step, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield from [(*path, step)] * isinstance(step, str)
        yield from paths(item, (*path, step)) if step not in FREE_MAPS else ()


@pytest.mark.parametrize("kind", EXAMPLES)
@pytest.mark.parametrize("slip", [str.upper, lambda name: name + name[-1]], ids=["case", "doubled"])
def test_each_misspelt_field_of_the_examples_is_named(kind, slip):
    example = EXAMPLES[kind]
    model = MODELS[kind_of(example)]
    assert model.refusals(example) == []
    for *parents, name in paths({"spec": example.get("spec", {})}, ()):
        manifest = place = copy.deepcopy(example)
        for step in parents:
            place = place[step]
        place[slip(name)] = place.pop(name)
        (refusal,) = model.refusals(manifest)
        assert f"{slip(name)} is not a known field" in refusal and refusal.endswith(f"{name}?")


@pytest.mark.parametrize(
    ("kind", "edit", "meant"),
    [
        ("Stage", {"spec": {"clustername": "edge"}}, "spec.clusterName"),
        ("Stage", {"spec": {"cdPipeline": None, "cdpipeline": "store"}}, "spec.cdPipeline"),
        ("Stage", {"spec": {"source": {"libary": {}}}}, "spec.source.library"),
        ("Stage", {"metadata": {"namepsace": "shop"}}, "metadata.namespace"),
        ("Stage", {"metadata": {"annotations": {"kubebus.dev/pause": "true"}}}, "kubebus.dev/paused"),
        ("Tenant", {"spec": {"uiEndpoint": {"tlsSecret": "mine"}}}, "spec.uiEndpoint.tlsSecretName"),
        ("Tenant", {"spec": {"tlsSecretName": "mine"}}, "spec.uiEndpoint.tlsSecretName"),
        ("GitServer", {"spec": {"gituser": "deploy"}}, "spec.gitUser"),
    ],
)
def test_a_slip_stalls_the_object(kind, edit, meant):
    with pytest.raises(Stalled) as raised:
        MODELS[kind_of(EXAMPLES[kind])].parse(merge_patch(EXAMPLES[kind], edit))
    assert f"did you mean {meant}?" in raised.value.condition.message


@pytest.mark.parametrize(
    ("api_version", "kind", "meant"),
    [
        ("v2.edp.epam.com/v1", "stage", "kind: Stage"),
        ("v2.edp.epam.com/v1", "\uff33\uff54\uff41\uff47\uff45", "kind: Stage"),  # in full-width letters
        ("v2.edp.epam.com/v1", "Stages", "kind: Stage"),
        ("v2.edp.epam.com/v1", "CdPipeline", "kind: CDPipeline"),
        ("edp.epam.com/v1", "Stage", "apiVersion: v2.edp.epam.com/v1"),
        ("v1", "Codebase", "apiVersion: v2.edp.epam.com/v1"),
        ("config.projectsveltos.io/v1alpha1", "ClusterProfile", "apiVersion: config.projectsveltos.io/v1beta1"),
        ("config.projectsveltos.io/v1beta1", "SveltosCluster", "apiVersion: lib.projectsveltos.io/v1beta1"),
        ("kubebus.io/v1alpha1", "Tenant", "apiVersion: kubebus.dev/v1alpha1"),
        ("kubebus.dev/v1", "Tennant", "kind: Tenant and apiVersion: kubebus.dev/v1alpha1"),
        ("v2.edp.epam.com/v1", "Stage", None),
        ("v2.edp.epam.com/v1", "CodebaseBranch", None),
        ("v2.edp.epam.com/v1", "CDStageDeploy", None),
        ("config.projectsveltos.io/v1beta1", "ClusterPromotion", None),
        ("lib.projectsveltos.io/v1beta1", "ClusterSet", None),
        ("kargo.akuity.io/v1alpha1", "Stage", None),
        ("capsule.clastix.io/v1beta2", "Tenant", None),
        ("kubeflow.org/v1", "Profile", None),
        ("apps.gitlab.com/v1beta1", "GitLab", None),
    ],
)
def test_a_kind_that_is_nearly_ours_is_named_and_another_products_is_not(api_version, kind, meant):
    found = near_miss({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}}, WORKERS)
    assert found == (meant and f"no worker reads {kind} of {api_version}; did you mean {meant}?")


def test_a_slip_in_an_input_is_named_though_no_pass_reads_it():
    cluster = {"apiVersion": "lib.projectsveltos.io/v1beta1", "kind": "SveltosCluster", "spec": {"pause": True}}
    assert near_miss(cluster, WORKERS) == "spec.pause is not a known field; did you mean spec.paused?"


def test_readiness_checks_are_refused_unless_sveltos_runs_them():
    cluster = {"apiVersion": "lib.projectsveltos.io/v1beta1", "kind": "SveltosCluster"}
    cluster["spec"] = {"readinessChecks": [{"name": "nodes"}]}
    assert near_miss(cluster, WORKERS).startswith("spec.readinessChecks is not supported")
    assert near_miss(cluster | {"status": {"ready": True}}, WORKERS) is None


@pytest.mark.parametrize("instead", [{"clusterselector": {"matchLabels": {"env": "staging"}}}, {"setRefs": ["a"]}])
def test_a_refused_way_to_choose_clusters_withdraws_nothing(instead):
    site = Harness(load_worker("helm-template"), *example_file("profile.yaml"))
    (summary,) = site.run().list(ClusterSummary)
    site.patch(ClusterProfile, "signpost", {"spec": {"clusterSelector": None} | instead})
    run = site.run()
    assert [each["spec"] for each in run.list(ClusterSummary)] == [summary["spec"]]
    assert f"spec.{min(instead)} is not" in run.get(ClusterProfile, "signpost")["status"]["conditions"][0]["message"]
