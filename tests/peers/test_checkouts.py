"""Somebody's own repository: `make test-peers CHECKOUTS="URL=DIR ..."`. Nothing in it is deployed.

Its sets are compared, and so is what is rendered for each Application whose sources are all in it: those in its files,
those that sets and other Applications give, and one for every chart or kustomization that is left over.
"""

import shutil
from collections import Counter
from pathlib import Path

from kubebus.finding import read_inputs
from kubebus_engine import dig, key_of, kind_of
from kubebus_engine.sources.fetch.git_access import normalize_git_url
from tests.application import sets
from tests.application.manifests import APPLICATION, APPLICATION_SET, application, project
from tests.engine.apps import thing
from tests.peers.sides import Failure, differences
from tests.support.git import Repository

# Words of the refusals that docs/application.md lists among its differences and limits.
_IN_THE_MANUAL = ("is not supported", "metadata.name is missing")


class Checkout:
    """A copy as a repository of one commit, which stands for every revision of the URL."""

    def __init__(self, given, folder):
        url, _, files = given.rpartition("=")
        self._url, self.repository = normalize_git_url(url.rstrip("/")), Repository(folder)
        shutil.copytree(files, folder, symlinks=True, ignore=shutil.ignore_patterns(".git"), dirs_exist_ok=True)
        self.repository.commit({})
        self.manifests = [each.manifest for each in read_inputs([str(folder)], lambda _: None).documents]

    def pointed_here(self, value):
        if isinstance(value, list):
            return list(map(self.pointed_here, value))
        if not isinstance(value, dict):
            return value
        value = {name: self.pointed_here(each) for name, each in value.items()}
        if normalize_git_url(str(value.get("repoURL")).rstrip("/")) != self._url:
            return value
        return (
            value | {"repoURL": self.repository.url} | {k: "HEAD" for k in ("revision", "targetRevision") if k in value}
        )

    def is_all_in(self, spec):
        return all(each.get("repoURL") == self.repository.url for each in sources_of(spec))

    def folders(self):
        files = (file for name in ("Chart.yaml", "kustomization.y*ml") for file in self.repository.folder.rglob(name))
        return sorted({str(Path(file).parent.relative_to(self.repository.folder)) for file in files})


def sources_of(spec):
    return spec.get("sources") or [spec.get("source") or {}]


def test_both_make_the_same_of_a_repository(new_sides, checkout, tmp_path):
    copy, sides, found, counts = Checkout(checkout, tmp_path / "repository"), new_sides(), [], Counter()
    pending, seen, covered, has_added_folders = copy.manifests, [], set(), False
    while pending:
        given = [copy.pointed_here(each) for each in pending if kind_of(each) in (APPLICATION, APPLICATION_SET)]
        given = [each for each in given if each.get("spec") and each["spec"] not in seen]
        seen += [each["spec"] for each in given]
        pending = _compare_sets(new_sides, [each for each in given if kind_of(each) == APPLICATION_SET], found, counts)
        wanted = [each for each in given if kind_of(each) == APPLICATION and copy.is_all_in(each["spec"])]
        counts["Applications of other repositories, left out"] += sum(kind_of(e) == APPLICATION for e in given) - len(
            wanted
        )
        covered |= {str(Path(source.get("path", ""))) for each in wanted for source in sources_of(each["spec"])}
        pending += _compare_renders(sides, wanted, found, counts)
        if not (pending or has_added_folders):
            has_added_folders, url = True, copy.repository.url
            pending = [application("folder", url, "it", source={"path": p}) for p in copy.folders() if p not in covered]
    print(f"\n{checkout.rpartition('=')[0]}: {dict(counts)}")
    assert seen, "it has no Application, ApplicationSet, chart or kustomization"
    assert not found, "\n".join(found)


def _unexplained(theirs, ours, failures, counts):
    failed = {name: each.message for name, each in failures.items() if isinstance(each, Failure)}
    refused = {name for name, message in failed.items() if any(words in message for words in _IN_THE_MANUAL)}
    counts["refused by name"] += len(refused)
    return [line for name in ours if name not in refused for line in differences(theirs[name], ours[name], name)]


def _compare_sets(new_sides, given, found, counts):
    """Returns the Applications that Argo CD makes."""
    unique = list({key_of(each).name: each for each in given}.values())
    if not unique:
        return []
    projects = {"default", *(str(dig(each, "spec", "template", "spec", "project")) for each in unique)}
    results = []
    for side in new_sides():
        side.give(*sets.cluster_secrets(side.home), *(project(name) for name in projects if "{" not in name))
        side.give(*(thing(*APPLICATION_SET, key_of(each).name, spec=each["spec"]) for each in unique))
        results.append(side.generated())
    theirs, ours = results
    found += _unexplained(theirs, ours, {name: each["error"] for name, each in ours.items()}, counts)
    made = [
        thing(*APPLICATION, name, spec=each["spec"])
        for result in results[0].values()
        for name, each in result.items()
        if name != "error"
    ]
    counts.update("sets that fail" if each["error"] else "sets" for each in results[0].values())
    counts["Applications generated"] += len(made)
    return made


def _compare_renders(sides, given, found, counts):
    """Returns the Applications and sets among what Argo CD renders."""
    labels, manifests = {}, []
    for each in given:
        counts["Applications"] += 1
        name, spec = f"{key_of(each).name[:40].rstrip('-.')}-{counts['Applications']}", each["spec"]
        manifest = application(name, "", dig(spec, "destination", "namespace") or "")
        del manifest["spec"]["source"]
        manifest["spec"] |= {field: spec[field] for field in ("source", "sources") if field in spec}
        manifests.append(manifest)
        labels[name] = f"{name} ({', '.join(str(source.get('path')) for source in sources_of(spec))})"
    refused = {name for side in sides for name in side.give(*manifests)}
    names = [name for name in labels if name not in refused]
    if not names:
        return []
    theirs, ours = (side.rendered(names) for side in sides)
    theirs, ours = ({labels[name]: each for name, each in side.items()} for side in (theirs, ours))
    found += _unexplained(theirs, ours, ours, counts)
    objects = [one for each in theirs.values() if not isinstance(each, Failure) for one in each.values()]
    counts["Applications that fail"] += sum(isinstance(each, Failure) for each in theirs.values())
    counts["objects"] += len(objects)
    return objects
