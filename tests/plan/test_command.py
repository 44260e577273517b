"""`kubebus plan`, on small repositories."""

import os
import re

import pytest

from kubebus.demo import plan as demo
from kubebus.demo.chart_server import ChartServer
from kubebus.demo.tour import example
from kubebus.plan.mentions import ROOTS
from kubebus.workers import NAMES, load_worker
from kubebus_engine import dump_yaml, merge_patch
from kubebus_routes.settings import Settings
from tests.plan.objects import thing, workload
from tests.plan.repositories import ARGO, URL, application, config, spec
from tests.plan.scenes import NEW_IMAGE, PARENT, SHOP, brief, chart, failures, planned, templated
from tests.support.git import Repository, write_files
from tests.support.pages import CHECKOUT
from tests.support.services import kubebus


def test_the_table_of_roots_is_the_workers_own():
    for name in NAMES:
        group, kinds = ROOTS[name]
        # A Promotion is a request that a person makes of a live cluster.
        own = {root.model.KIND.group_kind for root in load_worker(name).roots if root.model.KIND.kind != "Promotion"}
        assert {each for each in own if each.group} == {(group, kind) for kind in kinds.split()}


def test_an_edit_in_the_working_tree(gitops):
    plan = planned(gitops, SHOP, NEW_IMAGE | {"apps/shop/untracked.yaml": [config("new", 1)]})
    assert (plan["base"], plan["head"], plan["errors"]) == (gitops.git("rev-parse", "HEAD"), None, [])
    assert brief(plan) == ["create ConfigMap new", "update Deployment web restart"]
    assert {(each["cluster"], each["namespace"], each["owner"]["name"]) for each in plan["changes"]} == {
        ("in-cluster", "shop", "shop")
    }


def test_a_pull_request_shows_only_its_own_commits(gitops):
    gitops.commit(SHOP)
    gitops.git("switch", "-qc", "feature")
    head = gitops.commit(NEW_IMAGE)
    gitops.git("switch", "-q", "main")
    gitops.commit({"apps/shop/later.yaml": [config("later", 1)]})
    plan = gitops.plan("--base", "main", "--head", "feature")
    assert (plan["head"], brief(plan)) == (head, ["update Deployment web restart"])


@pytest.mark.parametrize(
    ("flags", "code"),
    [("", 0), ("--exit-code", 1), ("--fail-on data-loss,restart", 1), ("--fail-on data-loss --fail-on shared", 0)],
)
def test_exit_codes(gitops, flags, code):
    assert planned(gitops, SHOP, NEW_IMAGE, *flags.split(), code=code)["changes"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--base nowhere", "no revision nowhere"),
        ("--head=--output=x", "no revision --output"),
        ("--fail-on dataloss", "choose from data-loss"),
        ("missing", "missing is on neither side"),
        ("--repo x", "URL=DIR"),
        ("--repo https://a.example.com/b=missing", "missing is not a folder"),
        ("--with missing.yaml", "missing.yaml"),
        ("--kube-version new", "--kube-version"),
    ],
)
def test_bad_usage(gitops, flags, words):
    gitops.commit(SHOP)
    result = kubebus("plan", *flags.split(), cwd=gitops.folder)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr


@pytest.mark.parametrize(
    ("source", "follows"),
    [
        ({"repoURL": "git@git.example.com:Acme/GitOps"}, True),
        ({"repoURL": "ssh://git@git.example.com:22/acme/gitops.git/", "targetRevision": "main"}, True),
        ({"targetRevision": "refs/heads/main"}, True),
        ({"targetRevision": "v1"}, False),
        ({"targetRevision": "stable"}, False),
    ],
)
def test_which_sources_follow_the_change(gitops, source, follows):
    gitops.commit(SHOP | {"roots/shop.yaml": [application("shop", source)]})
    gitops.git("tag", "v1")
    gitops.git("branch", "stable")
    plan = planned(gitops, {}, NEW_IMAGE, "--all")
    assert (bool(plan["changes"]), plan["errors"]) == (follows, [])
    assert gitops.plan()["changes"] == plan["changes"]


def test_a_fork_is_told_how_to_name_this_repository(gitops):
    gitops.git("remote", "set-url", "origin", "https://git.example.com/me/fork")
    plan = planned(gitops, SHOP, NEW_IMAGE)
    assert (plan["changes"], [f"--repo {URL}=." in note for note in plan["notes"]]) == ([], [True])
    assert gitops.plan(f"--repo={URL}=.")["changes"]


