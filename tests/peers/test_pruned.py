"""Which objects are left after a commit that drops some."""

import json

import pytest

from kubebus_engine import dig, key_of
from tests.application.manifests import application
from tests.engine.apps import CONFIG_MAP, A, config_map, thing
from tests.peers.verdicts import require_agreement
from tests.support.git import Repository

PRUNE = {"automated": {"prune": True}}
STAYS, GOES = config_map("stays"), config_map("goes")
IGNORED = [{"kind": "ConfigMap", "jsonPointers": ["/data/ignored"]}]
EDITED = [config_map("stays", data={"ignored": text, "a": text}) for text in "12"]
# Each name has the objects of the first commit, the file of the second, and more of the Application's spec.
CASES = {
    "dropped": ([STAYS, GOES], [STAYS], {}),
    "renamed": ([GOES], [STAYS], {}),
    "no-prune": ([STAYS, GOES], [STAYS], {"syncPolicy": {"automated": {}}}),
    "protected": ([STAYS, config_map("goes", options="Prune=false")], [STAYS], {}),
    "all-protected": ([STAYS, GOES], [STAYS], {"syncPolicy": PRUNE | {"syncOptions": ["Prune=false"]}}),
    "only-from-deletion": ([STAYS, config_map("goes", options="Delete=false")], [STAYS], {}),
    "helms-keep": ([STAYS, config_map("goes", notes={"helm.sh/resource-policy": "keep"})], [STAYS], {}),
    "extraneous": ([STAYS, config_map("goes", notes={A + "compare-options": "IgnoreExtraneous"})], [STAYS], {}),
    "hook": ([STAYS, config_map("goes", hook="PreSync")], EDITED[:1], {}),
    "emptied": ([GOES], "", {}),
    "allow-empty": ([GOES], "", {"syncPolicy": {"automated": {"prune": True, "allowEmpty": True}}}),
    "no-folder": ([GOES], None, {"syncPolicy": {"automated": {"prune": True, "allowEmpty": True}}}),
    "broken": ([STAYS, GOES], f"{json.dumps(STAYS)}\n---\nkind: [", {}),
    "ignored": (EDITED[:1], EDITED[1:], {"ignoreDifferences": IGNORED}),
    "respected": (
        EDITED[:1],
        EDITED[1:],
        {"ignoreDifferences": IGNORED, "syncPolicy": PRUNE | {"syncOptions": ["RespectIgnoreDifferences=true"]}},
    ),
}


@pytest.fixture(scope="module")
def results(new_sides, cluster, tmp_path_factory):
    """For each side, each case's ConfigMaps after the first commit and after the second."""
    found = []
    for side in new_sides():
        repository = Repository(tmp_path_factory.mktemp("pruned") / "repository")
        places = {name: f"{side.home}-{name}" for name in CASES}

        def observe(places=places):
            listed = {name: cluster.list(CONFIG_MAP, place) for name, place in places.items()}
            return {
                name: {key_of(each).name: each.get("data") for each in some if not dig(each, "data", "ca.crt")}
                for name, some in listed.items()
            }

        commit = repository.commit({f"{name}/all.yaml": case[0] for name, case in CASES.items()})
        for name, (_, _, spec) in CASES.items():
            cluster.apply(thing("v1", "Namespace", places[name]))
            spec = {"syncPolicy": PRUNE} | spec
            assert not side.give(application(name, repository.url, places[name], source={"path": name}, **spec))
        before = side.synced(commit, observe)
        commit = repository.commit({f"{name}/all.yaml": case[1] for name, case in CASES.items()})
        found.append((before, side.synced(commit, observe)))
    return found


@pytest.mark.parametrize("name", CASES)
def test_both_prune_the_same(results, name):
    (theirs, theirs_after), (ours, ours_after) = results
    assert len(ours[name]) == len(CASES[name][0])
    require_agreement(theirs[name], ours[name])
    require_agreement(theirs_after[name], ours_after[name])
