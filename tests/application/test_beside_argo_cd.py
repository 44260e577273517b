"""Real Argo CD as the oracle, as the one to take over from, and as a client."""

import pytest

from kubebus_engine import Kind, dig, key_of
from tests.application import sets
from tests.application.manifests import APPLICATION, SELF_HEAL
from tests.engine.apps import CONFIG_MAP, config_map, deployment, job, service
from tests.support import argocd
from tests.support.git import Repository
from tests.support.services import kubebus, running
from tests.support.waiting import eventually

pytestmark = pytest.mark.argo_cd
KINDS = [CONFIG_MAP, Kind("v1", "Service"), Kind("apps/v1", "Deployment"), Kind("batch/v1", "Job")]


def manifests(**data):
    resources = {"resources": {"limits": {"cpu": "1000m"}}}
    return (
        config_map("a", data=data),
        service("web", 80),
        deployment("web", container=resources),
        job("hook", "PostSync"),
    )


def identities(site):
    found = [each["metadata"] | {"kind": each["kind"]} for kind in KINDS for each in site.cluster.list(kind, site.name)]
    return {(each["kind"], each["name"]): (each["uid"], each.get("generation")) for each in found}


def verdicts(status):
    fields = ("group", "version", "kind", "namespace", "name", "status")
    resources = [{name: each.get(name) for name in fields} for each in status["resources"] if not each.get("hook")]
    return status["sync"], status["sourceType"], resources


def test_taking_over_and_handing_back_changes_no_object(stack, site, settings):
    site.push(*manifests(kept="1", dropped="1"))
    with argocd.application_controller(stack, site.cluster, site.home):
        site.create(syncPolicy=SELF_HEAL)
        theirs = site.shows(phase="Succeeded")
    before = identities(site)
    assert kubebus("app", "diff", site.name, env=stack.env | settings).returncode == 0

    with running(stack, "application", settings):
        ours = site.refresh()
        assert (verdicts(ours), ours["history"], identities(site)) == (verdicts(theirs), theirs["history"], before)
        revision = site.push(*manifests(kept="2"))
        with argocd.client(stack, site.cluster, site.home) as command:
            assert revision[:7] in command("app", "get", site.name, "--refresh")
            command("app", "wait", site.name, "--sync", "--health", "--operation", "--timeout=30")
            assert site.config_maps() == {"a": {"kept": "2"}}
            assert revision[:7] in command("app", "history", site.name)
            assert "Synced" in command("app", "list")
            assert "Succeeded" in command("app", "sync", site.name, "--timeout=30")
        ours = site.shows(phase="Succeeded", revision=revision)
    after = identities(site)
    assert {key for key in after if after[key] != before[key]} == {("Job", "hook")}

    with argocd.application_controller(stack, site.cluster, site.home):
        theirs = site.refresh()
    assert (verdicts(theirs), theirs["history"], identities(site)) == (verdicts(ours), ours["history"], after)


def test_both_generate_the_same_applications(stack, cluster, home, settings, tmp_path):
    (repository := Repository(tmp_path / "repository")).commit(sets.FILES)
    cases = sets.cases(repository.url, home)
    expected = {name: note for _, notes in cases.values() for name, note in notes.items()}
    cluster.apply(*sets.cluster_secrets(home), *(given for given, _ in cases.values()))

    def generated():
        found = {key_of(each).name: each for each in cluster.list(APPLICATION, home)}
        assert {name: dig(each, "metadata", "annotations", "it") for name, each in found.items()} == expected
        fields = ("uid", "labels", "finalizers", "ownerReferences")
        return {name: (each["spec"], *map(each["metadata"].get, fields)) for name, each in found.items()}

    with argocd.applicationset_controller(stack, cluster, home, with_repo_server=True):
        theirs = eventually(generated)
    with running(stack, "application", settings | {"KUBEBUS_APPLICATION_CHECKOUTS": f"{sets.URL}={tmp_path}"}):
        eventually(lambda: all("status" in each for each in cluster.list(APPLICATION, home)))
        assert generated() == theirs
