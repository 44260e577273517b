"""Sources are read as Argo CD's repository server reads them, and never give less than the whole in silence."""

from dataclasses import replace

import pytest

from kubebus.demo.chart_server import ChartServer
from kubebus_engine import SourceError, Sources, SourceSettings
from kubebus_engine.core.errors import RunFailed
from kubebus_engine.core.globs import matches, matches_doublestar
from kubebus_engine.sources.access import Access
from kubebus_engine.sources.render.kustomization import remote_base
from tests.engine.apps import config_map
from tests.engine.test_sources import CHART, CONTEXT, JSONNET, below, names, with_programs  # noqa: F401
from tests.support.git import Repository, over_http, write_files

URL = "https://git.example.com/shop.git"
real_programs = pytest.mark.usefixtures("with_programs")


def template(name, **data):
    lines = "".join(f"  {key}: {value}\n" for key, value in data.items())
    return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n{lines}"


def chart(name, *dependencies):
    return f"{{apiVersion: v2, name: {name}, version: 1.0.0, dependencies: [{', '.join(dependencies)}]}}"


@pytest.fixture
def render(tmp_path):
    async def render(files, *more, context=CONTEXT, **block):
        sources = Sources(SourceSettings(checkouts={URL: write_files(tmp_path, files)}))
        return await sources.render([{"repoURL": URL} | each for each in ({"path": "app"} | block, *more)], context)

    return render


@real_programs
@pytest.mark.parametrize("block", [{"directory": {"recurse": False, "jsonnet": {}}}, {"helm": {"valueFiles": []}}])
async def test_a_block_of_defaults_does_not_decide_the_type(render, block):
    files = {"kustomization.yaml": "{namePrefix: blue-, resources: [a.yaml]}", "a.yaml": [config_map("a")]}
    assert names((await render(below("app", files | {"b.yaml": [config_map("b")]}), **block)).manifests) == ["blue-a"]


@real_programs
async def test_a_charts_inputs(render):
    override = "Helm: {valueFiles: null, parameters: [{name: tag, value: '1', forcestring: true}]}"
    files = {
        "app/Chart.yaml": chart("app", "{name: inner, version: 1.0.0, repository: 'file://../inner'}"),
        "app/values.yaml": "inner: {retry: null}",
        "app/.helmignore": "sub.yaml",
        "app/.argocd-source-team_shop.yaml": override,
        "app/templates/a.yaml": template(
            "app",
            tag="{{ kindOf .Values.tag }}",
            last="{{ .Values.last }}",
            recent='is-{{ semverCompare ">=1.25" .Capabilities.KubeVersion.Version }}',
        ),
        "envs/z.yaml": "last: top",
        "envs/a/a.yml": "last: nested",
        "inner/Chart.yaml": chart("inner"),
        "inner/values.yaml": "retry: {limit: 5}",
        "inner/.helmignore": "# drafts\ndraft-*.yaml\n/templates/old/\n",
        "inner/templates/sub.yaml": template("inner", retry="{{ if .Values.retry }}retries{{ else }}none{{ end }}"),
        "inner/templates/draft-1.yaml": template("draft"),
        "inner/templates/old/a.yaml": template("old"),
    }
    context = replace(CONTEXT, kube_version="v1.30.4-eks-a737599")
    rendered = await render(files, context=context, helm={"valueFiles": ["/envs/**/*.{yaml,yml}"]})
    assert {each["metadata"]["name"]: each["data"] for each in rendered.manifests} == {
        "inner": {"retry": "none"},  # helm 4.2.0 keeps the subchart's default
        "app": {"tag": "string", "last": "nested", "recent": "is-true"},
    }


@real_programs
async def test_a_charts_generated_values_are_found(render):
    values = {
        "password": "{{ randAlphaNum 16 | quote }}",
        "day": '{{ now | date "2006-01-02" | quote }}',
        "second": "{{ now | unixEpoch | quote }}",
        "fixed": "text",
    }
    files = {"app/Chart.yaml": chart("app", "{name: a, repository: 'file://../a'}"), "a/Chart.yaml": chart("a")}
    rendered = await render(files | {"a/templates/a.yaml": template("a", **values)})
    assert rendered.volatile.paths(rendered.manifests[0]) == [("data", name) for name in ("password", "day", "second")]
    again = await render({})
    assert (again.digest, again.manifests == rendered.manifests) == (rendered.digest, False)


