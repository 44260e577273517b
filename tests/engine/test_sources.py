"""Sources, with the real git, helm, kustomize and jsonnet."""

import asyncio
import os

import pytest

from kubebus.demo.chart_server import ChartServer
from kubebus.stack.programs import program
from kubebus_engine import InputError, LocalPaths, RenderContext, SourceError, Sources, SourceSettings, key_of
from kubebus_engine.core.errors import RepositoryUnavailable
from kubebus_engine.sources.access import Access
from kubebus_engine.sources.local import PathOptions
from tests.engine.apps import config_map, deployment
from tests.support.git import Repository, over_http, over_ssh, ssh_folder, write_files

CONTEXT = RenderContext("shop", "team_shop", "prod")
CHART = {
    "Chart.yaml": "{apiVersion: v2, name: values, version: 1.0.0}",
    "values.yaml": "{a: chart, b: chart, c: chart, d: chart}",
    "templates/all.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }}}\n"
    "data: {{ toJson .Values }}",
}
JSONNET = "function(name='default') {apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: name}}"


def below(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "repository")


@pytest.fixture
def with_programs(monkeypatch):
    folders = [str(program(name).parent) for name in ("helm", "kubectl")]
    monkeypatch.setenv("PATH", os.pathsep.join([*folders, os.environ["PATH"]]))


async def render(repository, *more, sources=None, **block):
    sources = sources or Sources(SourceSettings(allow_file_urls=True, seconds=20))
    return await sources.render([{"repoURL": repository.url, "path": "app"} | block, *more], CONTEXT)


def names(manifests):
    return [key_of(each).name for each in manifests]


@pytest.mark.parametrize(
    ("directory", "expected"),
    [
        ({}, ["hidden", "default", "top"]),
        ({"recurse": True, "exclude": "{.*,*.jsonnet}"}, ["deep", "top"]),
        ({"recurse": True, "include": "sub/*"}, ["deep"]),
        ({"include": "*.jsonnet", "jsonnet": {"tlas": [{"name": "name", "value": "$ARGOCD_APP_NAMESPACE"}]}}, ["prod"]),
    ],
)
async def test_a_folder(repository, directory, expected):
    files = {".hidden.yaml": [config_map("hidden")], "top.yml": [config_map("top")], "more.jsonnet": JSONNET}
    repository.commit(below("app", files | {"sub/deep.yaml": [config_map("deep")], "values.yaml": "size: 1"}))
    assert names((await render(repository, directory=directory)).manifests) == expected


@pytest.mark.parametrize(
    ("files", "block", "error"),
    [
        ({"a.yaml": "apiVersion: v1\nkind: Pod\nmetadata: ["}, {}, "app/a.yaml:"),
        ({"a.jsonnet": "importstr '/etc/hostname'"}, {}, "no such file in the repository"),
        ({"a.jsonnet": "error 'stop'"}, {}, "stop"),
        ({}, {"path": "absent"}, "the path absent does not exist"),
        ({}, {"path": "../.."}, "leads outside the repository"),
        ({}, {"targetRevision": "--upload-pack=touch"}, "no branch or tag"),
        ({}, {"repoURL": "ext::sh -c id"}, "is not a git URL"),
        ({}, {"plugin": {}}, "plugins are off"),
        ({"kustomization.yaml": "resources: [../../elsewhere]"}, {}, "leads outside the repository"),
        (CHART, {"helm": {"valueFiles": ["../../secrets.yaml"]}}, "leads outside the repository"),
        (CHART, {"helm": {"valueFiles": ["absent.yaml"]}}, "absent.yaml does not exist"),
        (CHART | {"templates/b.yaml": '{{ fail "stop" }}'}, {}, "helm template failed.*stop"),
    ],
)
async def test_what_cannot_be_rendered_is_refused_by_name(with_programs, repository, files, block, error):
    repository.commit(below("app", files | {"README.md": ""}))
    with pytest.raises(SourceError, match=error):
        await render(repository, **block)


async def test_a_link_that_leaves_the_repository_refuses_all_of_it(repository):
    (repository.folder / "elsewhere").symlink_to("/etc")
    repository.commit({"app/a.yaml": [config_map("a")]})
    with pytest.raises(SourceError, match="the link elsewhere leads outside"):
        await render(repository)


async def test_revisions(repository):
    commits = [repository.commit({"app/a.yaml": [config_map(f"v{number}")]}) for number in range(3)]
    repository.git("tag", "-a", "-m", "annotated", "v1.0.0", commits[0])
    repository.git("tag", "v1.1.0", commits[1])
    repository.git("tag", "twice", commits[0])
    repository.git("branch", "twice", commits[1])
    expected = {"": 2, "main": 2, "v1.0.0": 0, "1.x": 1, "refs/tags/twice": 0, commits[1][:8]: 1, commits[0]: 0}
    for revision, number in expected.items():
        rendered = await render(repository, targetRevision=revision)
        assert (rendered.revisions, names(rendered.manifests)) == ([commits[number]], [f"v{number}"])
    with pytest.raises(SourceError, match="ambiguous"):
        await render(repository, targetRevision="twice")


