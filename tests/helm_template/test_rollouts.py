"""`maxUpdate`: no change of any input gets past a cluster on which it failed."""

from dataclasses import replace

import pytest

from kubebus.demo.fleet import CLUSTER
from kubebus_engine import dig
from kubebus_helm_template.clusters.clusters import Cluster
from kubebus_helm_template.clusters.naming import ROLLOUT_WAVE
from kubebus_helm_template.profiles.rollout import Progress, Rollout, limit_of
from kubebus_helm_template.profiles.waves import advance_in_waves, to_check, wave_of
from tests.helm_template.sites import FRAGILE, PER_CLUSTER
from tests.support.services import wait_until_quiet
from tests.support.waiting import condition, eventually, live

STATES = {
    "done": Progress(has_spec=True, provisioned=True),
    "old": Progress(provisioned=True),
    "old,paused": Progress(provisioned=True, available=False),
    "old,broken": Progress(),
    "old,down": Progress(available=False),
    "failing": Progress(has_spec=True),
    "down": Progress(has_spec=True, available=False),
    "asking": Progress(has_spec=True, waiting=True),
    "granted": Progress(has_spec=True, waiting=True, has_token=True),
    "unaware": Progress(has_spec=True, provisioned=True, has_current_inputs=False),
    "unaware,paused": Progress(has_spec=True, provisioned=True, has_current_inputs=False, available=False),
    "checked": Progress(has_spec=True, provisioned=True, has_current_inputs=True),
}


@pytest.mark.parametrize(("given", "limit"), [(0, 0), (2, 2), ("0%", 0), ("30%", 3), ("31", 4), ("1%", 1)])
def test_max_update_of_ten_clusters(given, limit):
    assert limit_of(given, 10) == limit


@pytest.mark.parametrize(
    ("states", "limit", "before", "admitted", "updating"),
    [
        pytest.param("old old,paused asking", 0, Rollout(), "abc", "", id="no limit"),
        pytest.param("old old old", 2, Rollout(), "ab", "ab", id="in order of name"),
        pytest.param("old old,broken", 1, Rollout(), "b", "b", id="broken first"),
        pytest.param("old,paused old,down old", 1, Rollout(), "c", "c", id="no place while unavailable"),
        pytest.param("down asking", 1, Rollout(), "b", "b", id="down before the change"),
        pytest.param("done old", 1, Rollout((), "a"), "b", "b", id="success frees the place"),
        pytest.param("done done", 1, Rollout((), "b", "a"), "", "", id="finished"),
        pytest.param("failing old", 1, Rollout(), "", "a", id="a failure halts it, even with no record"),
        pytest.param("down old", 1, Rollout((), "a"), "", "a", id="the canary goes down"),
        pytest.param("old,down old", 1, Rollout((), "a"), "", "a", id="and the spec is edited again"),
        pytest.param("down done asking", 1, Rollout((), "b", "a"), "", "a", id="it goes down after succeeding"),
        pytest.param("asking granted", 1, Rollout(), "", "b", id="an unused token holds the place"),
        pytest.param("asking asking", 1, Rollout((), "b"), "b", "b", id="the canary gets the correction"),
        pytest.param("failing asking", 1, Rollout((), "b"), "b", "ba", id="even while another fails"),
        pytest.param("asking asking asking", 1, Rollout((), "cab"), "c", "c", id="after all failed at once"),
        pytest.param("old", 1, Rollout((), "z"), "a", "a", id="the canary stops matching"),
    ],
)
def test_who_has_a_place(states, limit, before, admitted, updating):
    clusters = {name: STATES[state] for name, state in zip("abc", states.split(), strict=False)}
    after = advance_in_waves(before, clusters, limit)
    assert ("".join(after.admitted), "".join(after.updating)) == (admitted, updating)


def in_waves(states):
    """A bar separates the waves."""
    members = [(wave, state) for wave, part in enumerate(states.split("|")) for state in part.split()]
    return {name: replace(STATES[state], wave=wave) for name, (wave, state) in zip("abcdefgh", members, strict=False)}