@real_programs
@pytest.mark.parametrize("is_dependency", [False, True])
async def test_a_hard_refresh_downloads_a_chart_again(tmp_path, is_dependency):
    with ChartServer() as charts:
        write_files(
            tmp_path, {"Chart.yaml": chart("app", f"{{name: signpost, version: 1.0.0, repository: '{charts.url}'}}")}
        )
        direct = {"repoURL": charts.url, "chart": "signpost", "targetRevision": "1.0.0"}
        sources, block = Sources(SourceSettings(checkouts={URL: tmp_path})), {"repoURL": URL, "path": "."}
        found = []
        for name, refresh in (("first", False), ("second", False), ("third", True)):
            charts.publish("1.0.0", files={"templates/more.yaml": template(name)})
            rendered = await sources.render([block if is_dependency else direct], CONTEXT, refresh=refresh)
            found += {"first", "second", "third"}.intersection(names(rendered.manifests))
        assert found == ["first", "first", "third"]


@real_programs
async def test_only_a_command_fetches_a_chart_with_the_users_own_login(tmp_path, monkeypatch):
    with ChartServer(login="me:secret") as charts:
        charts.publish("1.0.0")
        logins = f"repositories: [{{name: ours, url: '{charts.url}/', username: me, password: secret}}]"
        monkeypatch.setenv("HELM_CONFIG_HOME", str(write_files(tmp_path, {"repositories.yaml": logins})))
        blocks = [{"repoURL": charts.url, "chart": "signpost", "targetRevision": "1.x"}]
        assert (await Sources(SourceSettings(command=True)).render(blocks, CONTEXT)).manifests
        with pytest.raises(SourceError, match="401"):
            await Sources().render(blocks, CONTEXT)


@real_programs
async def test_a_remote_base_gets_the_sources_login_on_its_own_server_only(tmp_path):
    site, bases = Repository(tmp_path / "site"), Repository(tmp_path / "bases")
    bases.commit({"base/kustomization.yaml": "resources: [../all]", "all/a.yaml": [config_map("base")]})
    bases.commit({"all/kustomization.yaml": "resources: [a.yaml]"})
    sources = Sources()
    with over_http(tmp_path, "me:secret") as (url, _), over_http(tmp_path, "me:secret") as (other, _):

        def with_base(server):
            site.commit({"app/kustomization.yaml": "{namePrefix: my-, resources: [../layer]}"})
            site.commit({"layer/kustomization.yaml": f"resources: ['{server}/bases//base?ref=main']"})
            return sources.render(
                [{"repoURL": f"{url}/site", "path": "app"}], CONTEXT, lambda _: Access("me", "secret")
            )

        assert names((await with_base(url)).manifests) == ["my-base"]
        bases.commit({"all/a.yaml": [config_map("moved")]})
        assert names((await with_base(url)).manifests) == ["my-moved"]
        with pytest.raises(SourceError, match="it asks for credentials"):
            await with_base(other)


@real_programs
@pytest.mark.parametrize(
    ("kustomization", "error"),
    [
        ("secretGenerator: [{name: a, literals: [user=first-hidden, second-hidden]}]", "expected key=value"),
        ("secretGenerator: [{name: a, envs: [a.env]}]", "illegally repeats"),
        ("configMapGenerator: [{name: a, Files: [key=/etc/hosts]}]", "'/etc/hosts' must be relative"),
        ("configMapGenerator: [{name: a, files: [../../../../etc/hosts]}]", "leads outside the repository"),
    ],
)
async def test_a_generator_shows_no_secret_and_no_file_of_the_worker(render, kustomization, error):
    context = replace(CONTEXT, kustomize_options="--load-restrictor LoadRestrictionsNone")
    with pytest.raises(SourceError, match=error) as refusal:
        await render({"app/kustomization.yaml": kustomization, "app/a.env": "a=hidden-1\na=hidden-2"}, context=context)
    assert "hidden" not in str(refusal.value)


@real_programs
async def test_a_patch_reads_no_file_of_the_worker(tmp_path):
    write_files(tmp_path, {"private.yaml": template("a", key="leaked")})
    with pytest.raises(RunFailed, match="cannot apply the patches"):
        await Sources().patched([config_map("a")], [{"path": str(tmp_path / "private.yaml")}])


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("github.com/org/repo/config/crd?ref=v1", ("https://github.com/org/repo", "config/crd", "v1")),
        ("https://host/a/b/c.git/base?version=v1&timeout=9", ("https://host/a/b/c.git", "base", "v1")),
        ("git@host:org/repo//base", ("git@host:org/repo", "base", "")),
        ("ssh://git@host:22/org/repo", ("ssh://git@host:22/org/repo", ".", "")),
        (
            "https://dev.azure.com/org/project/_git/repo/base",
            ("https://dev.azure.com/org/project/_git/repo", "base", ""),
        ),
        ("https://git.example.com/org/repo/base", ("https://git.example.com/org/repo", "base", "")),
        ("https://github.com/org/repo/releases/download/v1/install", None),
        ("https://raw.githubusercontent.com/org/repo/main/all.yaml", None),
        ("https://get.example.org/mesh/install", None),
    ],
)
def test_remote_bases(entry, expected):
    assert remote_base(entry, URL) == expected


