"""Both sides from git."""

import hashlib
import shlex
import subprocess

import pytest

from kubebus.errors import CommandError
from kubebus.plan.git.clone import Clone
from kubebus.plan.git.trees import changed_paths, export, read_tree
from tests.support.git import Repository, write_files


@pytest.fixture
def repository(tmp_path):
    repository = Repository(tmp_path / "origin")
    repository.commit({"a.yaml": "one", "b/c.yaml": "two", ".gitignore": ".env\n"})
    return repository


def cloned(repository, *flags):
    repository.git("clone", "-q", *flags, repository.url, "../clone")
    return Clone(repository.folder.parent / "clone")


def exported(clone, commit, tmp_path):
    export(read_tree(clone, commit, tmp_path), folder := tmp_path / f"side-{commit}", None, lambda *_: None)
    return {str(each.relative_to(folder)): each.read_text() for each in folder.rglob("*") if each.is_file()}


def state_of(folder):
    return {each: hashlib.sha256(each.read_bytes()).digest() for each in folder.rglob("*") if each.is_file()}


def test_the_working_tree_is_what_a_commit_would_hold_and_nothing_is_touched(repository, tmp_path):
    write_files(repository.folder, {"staged é.yaml": "new"})
    repository.git("add", "-A")
    write_files(repository.folder, {"a.yaml": "edited", "b/c.yaml": None, "untracked.yaml": "three", ".env": "token"})
    before = state_of(repository.folder)
    files = exported(Clone(repository.folder), None, tmp_path)
    assert files == {".gitignore": ".env\n", "a.yaml": "edited", "staged é.yaml": "new", "untracked.yaml": "three"}
    assert state_of(repository.folder) == before


def test_a_sparse_checkout_deletes_nothing(repository, tmp_path):
    repository.git("sparse-checkout", "set", "other")
    clone = Clone(repository.folder)
    assert not (repository.folder / "b").exists()
    assert changed_paths(read_tree(clone, "HEAD", tmp_path), read_tree(clone, None, tmp_path)) == set()


def test_line_ends_that_git_converts_are_no_change(repository, tmp_path):
    repository.commit({"a.yaml": "one\n"})
    clone = cloned(repository, "--config=core.autocrlf=true")
    assert (clone.top / "a.yaml").read_bytes() == b"one\r\n"
    (clone.top / "a.yaml").touch()
    assert changed_paths(read_tree(clone, "HEAD", tmp_path), read_tree(clone, None, tmp_path)) == set()


def test_no_filter_decrypts_a_file(repository, tmp_path):
    repository.git("config", "filter.crypt.clean", "tr a-z A-Z")
    repository.git("config", "filter.crypt.smudge", "tr A-Z a-z")
    repository.commit({".gitattributes": "key filter=crypt\n", "key": "plain"})
    assert [exported(Clone(repository.folder), each, tmp_path)["key"] for each in ("HEAD", None)] == ["PLAIN"] * 2


def test_the_base_is_the_merge_base_with_the_remotes_default_branch(repository):
    repository.git("branch", "-m", "develop")
    start, clone = repository.git("rev-parse", "HEAD"), cloned(repository)
    clone.git("-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-m", "ours")
    repository.commit({"a.yaml": "theirs"})
    clone.git("fetch")
    assert clone.branch_name(clone.default_branch()) == "develop"
    assert clone.merge_base(None, "HEAD") == start


@pytest.mark.parametrize("base", [None, "main", "origin/main"])
@pytest.mark.parametrize("flags", [["--single-branch"], ["--no-single-branch"]])
def test_a_shallow_clone_gets_the_fetch_that_mends_it(repository, base, flags):
    start = repository.git("rev-parse", "HEAD")
    repository.git("switch", "-qc", "feature")
    repository.commit({"a.yaml": "ours"})
    repository.git("switch", "-q", "main")
    repository.commit({"b/c.yaml": "theirs"})
    clone = cloned(repository, "--depth=1", "--branch=feature", *flags)
    with pytest.raises(CommandError, match="git fetch --unshallow") as raised:
        clone.merge_base(base, "HEAD")
    subprocess.run(shlex.split(str(raised.value).rpartition(": ")[2]), cwd=clone.top, check=True, capture_output=True)
    assert Clone(clone.top).merge_base(base, "HEAD") == start


def test_submodules_are_read_at_each_sides_commit(repository, tmp_path):
    inner = Repository(tmp_path / "inner")
    inner.commit({"values.yaml": "old"})
    repository.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", inner.url, "shared")
    commit, clone = repository.commit({}), Clone(repository.folder)
    write_files(repository.folder, {"shared/values.yaml": "new"})
    assert [exported(clone, each, tmp_path)["shared/values.yaml"] for each in (commit, None)] == ["old", "new"]
    repository.git("rm", "-qf", "shared")
    changed = changed_paths(read_tree(clone, commit, tmp_path), read_tree(clone, None, tmp_path))
    assert changed == {".gitmodules", "shared/values.yaml"}


def test_a_changed_submodule_that_is_not_here_is_named(repository, tmp_path):
    repository.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},shared")
    repository.git("commit", "-qm", "add")
    clone = Clone(repository.folder)
    with pytest.raises(CommandError, match=r"submodule shared .* git submodule update"):
        changed_paths(read_tree(clone, "HEAD~", tmp_path), read_tree(clone, "HEAD", tmp_path))
