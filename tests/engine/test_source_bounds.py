"""One bad source holds up no other, and is refused quickly."""

import asyncio
import socket

import pytest

from kubebus_engine import SourceError, Sources, SourceSettings
from kubebus_engine.client.connections import StillConnecting
from kubebus_engine.core.errors import RepositoryUnavailable, RunFailed
from kubebus_engine.sources.processes import clean_environment, run_process
from kubebus_engine.sources.settings import Programs
from kubebus_engine.sources.sharing import SlowWork
from tests.engine.apps import config_map
from tests.engine.test_sources import CONTEXT, below, names
from tests.support.git import Repository, write_files


async def coming_back(ask):
    async with asyncio.timeout(60):
        while True:
            try:
                return await ask()
            except StillConnecting:
                await asyncio.sleep(0.05)


async def test_nobody_waits_for_a_server_that_is_silent():
    slow, answer, started = SlowWork(0.01), asyncio.Event(), []

    async def work():
        started.append(None)
        await answer.wait()
        return "refs"

    for repository in range(100):
        with pytest.raises(StillConnecting):
            await slow.run(repository, work, "silent")
    assert len(started) == 16
    assert await slow.run("other", lambda: asyncio.sleep(0, "at once"), "healthy") == "at once"
    answer.set()
    assert [await coming_back(lambda each=each: slow.run(each, work, "silent")) for each in range(100)] == [
        "refs"
    ] * 100
    assert len(started) == 100


async def test_a_git_server_that_never_answers_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        sources = Sources(SourceSettings(patience=0.01, seconds=1))
        blocks = [{"repoURL": f"http://127.0.0.1:{silent.getsockname()[1]}/shop.git", "path": "app"}]
        with pytest.raises(StillConnecting):
            await sources.render(blocks, CONTEXT, max_age=60)
        with pytest.raises(RepositoryUnavailable, match=r"shop\.git: it did not finish within 1 s"):
            await coming_back(lambda: sources.render(blocks, CONTEXT, max_age=60))


async def test_a_program_that_never_ends_runs_once_for_each_edit(tmp_path, monkeypatch):
    runs, render = [], Programs.render
    monkeypatch.setattr(Programs, "render", lambda *arguments: runs.append(None) or render(*arguments))
    sources, endless = Sources(SourceSettings(seconds=0.3)), "local f(n) = if n == 0 then 0 else f(n-1) + f(n-1); f(%d)"
    for depth, expected in ((90, 1), (90, 1), (91, 2)):
        with pytest.raises(SourceError, match=r"did not finish within.*after an edit or a hard refresh"):
            await sources.render_folder(write_files(tmp_path, {"a.jsonnet": endless % depth}), {"path": "."}, CONTEXT)
        assert len(runs) == expected


async def test_the_limit_on_aliases_is_for_all_files_together(tmp_path):
    text = f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\nx: &a {'a' * 20_000}\ny: [{'*a, ' * 250}]"
    assert await Sources().render_folder(write_files(tmp_path, {"a.yaml": text}), {"path": "."}, CONTEXT)
    with pytest.raises(SourceError, match=r"b\.yaml:5: aliases expand past the limit of 8 MiB"):
        await Sources().render_folder(write_files(tmp_path, {"b.yaml": text}), {"path": "."}, CONTEXT)


async def test_an_error_that_a_later_commit_has_mended_is_not_reported(tmp_path):
    repository, sources = Repository(tmp_path / "shop"), Sources(SourceSettings(allow_file_urls=True))
    repository.commit({"app/a.yaml": "apiVersion: v1\nkind: Pod\nmetadata: ["})
    blocks = [{"repoURL": repository.url, "path": "app"}]
    with pytest.raises(SourceError, match="not valid YAML"):
        await sources.render(blocks, CONTEXT, max_age=3600)
    mended = repository.commit(below("app", {"a.yaml": [config_map("a")]}))
    rendered = await sources.render(blocks, CONTEXT, max_age=3600)
    assert (rendered.revisions, names(rendered.manifests)) == ([mended], ["a"])


async def test_an_error_names_the_folder_of_a_broken_file_and_no_deprecated_field(tmp_path):
    files = {
        "kustomization.yaml": "bases: [web]",
        "web/kustomization.yaml": "resources: [a.yaml]",
        "web/a.yaml": "kind: [a",
    }
    with pytest.raises(SourceError, match=r"(?s)path 'web'.*line 1.*a\.yaml") as raised:
        await Sources().render_folder(write_files(tmp_path, files), {"path": "."}, CONTEXT)
    assert "deprecated" not in str(raised.value)


async def test_an_error_is_the_same_in_each_run(tmp_path):
    """Google Cloud's build of kubectl logs its errors through klog."""
    script = 'echo "$(date +"E%m%d %T.%6N")    $$ run.go:72] no base in $HOME/copy" >&2; exit 1'
    with pytest.raises(RunFailed, match=r"^no base in copy$"):
        await run_process(["sh", "-c", script], tmp_path, clean_environment(tmp_path), 60)