async def test_a_charts_values_rise_in_precedence_and_may_come_from_another_source(with_programs, repository, tmp_path):
    repository.commit(below("app", CHART))
    (values := Repository(tmp_path / "values")).commit({"prod.yaml": "{b: file, c: file, d: file}"})
    parameters = [{"name": "d", "value": "--x,$ARGOCD_APP_NAME"}]
    helm = {
        "valueFiles": ["$values/prod.yaml"],
        "valuesObject": {"c": "inline", "d": "inline"},
        "parameters": parameters,
    }
    sources, other = Sources(SourceSettings(allow_file_urls=True)), {"repoURL": values.url, "ref": "values"}
    (found,) = (await render(repository, other, sources=sources, helm=helm)).manifests
    assert (found["metadata"]["name"], list(found["data"].values())) == (
        "shop",
        ["chart", "file", "inline", "--x,team_shop"],
    )
    values.commit({"prod.yaml": "b: changed"})
    assert (await render(repository, other, sources=sources, helm=helm)).manifests[0]["data"]["b"] == "changed"


async def test_a_chart_from_a_repository_and_as_a_dependency(with_programs, repository):
    with ChartServer() as charts:
        charts.publish("1.0.0", "1.2.0", "2.0.0")
        direct = await render(repository, repoURL=charts.url, path="", chart="signpost", targetRevision="1.x")
        assert (direct.revisions, direct.manifests[0]["data"]["version"]) == (["1.2.0"], "1.2.0")
        needs = f"dependencies: [{{name: signpost, version: '>1', repository: '{charts.url}'}}]"
        repository.commit({"app/Chart.yaml": f"{{apiVersion: v2, name: umbrella, version: 1.0.0, {needs}}}"})
        assert (await render(repository)).manifests[0]["data"]["version"] == "2.0.0"


async def test_a_kustomization_is_edited_in_a_copy(with_programs, repository):
    base = {"base/kustomization.yaml": "resources: [web.yaml]", "base/web.yaml": [deployment("web")]}
    repository.commit(base | {"app/kustomization.yaml": "resources: [../base]"})
    edits = {"namePrefix": "eu-", "images": ["example.com/main:v2"], "replicas": [{"name": "web", "count": "3"}]}
    sources = Sources(SourceSettings(allow_file_urls=True))
    (web,) = (await render(repository, sources=sources, kustomize=edits)).manifests
    assert (key_of(web).name, web["spec"]["replicas"]) == ("eu-web", 3)
    assert web["spec"]["template"]["spec"]["containers"][0]["image"] == "example.com/main:v2"
    assert names((await render(repository, sources=sources)).manifests) == ["web"]


async def test_over_http_a_commit_is_fetched_once_and_not_lent_to_other_credentials(repository):
    repository.commit({f"{name}/a.yaml": [config_map(name)] for name in "abcd"})
    with over_http(repository.folder.parent, "me:s3cret/:@") as (url, requests):
        sources = Sources()

        def get(path, password):
            block = {"repoURL": f"{url}/repository", "path": path}
            return sources.render([block], CONTEXT, lambda _: Access("me", password), max_age=60)

        rendered = await asyncio.gather(*(get(name, "s3cret/:@") for name in "abcd"))
        assert [names(each.manifests) for each in rendered] == [["a"], ["b"], ["c"], ["d"]]
        assert sum(b"done" in body for body in requests) == 1
        with pytest.raises(RepositoryUnavailable) as refusal:
            await get("a", "wrong-password")
        assert "wrong-password" not in str(refusal.value)


async def test_over_ssh_the_host_must_be_known(repository, monkeypatch):
    monkeypatch.setenv("PATH", os.pathsep.join([os.environ["PATH"], ssh_folder()]))
    repository.commit({"app/a.yaml": [config_map("a")]})
    async with over_ssh(repository.folder.parent) as (url, key, known):

        def get(known_hosts):
            access = Access(ssh_private_key=key, known_hosts=known_hosts)
            return Sources().render([{"repoURL": f"{url}/repository", "path": "app"}], CONTEXT, lambda _: access)

        assert names((await get(known)).manifests) == ["a"]
        with pytest.raises(RepositoryUnavailable, match="Host key verification failed"):
            await get("")


async def test_a_local_folder_has_its_jsonnet_evaluated_and_other_files_noted(tmp_path):
    files = {"a.yaml": [config_map("a")], "b.jsonnet": JSONNET, "renovate.json": "{}", "sub/c.yaml": [config_map("c")]}
    folder, notes = str(write_files(tmp_path, files)), []
    assert names(await LocalPaths([folder], warn=notes.append).read()) == ["a", "c", "default"]
    assert notes == [f"{folder}/renovate.json: skipped, because it holds no Kubernetes objects"]
    assert names(await LocalPaths([folder], PathOptions(exclude=["*.json*"], recurse=False)).read()) == ["a"]
    write_files(tmp_path, below("sub", CHART))
    with pytest.raises(InputError, match="sub: is a chart inside a folder of manifests"):
        await LocalPaths([folder]).read()
    with pytest.raises(InputError, match="are for a chart"):
        await LocalPaths([folder], PathOptions(parameters={"a": "b"})).read()


async def test_a_local_kustomization_is_followed_into_its_base(with_programs, tmp_path):
    files = {"base/kustomization.yaml": "resources: [a.yaml]", "app/kustomization.yaml": "resources: [../base]"}
    paths = LocalPaths([str(write_files(tmp_path, files | {"base/a.yaml": [config_map("a")]}) / "app")])
    before = paths.fingerprint()
    write_files(tmp_path, {"base/a.yaml": [config_map("longer")]})
    assert (paths.fingerprint() != before, names(await paths.read())) == (True, ["longer"])