def test_a_refused_set_is_an_error_of_the_changes_that_it_would_deploy(gitops):
    template = {
        "metadata": {"name": "{{path.basename}}"},
        "spec": spec("a", {"path": "{{path}}", "kustomize": {"version": "v4"}}),
    }
    generators = [{"git": {"repoURL": URL, "revision": "HEAD", "directories": [{"path": "apps/*"}]}}]
    refused = thing("ApplicationSet", "all", ARGO, spec={"generators": generators, "template": template})
    plan = planned(gitops, SHOP | {"roots/shop.yaml": [refused]}, {"README.md": "new"})
    assert (plan["errors"], ["argocd/all" in note for note in plan["notes"]]) == ([], [True])
    assert failures(planned(gitops, {}, NEW_IMAGE, code=1)) == [("all", "both")]


def test_roots_from_elsewhere_plan_an_apps_own_repository(gitops, tmp_path):
    roots = write_files(tmp_path / "roots", {"shop.yaml": [application("shop")]})
    plan = planned(gitops, {"apps/shop/all.yaml": SHOP["apps/shop/all.yaml"]}, NEW_IMAGE, "--with", roots)
    assert brief(plan) == ["update Deployment web restart"]


def test_applications_that_only_another_repository_holds(gitops, tmp_path):
    other, url = Repository(tmp_path / "other"), "https://git.example.com/acme/platform"
    other.commit({"roots/shop.yaml": [application("shop")]})
    files = {"apps/shop/all.yaml": SHOP["apps/shop/all.yaml"], "known.yaml": [application("known")]}
    plan = planned(gitops, files | {"apps/known/all.yaml": [config("known", 1)]}, NEW_IMAGE)
    assert (plan["changes"], plan["notes"][0].partition(";")[0]) == (
        [],
        "no root that was found reads apps/shop/all.yaml",
    )

    gitops.commit(files | {"parent.yaml": [application("parent", {"repoURL": url, "path": "roots"})]})
    plan = planned(gitops, {}, NEW_IMAGE, "--repo", f"{url}={other.folder}")
    assert (brief(plan), plan["notes"]) == (["update Deployment web restart"], [])

    gitops.commit(files)
    plan = planned(gitops, {}, {"apps/known/all.yaml": [config("known", 2)]})
    assert (len(plan["changes"]), ["argocd/parent; --all" in note for note in plan["notes"]]) == (1, [True])


def test_moving_a_pin_and_other_repositories(gitops, tmp_path):
    first = gitops.commit(SHOP)
    second = gitops.commit(NEW_IMAGE)
    other = write_files(tmp_path / "other", {"one/a.yaml": [config("far", 1)], "two/a.yaml": [config("far", 2)]})
    far, mirror = "https://git.example.com/far", "https://mirror.example.com/gitops"

    def roots(commit, path):
        pinned = application("shop", {"repoURL": mirror, "targetRevision": commit})
        return {"roots/shop.yaml": [pinned, application("far", {"repoURL": far, "path": path})]}

    plan = planned(gitops, roots(first, "one"), roots(second, "two"), f"--repo={far}={other}", f"--repo={mirror}=.")
    assert brief(plan) == ["update ConfigMap far", "update Deployment web restart"]


def test_an_app_of_apps_counts_each_root_once(gitops):
    plan = planned(gitops, SHOP | {"roots/parent.yaml": [PARENT]}, NEW_IMAGE)
    assert brief(plan) == ["update Deployment web restart"]
    assert [each["name"] for each in plan["changes"][0]["via"]] == ["parent"]


def test_a_root_that_its_parent_drops_goes_though_its_file_stays(gitops):
    narrower = merge_patch(PARENT, {"spec": {"source": {"directory": {"exclude": "shop.yaml"}}}})
    plan = planned(gitops, SHOP | {"parent.yaml": [PARENT]}, {"parent.yaml": [narrower]})
    assert brief(plan) == ["delete Application shop", "delete ConfigMap old", "delete Deployment web"]


