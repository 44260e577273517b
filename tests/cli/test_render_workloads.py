"""`kubebus render` with the application worker, from sets and apps of apps down to workloads."""

import json

import pytest

from kubebus.stack.programs import program
from kubebus_engine import dig, dump_yaml
from tests.support.git import Repository, write_files
from tests.support.services import kubebus

URL = "https://git.example.com/acme/gitops"
CLUSTER = "kubebus.dev/cluster"


def thing(kind, name, api_version="v1", namespace=None, **fields):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata} | fields


def argo(kind, name, namespace="argocd", **spec):
    return thing(kind, name, "argoproj.io/v1alpha1", namespace, spec=spec)


def app(name, path, to="shop", cluster="in-cluster", namespace="argocd", **source):
    source, destination = {"repoURL": URL, "path": path} | source, {"name": cluster, "namespace": to}
    return argo("Application", name, namespace, project="default", source=source, destination=destination)


def config_map(name, **data):
    return thing("ConfigMap", name, data=data)


def render(folder, *arguments, files=None, path="."):
    write_files(folder, files or {})
    done = kubebus("render", path, "-o", "json", f"--repo={URL}=.", *arguments or ["--workloads"], cwd=folder)
    done.objects = json.loads(done.stdout)["items"]
    done.names = [f"{each['kind']} {each['metadata']['name']}" for each in done.objects]
    return done


def test_an_app_of_apps_leads_through_a_set_to_workloads_in_other_clusters(tmp_path):
    template = app("web-{{name}}", "web", cluster="{{name}}")
    elements = [{"list": {"elements": [{"name": "east"}, {"name": "west"}]}}]
    sets = argo(
        "ApplicationSet", "web", None, generators=elements, template={k: template[k] for k in ("metadata", "spec")}
    )
    secret = thing("Secret", "login", stringData={"password": "hunter2"})
    files = {
        "root.yaml": [app("root", "apps", "argocd")],
        "apps/web.yaml": [sets],
        "web/all.yaml": [config_map("web"), secret],
    }

    done = render(tmp_path, files=files)

    assert (done.returncode, done.stderr) == (0, "")
    assert done.names == [
        "ApplicationSet web",
        "Application web-east",
        "Application web-west",
        *["ConfigMap web", "Secret login"] * 2,
    ]
    assert [dig(each, "metadata", "annotations", CLUSTER) for each in done.objects[3:]] == [
        "east",
        "east",
        "west",
        "west",
    ]
    assert {each["metadata"]["namespace"] for each in done.objects[3:]} == {"shop"}
    assert not any(text in done.stdout for text in ("hunter2", "aHVudGVyMg", '"uid"'))
    assert render(tmp_path, "--worker=application").objects == done.objects
    assert render(tmp_path, "--expand").names == ["Application web-east", "Application web-west"]


def test_a_root_that_another_renders_counts_once_in_its_rendered_form(tmp_path):
    raw = app("web", "missing", directory={"exclude": "*"})
    files = {
        "roots/root.yaml": [app("root", "apps", "argocd"), raw],
        "apps/web.yaml": [app("web", "web")],
        "web/all.yaml": [config_map("web")],
    }
    done = render(tmp_path, files=files, path="roots")
    assert (done.names, done.stderr) == (["Application web", "ConfigMap web"], "")


def test_a_folder_may_hold_charts_and_kustomizations_that_rename_roots(tmp_path):
    program("helm"), program("kubectl")  # so that the fast tests leave it out
    files = {
        "root.yaml": [app("root", "apps", "argocd")],
        "apps/kustomization.yaml": "namePrefix: prod-\nresources: [web.yaml]\npatches: [{path: patch.yaml}]",
        "apps/web.yaml": [app("web", "chart")],
        "apps/patch.yaml": [argo("Application", "web", destination={"namespace": "prod"})],
        "chart/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0",
        "chart/values.yaml": "replicas: 1",
        "chart/templates/map.yaml": dump_yaml(
            config_map("{{ .Release.Name }}", on="{{ .Capabilities.KubeVersion.Minor }}")
        ),
    }
    done = render(tmp_path, "--workloads", "--kube-version=1.29.0", files=files)
    assert (done.names, done.stderr) == (["Application prod-web", "ConfigMap prod-web"], "")
    assert (done.objects[1]["metadata"]["namespace"], done.objects[1]["data"]) == ("prod", {"on": "29"})