@pytest.mark.parametrize(
    ("states", "limit", "before", "admitted", "updating", "held"),
    [
        pytest.param("old | old old", 3, Rollout(), "a", "a", "bc", id="the canary goes alone"),
        pytest.param("old | old,broken", 1, Rollout(), "a", "a", "b", id="even ahead of a broken cluster"),
        pytest.param("old | old", 0, Rollout(), "ab", "", "", id="no limit, no waves"),
        pytest.param("done | old old | old", 3, Rollout((), "a"), "bc", "bc", "d", id="the next wave"),
        pytest.param("failing done | old", 3, Rollout(), "", "a", "c", id="a failure holds later waves"),
        pytest.param("old,paused | old", 1, Rollout(), "", "", "b", id="the only canary is paused"),
        pytest.param("old,paused done | old", 1, Rollout(), "c", "c", "", id="one of two is paused"),
        pytest.param("down done | old", 1, Rollout((), "", "ab"), "", "a", "c", id="one goes down afterwards"),
        pytest.param("unaware checked | asking", 1, Rollout(), "", "", "c", id="a canary has not noticed yet"),
        pytest.param("unaware,paused | asking", 1, Rollout(), "", "", "b", id="a paused one never does"),
        pytest.param("unaware,paused checked | asking", 1, Rollout(), "c", "c", "", id="but another has"),
        pytest.param("asking | asking", 1, Rollout((), "b"), "a", "ab", "b", id="a correction starts at the first"),
        pytest.param("asking | granted", 1, Rollout((), "b"), "a", "ab", "b", id="an unused token is taken back"),
        pytest.param("done | failing", 1, Rollout((), "b"), "", "b", "", id="the last keeps its place"),
        pytest.param("done | done", 1, Rollout((), "b"), "", "", "", id="finished"),
    ],
)
def test_a_wave_starts_when_the_lower_ones_are_done(states, limit, before, admitted, updating, held):
    after = advance_in_waves(before, in_waves(states), limit)
    assert ["".join(keys) for keys in (after.admitted, after.updating, after.held)] == [admitted, updating, held]


@pytest.mark.parametrize(
    ("states", "checked"),
    [("done | done", ""), ("done old | done asking | done", "a"), ("done done done done done done | granted", "abcde")],
)
def test_inputs_are_checked_only_for_a_few_clusters_ahead_of_one_that_asks(states, checked):
    assert "".join(to_check(in_waves(states))) == checked


@pytest.mark.parametrize(("text", "wave"), [("-1", -1), (" 2 ", 2), ("first", None), ("1.5", None), ("", None)])
def test_the_wave_is_a_whole_number(text, wave):
    metadata = {"name": "a", "annotations": {ROLLOUT_WAVE: text}}
    assert wave_of(Cluster({"apiVersion": CLUSTER.api_version, "kind": "Cluster", "metadata": metadata})) == wave


@pytest.mark.parametrize(
    ("status", "ready"),
    [
        (None, True),
        ({"connectionFailures": 0}, True),  # the CRD's default
        ({"ready": True, "connectionStatus": "Healthy"}, True),
        ({"ready": False}, False),
        ({"connectionStatus": "Down", "connectionFailures": 3}, False),
        ({"connectionStatus": "Healthy"}, False),
        ({"failureMessage": "no kubeconfig"}, False),
    ],
)
def test_when_a_sveltos_cluster_is_ready(status, ready):
    manifest = {"apiVersion": "lib.projectsveltos.io/v1beta1", "kind": "SveltosCluster", "metadata": {"name": "a"}}
    assert Cluster(manifest | {"status": status}).ready is ready


def test_bad_shared_values_stop_at_the_canary_whatever_becomes_of_it(site, worker):
    site.charts.publish("1.0.0", name="fragile", files=FRAGILE)
    clusters = {name: site.add_cluster(name) for name in ("one", "two")}
    values = site.store("ConfigMap", "shared", {"v": "size: 1"})
    chart = site.chart(PER_CLUSTER, name="fragile", valuesFrom=[{"kind": "ConfigMap", "name": "shared"}])
    profile = site.profile(chart, maxUpdate=1, maxConsecutiveFailures=1)
    condition(site.cluster, profile)

    site.patch(values, {"data": {"v": "broken: once"}})
    condition(site.cluster, profile, "ClusterFailed")
    (canary,) = (each["name"] for each in live(site.cluster, profile)["status"]["updatingClusters"]["clusters"])
    (other,) = clusters.keys() - {canary}
    condition(site.cluster, site.summary(on=other), "WaitingForRollout")

    site.delete(values)
    site.shows("FailedNonRetriable", "does not exist", on=other)
    values = site.store("ConfigMap", "shared", {"v": "broken: twice"})
    site.shows("FailedNonRetriable", "not a key twice", on=canary)

    ready = dig(live(site.cluster, clusters[canary]), "status")
    site.cluster.patch(CLUSTER, canary, site.namespace, {"status": {"initialization": None}}, "status")
    site.shows("Failed", "cluster is not ready", on=canary)
    site.patch(clusters[canary], {"spec": {"paused": True}})
    site.patch(profile, {"spec": {"tier": 50}})
    wait_until_quiet(worker)
    assert site.revisions(other) == {1: "deployed"}

    site.patch(values, {"data": {"v": "size: 2"}})
    site.cluster.patch(CLUSTER, canary, site.namespace, {"status": ready}, "status")
    site.patch(clusters[canary], {"spec": {"paused": False}})
    site.runs(release=other, values={"size": 2})
    site.runs(release=canary, values={"size": 2})
    eventually(lambda: "updatingClusters" not in live(site.cluster, profile)["status"])