def test_a_new_parent_creates_no_workload_and_a_wider_one_does(gitops):
    assert brief(planned(gitops, SHOP, {"parent.yaml": [PARENT]})) == ["create Application shop"]
    narrower = merge_patch(PARENT, {"spec": {"source": {"directory": {"exclude": "shop.yaml"}}}})
    write_files(gitops.folder, {"parent.yaml": [narrower]})
    assert "create Deployment web" in brief(planned(gitops, {}, {"parent.yaml": [PARENT]}))


def test_what_a_leftover_root_deploys_stays_too(gitops):
    parent = merge_patch(PARENT, {"spec": {"syncPolicy": {"automated": {"prune": False}}}})
    plan = planned(gitops, SHOP | {"roots/parent.yaml": [parent]}, {"roots/shop.yaml": None})
    assert [(each["action"], each["risks"]) for each in plan["changes"]] == [("delete", ["left-behind"])] * 3


def test_a_cycle_ends_with_a_message(gitops):
    here = {"name": "in-cluster", "namespace": "argocd"}
    files = {f"apps/{a}/root.yaml": [application(b, destination=here)] for a, b in ("ab", "ba")}
    plan = planned(gitops, files, {"apps/a/new.yaml": [config("new", 1)]})
    assert brief(plan) == ["create ConfigMap new"]
    assert any("cycle" in note for note in plan["notes"])


@pytest.mark.parametrize("parent", [{}, {"parent.yaml": [PARENT]}])
@pytest.mark.parametrize(
    "edit",
    [
        {"apps/shop/all.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: [\n"},
        {"roots/shop.yaml": "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: [\n"},
        {"roots/shop.yaml": [application("shop") | {"kind": "Aplication"}]},
        {"roots/shop.yaml": [application("shop") | {"kind": "\uff21pplication"}]},
        {"roots/shop.yaml": [application("shop", {"path": "missing"})]},
        {"roots/shop.yaml": [application("shop", {"plugin": {"name": "x"}})]},
    ],
)
def test_a_root_that_fails_is_named_and_deletes_nothing(gitops, edit, parent):
    other = {"other.yaml": [application("other")], "apps/other/a.yaml": [config("other", 1)]}
    plan = planned(gitops, SHOP | other | parent, edit | {"apps/other/a.yaml": [config("other", 2)]}, code=1)
    assert [each for each in brief(plan) if "plication" not in each] == ["update ConfigMap other"]
    assert not [each for each in brief(plan) if each.startswith("delete")]
    assert ("shop", "head") in failures(plan)
    mended = planned(gitops, {}, SHOP)
    assert ("shop", "base") in failures(mended)
    assert not [each for each in brief(mended) if each.startswith("create")]


def test_what_is_broken_and_untouched_is_no_error(gitops):
    broken = {"old.yaml": "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: [\n"}
    broken |= {"roots/gone.yaml": [application("gone")], ".github/ci.yml": "a: [", "values.yaml": "kind: x"}
    plan = planned(gitops, SHOP | broken, NEW_IMAGE | {".github/ci.yml": "b: [", "values.yaml": "kind: y"})
    assert (len(plan["changes"]), plan["errors"]) == (1, [])
    assert [note.partition(";")[0] for note in plan["notes"]] == ["no root that was found reads values.yaml"]


def test_an_object_that_an_untouched_root_wants_too(gitops):
    second = {"roots/b.yaml": [application("b", destination={"name": "in-cluster", "namespace": "shop"})]}
    second["apps/b/own.yaml"] = [config("own", 1)]
    assert brief(planned(gitops, SHOP | second, {"apps/b/a.yaml": [config("old", 1)]})) == [
        "update ConfigMap old shared"
    ]
    assert brief(planned(gitops, {}, {"apps/b/a.yaml": None})) == []


def test_renaming_an_application_endangers_its_data(gitops):
    files = SHOP | {"apps/shop/claim.yaml": [thing("PersistentVolumeClaim")]}
    renamed = merge_patch(application("shop"), {"metadata": {"name": "store"}})
    assert brief(planned(gitops, files, {"roots/shop.yaml": [renamed]})) == [
        "update PersistentVolumeClaim web data-loss"
    ]


def test_ignored_differences_get_a_note(gitops):
    rule = {"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/replicas"]}
    files = {"shop.yaml": [application("shop", ignoreDifferences=[rule])], "apps/shop/a.yaml": [workload(replicas=1)]}
    plan = planned(gitops, files, {"apps/shop/a.yaml": [workload(replicas=2)]})
    assert (plan["changes"], ["ignoreDifferences" in note for note in plan["notes"]]) == ([], [True])