def test_one_fault_hides_neither_siblings_nor_their_faults(tmp_path):
    narrow = argo("AppProject", "default", sourceRepos=["*"], destinations=[{"name": "*", "namespace": "shop"}])
    apps = [app("absent", "nowhere"), app("barred", "web", "other"), app("good", "web"), app("wide", "role")]
    role = thing("ClusterRole", "wide", "rbac.authorization.k8s.io/v1")
    done = render(
        tmp_path, files={"apps.yaml": [narrow, *apps], "web/a.yaml": [config_map("a")], "role/a.yaml": [role]}
    )

    assert (done.returncode, done.names) == (1, ["ConfigMap a"])
    absent, barred, wide = done.stderr.splitlines()
    assert absent.startswith("error: apps.yaml:") and "nowhere" in absent
    assert "Application argocd/barred" in barred and "project default" in barred
    assert "Application argocd/wide" in wide and "ClusterRole" in wide


def test_a_pinned_revision_stays_pinned(tmp_path):
    repository = Repository(tmp_path / "clone")
    apps = [app("pinned", "web", "old", targetRevision="v1"), app("following", "web", "new")]
    repository.commit({"apps.yaml": apps, "web/a.yaml": [config_map("a", version="1")]})
    repository.git("tag", "v1")
    done = render(repository.folder, files={"web/a.yaml": [config_map("a", version="2")]})
    assert {each["metadata"]["namespace"]: each["data"]["version"] for each in done.objects} == {"old": "1", "new": "2"}


def test_a_cycle_ends_with_a_message_and_a_root_may_deploy_itself(tmp_path):
    files = {"a/b.yaml": [app("b", "b", "argocd")], "b/a.yaml": [app("a", "a", "argocd")]}
    done = render(tmp_path, files=files | {"self/self.yaml": [app("self", "self", "argocd")]})
    assert sorted(done.names) == ["Application a", "Application b", "Application self"]
    assert (
        done.stderr
        == "note: a cycle, in which each root counts once: "
        + " -> ".join(f"Application argocd/{name}" for name in "bab")
        + "\n"
    )


def test_two_roots_that_want_one_object_are_named(tmp_path):
    done = render(
        tmp_path, files={"apps.yaml": [app("one", "web"), app("two", "web")], "web/a.yaml": [config_map("a")]}
    )
    assert (done.returncode, done.names) == (0, ["ConfigMap a"])
    assert "ConfigMap shop/a is deployed by both Application argocd/one and Application argocd/two" in done.stderr


def test_a_kind_that_is_nearly_ours_is_named(tmp_path):
    done = render(tmp_path, files={"a.yaml": [app("a", "web") | {"kind": "Aplication"}]})
    assert (done.returncode, "did you mean kind: Application?" in done.stderr) == (1, True)


@pytest.mark.parametrize("home", ["argocd", "openshift-gitops"])
def test_a_root_with_no_namespace_may_deploy_itself(tmp_path, home):
    files = {"apps/all.yaml": [app("root", "apps", home, namespace=None), config_map("a")]}
    done = render(tmp_path, files=files)
    assert (sorted(done.names), done.stderr) == (["Application root", "ConfigMap a"], "")


def test_a_file_that_no_server_would_take_hides_no_other(tmp_path):
    files = {"apps.yaml": [app("web", "web")], "web/a.yaml": [config_map("a")], "other.yaml": "kind: Pod\nmetadata: ["}
    done = render(
        tmp_path, files=files | {"label.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {a: 1}}}"}
    )
    assert (done.returncode, done.names) == (2, ["ConfigMap a"])
    assert [line.split(":")[1] for line in done.stderr.splitlines()] == [" other.yaml", " label.yaml"]
