"""Which files a render takes, what is rendered again, and local folders that stand in for a repository."""

import pytest

from kubebus_engine import RenderContext, SourceError, Sources, SourceSettings
from kubebus_engine.sources import renderer as module
from kubebus_engine.sources.settings import Checkout
from tests.engine.apps import config_map
from tests.engine.test_sources import CONTEXT, names
from tests.support.git import Repository, write_files

URL = "https://git.example.com/team/shop.git"
LOCAL_DEPENDENCY = "{name: a, version: 1.0.0, dependencies: [{name: lib, repository: 'file://../lib'}]}"
FILES = {
    "chart/Chart.yaml": LOCAL_DEPENDENCY,
    "overlay/kustomization.yaml": "{Resources: [../base], patches: [{path: ../patches/p.yaml}]}",
    "base/kustomization.yaml": "components: [../parts/tls]",
    "parts/tls/kustomization.yaml": "kind: Component",
    "remote/kustomization.yaml": "resources: ['git@git.example.com:team/shop//base?ref=main']",
    "program/main.jsonnet": "import /* why */ 'k.libsonnet'",
    "vendor/k.libsonnet": "{a: importstr '../text/a.txt'}",
    "plain/a.yaml": [config_map("a")],
    "elsewhere/b.yaml": [config_map("b")],
}


@pytest.mark.parametrize(
    ("blocks", "read", "unread"),
    [
        ([{"path": "plain"}], "plain/new.yaml plain/.argocd-source.yaml elsewhere/b.yaml", "plainer/a elsewhere/c"),
        ([{"path": "linked"}], "linked plain/a.yaml", "base/a.yaml"),
        ([{"path": "chart"}], "chart/templates/a.yaml lib/values.yaml", "envs/a.yaml"),
        ([{"path": "chart", "helm": {"valueFiles": ["/absent.yaml", "../envs/*.yaml"]}}], "absent.yaml envs/a", "a"),
        ([{"path": "chart", "helm": {"parameters": [{"name": "a", "value": "$ARGOCD_APP_REVISION"}]}}], "any", ""),
        ([{"path": "overlay"}], "base/a.yaml parts/tls/a.yaml patches/p.yaml", "parts/other/a.yaml patches/q.yaml"),
        ([{"path": "base", "kustomize": {"components": ["../x"], "ignoreMissingComponents": True}}], "x/k", "y"),
        ([{"path": "remote"}], "base/a.yaml", ""),
        (
            [{"path": "program", "directory": {"jsonnet": {"libs": ["vendor"]}}}],
            "vendor/k.libsonnet text/a.txt",
            "vendor/other.libsonnet",
        ),
        (
            [
                {
                    "repoURL": "https://a.example",
                    "chart": "a",
                    "targetRevision": "1.x",
                    "helm": {"valueFiles": ["$v/a"]},
                },
                {"ref": "v"},
            ],
            "a",
            "b",
        ),
        ([{"path": "plain", "targetRevision": "v1.0.0"}], "plain/a.yaml", "b"),  # it is no git repository
        ([{"path": "absent"}], "any", ""),
    ],
)
async def test_what_a_source_reads_is_known_without_rendering(tmp_path, blocks, read, unread):
    write_files(tmp_path, FILES)
    (tmp_path / "plain/b.yaml").symlink_to("../elsewhere/b.yaml")
    (tmp_path / "linked").symlink_to("plain")
    sources = Sources(SourceSettings(helm="none", kubectl="none", git="none", checkouts={URL: tmp_path}))
    context = RenderContext(kustomize_options="--load-restrictor LoadRestrictionsNone")
    reads = await sources.reads([{"repoURL": URL} | each for each in blocks], context)
    candidates = [*read.split(), *unread.split()]
    assert [each for each in candidates if reads.touches("git@Git.example.com:team/shop", [each])] == read.split()


async def test_a_commit_renders_only_the_sources_that_it_touches(tmp_path, monkeypatch):
    rendered, render = [], module.render_recipe
    monkeypatch.setattr(module, "render_recipe", lambda job, recipe: rendered.append(job.path) or render(job, recipe))
    repository, sources = Repository(tmp_path / "shop"), Sources(SourceSettings(allow_file_urls=True))

    async def after(files):
        commit, found = repository.commit(files), []
        rendered.clear()
        for path in ("a", "b"):
            result = await sources.render([{"repoURL": repository.url, "path": path}], CONTEXT)
            assert result.revisions == [commit] and result.reads.touches(repository.url, [f"{path}/new.yaml"])
            found += names(result.manifests)
        return rendered, found

    program = "{apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: importstr '../name'}}"
    assert await after({"a/a.yaml": [config_map("a")], "b/b.jsonnet": program, "name": "b"}) == (["a", "b"], ["a", "b"])
    assert await after({"README.md": "new"}) == ([], ["a", "b"])
    assert await after({"name": "c"}) == (["b"], ["a", "c"])
    assert await after({"a/a.yaml": None, "a/z.yaml": [config_map("z")]}) == (["a"], ["z", "c"])


async def test_a_checkout_stands_in_only_for_the_revisions_that_follow_it(tmp_path):
    repository = Repository(tmp_path / "shop")
    first = repository.commit({"app/a.yaml": [config_map("tagged")]})
    repository.git("tag", "v1.0.0")
    repository.git(
        "update-ref", "refs/remotes/origin/stable", repository.commit({"app/a.yaml": [config_map("stable")]})
    )
    head = repository.commit({"app/a.yaml": [config_map("committed")]})
    write_files(repository.folder, {"app/a.yaml": [config_map("edited")]})
    working = Sources(SourceSettings(checkouts={URL: repository.folder}))

    async def name(sources, revision, **options):
        block = {"repoURL": URL, "path": "app", "targetRevision": revision}
        return names((await sources.render([block], CONTEXT, **options)).manifests)[0]

    pinned = {"v1.0.0": "tagged", "1.x": "tagged", first: "tagged", first[:8]: "tagged", "stable": "stable"}
    for sources, moving in ((working, "edited"), (working.at({URL: Checkout(repository.folder, head)}), "committed")):
        expected = dict.fromkeys(("", "HEAD", "main", "refs/heads/main"), moving) | pinned
        assert {each: await name(sources, each) for each in expected} == expected
        assert await name(sources, "", revisions=[await sources.resolve({"repoURL": URL})]) == moving
    with pytest.raises(SourceError, match="shop has no branch or tag that matches v2"):
        await name(working, "v2")
    plain = working.at({URL: write_files(tmp_path / "plain", {"app/a.yaml": [config_map("plain")]})})
    assert await name(plain, "v2") == await name(plain, "HEAD") == "plain"


async def test_only_a_command_fetches_with_the_users_own_git_settings(tmp_path, monkeypatch):
    (repository := Repository(tmp_path / "shop")).commit({"app/a.yaml": [config_map("a")]})
    (tmp_path / "config").write_text(f'[url "{repository.url}"]\ninsteadOf = http://127.0.0.1:1/shop\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    blocks = [{"repoURL": "http://127.0.0.1:1/shop", "path": "app"}]
    assert names((await Sources(SourceSettings(command=True)).render(blocks, CONTEXT)).manifests) == ["a"]
    with pytest.raises(SourceError, match="cannot read"):
        await Sources().render(blocks, CONTEXT)