def test_a_changed_project_can_refuse_an_untouched_application(gitops):
    def project(namespace):
        rules = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": namespace}]}
        return {"project.yaml": [thing("AppProject", "default", ARGO, spec=rules)]}

    plan = planned(gitops, SHOP | project("*"), project("other"), code=1)
    assert (plan["changes"], failures(plan)) == ([], [("shop", "head")])


def test_a_cluster_generator_names_with_and_then_uses_it(gitops, tmp_path):
    template = {"metadata": {"name": "shop-{{name}}"}}
    template["spec"] = spec("shop", {}, destination={"name": "{{name}}", "namespace": "shop"})
    generators = [{"clusters": {"selector": {"matchLabels": {"env": "prod"}}}}]
    fleet = thing("ApplicationSet", "shops", ARGO, spec={"generators": generators, "template": template})
    plan = planned(gitops, SHOP | {"roots/shop.yaml": [fleet]}, NEW_IMAGE)
    assert "--with" in str(plan["notes"])
    labels = {"argocd.argoproj.io/secret-type": "cluster", "env": "prod"}
    secrets = [
        thing("Secret", name, metadata={"labels": labels}, stringData={"name": name, "server": f"https://{name}.test"})
        for name in ("europe", "us")
    ]
    plan = gitops.plan("--with", write_files(tmp_path / "with", {"clusters.yaml": secrets}))
    assert [(each["cluster"], each["via"][0]["name"]) for each in plan["changes"]] == [
        ("europe", "shops"),
        ("us", "shops"),
    ]


def test_path_limits_the_roots(gitops):
    other = {"other/root.yaml": [application("other", {"path": "apps/shop"})]}
    gitops.commit(SHOP | other)
    write_files(gitops.folder, NEW_IMAGE)
    assert len(gitops.plan()["changes"]) == 2
    result = kubebus("plan", ".", cwd=gitops.folder / "other")
    assert "1 to update" in result.stdout
    assert "Application argocd/other" in result.stdout


def test_a_tenant_gives_its_routes(gitops, renderers):
    (tenant,) = (each for each in example("tenant.yaml") if each["kind"] == "Tenant")
    charts = f"--repo={Settings().source_repo_url}={CHECKOUT / 'cli/kubebus/demo/repository'}"
    plan = planned(gitops, {"README.md": ""}, {"tenant.yaml": example("tenant.yaml")}, charts)
    assert {(each["action"], each["owner"]["name"]) for each in plan["changes"] if each["kind"] == "Route"} == {
        ("create", tenant["metadata"]["name"])
    }


def test_a_pipeline_gives_a_set_and_its_applications(gitops):
    everything = example("pipeline.yaml")
    plan = planned(gitops, {"pipeline.yaml": everything[:-1]}, {"pipeline.yaml": everything})
    made = [each for each in plan["changes"] if each["kind"] == "Application"]
    assert [(each["action"], each["via"][0]["kind"]) for each in made] == [("create", "CDPipeline")] * 2


@pytest.mark.parametrize("field", ["name", "cdPipeline"])
def test_renaming_a_stage_is_refused_as_the_worker_would(gitops, field):
    *others, stage = example("pipeline.yaml")
    edited = merge_patch(stage, {"spec": {field: "other"}})
    plan = planned(gitops, {"pipeline.yaml": [*others, stage]}, {"pipeline.yaml": [*others, edited]}, code=1)
    assert plan["changes"] == []
    assert f"it has workloads under the spec.{field} {stage['spec'][field]}, which stay" in str(plan["errors"])


