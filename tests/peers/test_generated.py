"""Which Applications a set makes, and which are left after an edit."""

import pytest

from tests.application import sets
from tests.application.manifests import application_set
from tests.peers.verdicts import require_agreement
from tests.support.git import Repository

GO = sets.GO
ZEROS = {
    "syncPolicy": {"automated": {"prune": False}, "syncOptions": [], "retry": {"limit": 0}},
    "revisionHistoryLimit": 0,
    "source": {"targetRevision": "{{.empty}}", "directory": {"recurse": False}},
}
HELM = {
    "parameters": [{"name": "digest", "value": "{{.empty}}", "forceString": False}],
    "valuesObject": {"{{.n}}": {"off": False, "zero": 0, "none": None, "text": ""}},
}
ANY_CASE = """
metadata: {Labels: {a: b}, finalizers: [example.com/mine]}
spec:
  project: another
  unheardOf: 1
  source: {RepoURL: "https://git.example.com/other.git", TargetRevision: v1, helm: {ReleaseName: r}}
"""


def listed(*names, **more):
    return {"list": {"elements": [{"n": name, "empty": ""} | more for name in names]}}


def cases(url):
    """Each name has a set's spec, a merge patch for it, and the manual's words if the two sides differ then."""

    def folders(*paths):
        return {"git": {"repoURL": url, "revision": "HEAD", "directories": [{"path": each} for each in paths]}}

    def of(generator, name="{{n}}", **spec):
        return {"generators": [generator], "template": {"metadata": {"name": name}}} | spec

    def shaped(template):
        return of(listed("a"), "{{.n}}", **GO) | {"template": {"metadata": {"name": "{{.n}}"}, "spec": template}}

    def labelled(**labels):
        return {"clusters": {"selector": {"matchLabels": labels}}}

    def edit(*generators):
        return {"generators": list(generators)}

    overriding = {"metadata": {"labels": {"a": "b"}}, "spec": {"project": "", "destination": {"namespace": "other"}}}
    by_folder, whole = of(folders("apps/*"), "{{path.basenameNormalized}}"), "A set [holds deletions back]"
    return {
        "zeros": (shaped(ZEROS), {}, ""),
        "helm": (shaped({"source": {"helm": HELM}}), {}, ""),
        "empty-blocks": (shaped({"source": {"helm": {}, "kustomize": {}}, "syncPolicy": {}}), {}, ""),
        "any-case": (of(listed("a"), "{{.n}}", templatePatch=ANY_CASE, **GO), {}, ""),
        "overridden": (of({"list": listed("a")["list"] | {"template": overriding}}), {}, ""),
        "no-parameters": (of({"list": {"elements": [{}]}}, "a"), {}, ""),
        "flat-number": (of(listed("a", size=1)), {}, ""),
        "flat-yaml": (of({"list": {"elements": [], "elementsYaml": "[{n1: a}]"}}, "{{n1}}"), {}, ""),
        "dropped": (of(listed("a", "b")), edit(listed("b", "c")), ""),
        "emptied": (of(listed("a")), edit(listed()), ""),
        "create-only": (of(listed("a"), syncPolicy={"applicationsSync": "create-only"}), edit(listed("b")), ""),
        "twice": (of(listed("a")), {"generators": [listed("a"), listed("a")], "templatePatch": "spec: {info: []}"}, ""),
        "fewer-folders": (by_folder, edit(folders("apps/a*")), ""),
        "no-repository": (by_folder, edit(overlaid(folders("apps/*"), {"git": {"revision": "nope"}})), ""),
        "name-typo": (of(listed("a")), {"template": {"metadata": {"name": "name-typo-{{m}}"}}}, ""),
        "one-invalid": (of(listed("a", "b")), edit(listed("c")) | {"template": {"spec": {"project": "no"}}}, whole),
        "path-typo": (by_folder, edit(folders("app/*")), whole),
        "label-typo": (of(labelled(env="test"), "{{name}}"), edit(labelled(evn="test")), whole),
    }


def overlaid(base, patch):
    """As a merge patch, but a null stays."""
    if not (isinstance(base, dict) and isinstance(patch, dict)):
        return patch
    return base | {name: overlaid(base.get(name), each) for name, each in patch.items()}


def manifest_of(name, spec):
    metadata = {"name": f"{name}-{spec['template']['metadata']['name']}"}
    return overlaid(application_set(name, [], ""), {"spec": overlaid(spec, {"template": {"metadata": metadata}})})


@pytest.fixture(scope="module")
def results(new_sides, tmp_path_factory):
    """For each side, what it made before the edits and after them."""
    (repository := Repository(tmp_path_factory.mktemp("sets") / "repository")).commit(sets.FILES)
    found = []
    for side in new_sides():
        given = {name: manifest_of(name, spec) for name, (spec, _, _) in cases(repository.url).items()}
        shared = [each for each, _ in sets.cases(repository.url, side.home).values()]
        assert not side.give(*sets.cluster_secrets(side.home), *shared, *given.values())
        before = side.generated()
        edits = {name: patch for name, (_, patch, _) in cases(repository.url).items() if patch}
        assert not side.give(*(overlaid(given[name], {"spec": patch}) for name, patch in edits.items()))
        found.append((before, side.generated()))
    return found


@pytest.mark.parametrize("name", [*sets.cases("", ""), *cases("")])
def test_both_generate_and_delete_the_same(results, name):
    (theirs, theirs_after), (ours, ours_after) = results
    require_agreement(theirs[name], ours[name])
    assert len(ours[name]) > 1 or name == "flat-number", ours[name]
    require_agreement(theirs_after[name], ours_after[name], cases("").get(name, [""])[-1])