@pytest.mark.parametrize(
    ("files", "more", "error"),
    [
        ({}, {"path": ""}, r"sources\[1\] needs a path or a chart"),
        ({}, {"ref": "a", "directory": {"recurse": True}}, r"sources\[1\] needs a path or a chart"),
        ({"b/a.yaml": "version https://git-lfs.github.com/spec/v1\nsize 9"}, {"path": "b"}, "Git LFS"),
        ({"b/a.jsonnet": JSONNET}, {"path": "b"}, "jsonnet.enable in argocd-cm is false"),
        (below("b", CHART), {"path": "b"}, "helm.enable in argocd-cm is false"),
        ({}, {"chart": "a", "targetRevision": "1.0.0", "kustomize": {"namePrefix": "a"}}, "only helm's settings"),
        ({"b/kustomization.yaml": ""}, {"path": "b", "kustomize": {"namePrefix": "a"}}, "kustomization.yaml is empty"),
        ({}, {"path": "submodule"}, "a submodule that was not fetched"),
    ],
)
async def test_a_source_that_would_give_less_is_refused(render, tmp_path, files, more, error):
    (tmp_path / "submodule").mkdir()
    context = replace(CONTEXT, disabled=frozenset({"helm", "jsonnet"}))
    with pytest.raises(SourceError, match=error):
        await render(files | {"app/a.yaml": [config_map("a")]}, more, context=context)


async def test_a_folder_with_no_objects_among_several_sources_is_a_gap(render):
    files = {"app/a.yaml.sealed": [config_map("a")], "b/deeper/b.yaml": [config_map("b")]}
    rendered = await render(files, {"path": "b"}, directory={"disableExtensionFilter": True})
    assert names(rendered.manifests) == ["a"] and "the path b has no objects" in rendered.gaps[0]
    assert not (await render({}, {"path": "b", "ref": "values"}, directory={"disableExtensionFilter": True})).gaps


async def test_a_tag_prefix_and_the_dialects_of_file_patterns(tmp_path):
    repository, sources = Repository(tmp_path / "shop"), Sources(SourceSettings(allow_file_urls=True))
    first = repository.commit(
        dict.fromkeys(["a/1.json", "a/b/2.json", "a/x.json", "é.json"], "{}") | {".gitignore": ""}
    )
    repository.git("tag", "api/1.0.0")
    repository.commit({".gitignore": "*.json"})
    repository.git("tag", "1.1.0")
    for revision in ("1.x", "1.0.0"):
        assert (
            await sources.resolve({"repoURL": repository.url, "targetRevision": revision, "tagPrefix": "api/"}) == first
        )
    for pattern in ("a/*.json", "a/[!x]*", "a", "./a/b/", ":(glob)a/*.json", ":!a", "a/**/[[:digit:]].json"):
        expected = repository.git("ls-files", "-z", "--", pattern).split("\0")[:-1]
        assert list(await sources.files(repository.url, "HEAD", Access(), pattern)) == expected
    found = await sources.files(repository.url, "HEAD", Access(), "a/**/[!x].json", doublestar=True)
    assert list(found) == ["a/1.json", "a/b/2.json"]


@pytest.mark.parametrize(
    ("pattern", "path", "path_match", "gobwas", "doublestar"),
    [
        ("a/*", "a/b", True, True, True),
        ("a/*", "a/b/c", False, False, False),
        ("a/**", "a/b/c", False, True, True),
        ("a/**/c", "a/c", False, False, True),
        ("a**", "ab/c", False, True, False),
        ("a?b", "a/b", False, False, False),
        ("{a,b/c}/d", "b/c/d", False, True, True),
        ("[!a]", "b", False, True, True),
        ("[^a]", "b", True, False, True),
    ],
)
def test_the_dialects_of_globs(pattern, path, path_match, gobwas, doublestar):
    assert matches(pattern, path, separator="/") is path_match
    assert matches(pattern, path, separator="/", braces=True) is gobwas
    assert matches_doublestar(pattern, path) is doublestar