def test_a_profile_follows_a_clusters_label_and_an_untouched_one_costs_no_download(gitops, renderers):
    with ChartServer() as charts:
        charts.publish("3.2.5", "3.2.6")
        namespace, cluster, profile = example("profile.yaml")
        profile["spec"]["helmCharts"][0]["repositoryURL"] = charts.url
        far = application("far", {"repoURL": charts.url, "chart": "signpost", "targetRevision": "3.2.5", "path": None})
        newer = merge_patch(cluster, {"metadata": {"labels": {"k8s-version": "v1.30.0"}}})
        files = SHOP | {"profile.yaml": [namespace, profile], "cluster.yaml": [cluster], "far.yaml": [far]}
        plan = planned(gitops, files, {"cluster.yaml": [newer]})
    (change,) = (each for each in plan["changes"] if each["kind"] == "ConfigMap")
    assert (change["cluster"], change["owner"]["kind"]) == ("clusters/harbour", "ClusterProfile")
    assert "3.2.6" in change["diff"]
    plan = planned(gitops, {}, NEW_IMAGE)  # the server has gone
    assert (brief(plan), plan["errors"], plan["notes"]) == (["update Deployment web restart"], [], [])


def test_generated_values_are_no_change_and_the_cluster_is_as_given(gitops, renderers):
    random = templated("Secret", "stringData", "{{ randAlphaNum 20 }}")
    version = '{{ .Capabilities.KubeVersion.Minor }}-{{ .Capabilities.APIVersions.Has "a.io/v1" }}'
    after = {"apps/shop/templates/new.yaml": templated("ConfigMap", "data", version)}
    plan = planned(gitops, chart(secret=random), after, "--kube-version=1.27", "--api-versions=a.io/v1")
    assert brief(plan) == ["create ConfigMap made"]
    assert "27-true" in plan["changes"][0]["diff"]


def test_a_kustomization_renames_the_roots_in_its_files(gitops, renderers):
    kustomization = "namePrefix: eu-\nresources: [shop.yaml]\n"
    plan = planned(gitops, SHOP | {"parent.yaml": [PARENT], "roots/kustomization.yaml": kustomization}, NEW_IMAGE)
    assert [(each["owner"]["name"], each["risks"]) for each in plan["changes"]] == [("eu-shop", ["restart"])]


def test_a_kustomization_of_roots_that_is_applied_by_hand(gitops, renderers):
    def overlay(namespace):
        patch = f"- {{op: replace, path: /spec/destination/namespace, value: {namespace}}}"
        text = f"resources: [../roots]\npatches: [{{target: {{kind: Application}}, patch: '{patch}'}}]\n"
        return {"prod/kustomization.yaml": text}

    plan = planned(gitops, SHOP | {"roots/kustomization.yaml": "resources: [shop.yaml]"} | overlay("a"), overlay("b"))
    assert {(each["action"], each["namespace"]) for each in plan["changes"]} == {("delete", "a"), ("create", "b")}


def test_the_readme_shows_the_demos_plan(tmp_path, renderers):
    demo.prepare(tmp_path / "gitops")
    shown = demo.summary(tmp_path / "gitops", os.environ["PATH"])
    assert shown.partition(" to the working tree)")[2] + "```" in (CHECKOUT / "README.md").read_text()


def test_validate(gitops):
    plan = planned(gitops, SHOP, {"apps/shop/all.yaml": [workload(replica=2), config("old", 2)]}, "--validate", code=1)
    assert (failures(plan), "spec.replica" in plan["errors"][0]["message"]) == ([("shop", "head")], True)


def test_a_profiles_manifests(gitops):
    def policies(password, *more):
        text = "---\n".join(map(dump_yaml, [thing("Secret", stringData={"password": password}), *more]))
        held = thing("ConfigMap", "policies", metadata={"namespace": "clusters"}, data={"all.yaml": text})
        return {"policies.yaml": [held]}

    namespace, cluster, profile = example("profile.yaml")
    references = [{"kind": "ConfigMap", "name": "policies", "namespace": "clusters"}]
    profile = merge_patch(profile, {"spec": {"helmCharts": None, "policyRefs": references}})
    files = {"profile.yaml": [namespace, cluster, profile]} | policies("first-1", thing("PersistentVolumeClaim"))
    plan = planned(gitops, files, policies("second-2"))
    assert brief(plan) == ["delete PersistentVolumeClaim web data-loss", "update Secret web"]
    assert "(changed)" in str(plan)
    assert not {"first-1", "second-2"} & set(re.findall(r"\w+-\d", str(plan)))
    leaving = merge_patch(profile, {"spec": {"stopMatchingBehavior": "LeavePolicies"}})
    plan = planned(gitops, {"profile.yaml": [namespace, cluster, leaving]}, {"profile.yaml": [namespace, cluster]})
    assert "delete Secret web left-behind" in brief(plan)
