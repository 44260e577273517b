"""Releases are uninstalled only on evidence, and a restore changes none."""

import asyncio
import contextlib
import time

import pytest

from kubebus.demo.tour import example
from kubebus_engine import Conflict, NotFound, dig, key_of, kind_of
from kubebus_helm_template import build_worker
from kubebus_helm_template.clusters.naming import CONFIRMED_UID, PREREQUISITE, SUMMARY_FINALIZER
from kubebus_helm_template.fields.charts import ReleaseId
from kubebus_helm_template.models import ClusterProfile, ClusterSummary
from kubebus_helm_template.records.summary_status import SummaryStatus
from kubebus_helm_template.summaries.restores import recreate_if_restored
from kubebus_runtime import Reader
from kubebus_runtime.testing import Harness
from tests.helm_template.sites import owners
from tests.support.services import wait_until_quiet
from tests.support.waiting import condition, eventually, live

SUMMARY = (ClusterSummary, "signpost-capi-harbour", "clusters")


def settled(**spec):
    namespace, cluster, profile = example("profile.yaml")
    profile["spec"] |= spec
    harness = Harness(build_worker(), namespace, cluster, profile)
    return harness, harness.run().get(*SUMMARY)


def without(manifest, *fields):
    return manifest | {"metadata": {name: value for name, value in manifest["metadata"].items() if name not in fields}}


@pytest.mark.parametrize(("cascade", "stays"), [("orphan", True), ("background", False)])
def test_an_orphan_deletion_that_the_worker_did_not_see(cascade, stays):
    harness, _ = settled()
    harness.delete(ClusterProfile, "signpost", cascade=cascade)
    run = harness.run()
    assert run.list(ClusterProfile) == []
    assert bool(run.get(*SUMMARY)) is stays
    assert not dig(run.get(*SUMMARY), "metadata", "deletionTimestamp")


@pytest.mark.parametrize(
    ("annotations", "cluster_is_back", "stays"),
    [
        ({CONFIRMED_UID: "now"}, False, False),
        ({CONFIRMED_UID: "now", PREREQUISITE: "true"}, True, False),
        ({CONFIRMED_UID: "before"}, False, True),
        ({CONFIRMED_UID: "before"}, True, False),
        ({CONFIRMED_UID: "before", PREREQUISITE: "true"}, True, True),
        ({}, False, True),
        ({}, True, True),
    ],
)
def test_an_unmatched_summary_goes_only_on_evidence(annotations, cluster_is_back, stays):
    summary = without(settled()[1], "ownerReferences")
    summary["metadata"] |= {"uid": "now", "annotations": annotations}
    _, cluster, profile = example("profile.yaml")
    cluster["metadata"]["labels"] = {}
    harness = Harness(build_worker(), profile, summary, *[cluster] * cluster_is_back)
    assert bool(harness.run().get(*SUMMARY)) is stays
    harness.delete(ClusterProfile, "signpost")
    assert harness.run().list(ClusterSummary) == []


async def test_a_collected_summary_holds_the_leases_of_its_releases_before_it_makes_way_for_its_copy():
    """A rival needs that lease to take the release, so it never finds the record missing."""
    summary = (await asyncio.to_thread(settled))[1]
    summary["metadata"] |= {"uid": "now", "annotations": {CONFIRMED_UID: "before"}, "finalizers": [SUMMARY_FINALIZER]}
    status, held = SummaryStatus(summary), []
    status.mark_managed(ReleaseId("shop", "app"))

    async def claim(name):
        held.append(name)

    first_write = await anext(recreate_if_restored(Reader(None, key_of(summary), claim), status))
    assert first_write.patch == {"metadata": {"finalizers": None}}
    assert "helm/Capi/clusters/harbour/shop/app" in held


def restore(site, manifest, *, with_status, stale_owners):
    """As a backup tool does: an object that is there already is left alone."""
    dropped = ("uid", "resourceVersion", "creationTimestamp", "generation", "managedFields")
    manifest = without(manifest, *dropped, *(() if stale_owners else ("ownerReferences",)))
    client, key = site.cluster.client, key_of(manifest)
    try:
        created = site.cluster.run(client.create(manifest))
    except Conflict:
        return None
    if "status" in manifest and (with_status or key.kind == "Cluster"):
        with contextlib.suppress(NotFound):  # the garbage collector may be quicker
            site.cluster.patch(kind_of(manifest), key.name, key.namespace, {"status": manifest["status"]}, "status")
    return created


@pytest.mark.parametrize(
    ("order", "with_status", "stale_owners"),
    [
        ("rival's base's base cluster rival | holder's holder | values", True, True),
        ("rival base base's rival's | cluster | holder holder's | values", False, False),
        ("cluster rival | base holder | values rival's base's holder's", False, False),
    ],
)
def test_a_restore_changes_no_release_and_no_holder(site, worker, order, with_status, stale_owners):
    """`holder` and `rival` want one release, and `holder` depends on `base`. The worker comes to rest at each bar."""
    objects = {"cluster": site.add_cluster(), "values": site.store("ConfigMap", "extra", {"v": "size: 1"})}
    optional = [{"kind": "ConfigMap", "name": "extra", "optional": True}]
    objects["base"] = site.profile(site.chart("base"), name="base", clusterSelector={})
    objects["holder"] = site.profile(site.chart(valuesFrom=optional), name="holder", dependsOn=[site.name("base")])
    site.shows(name="holder")
    objects["rival"] = site.profile(site.chart(version="2.0.0"), name="rival", kind="Profile")
    objects["rival's"] = site.shows("FailedNonRetriable", "managing it", name="rival", prefix="p--")
    objects |= {f"{name}'s": site.summary(name) for name in ("base", "holder")}
    backup = {name: live(site.cluster, each) for name, each in objects.items()}
    commands, backed_up = site.commands(), time.time()

    def lose(*names):
        for name in names:
            site.delete(objects[name])
        eventually(lambda: not any(live(site.cluster, objects[name]) for name in names))

    # Each step is awaited, because a pass that has already read the cluster would still act on what goes after it.
    lose("rival", "rival's")
    lose("cluster", "holder", "holder's", "base", "base's")  # the cluster first, so that nothing is uninstalled
    lose("values")
    eventually(lambda: int(time.time()) > backed_up)

    for batch in order.split("|"):
        for name in batch.split():
            created = restore(site, backup[name], with_status=with_status, stale_owners=stale_owners)
            if dig(created, "metadata", "ownerReferences"):
                collect(site, created)
        wait_until_quiet(worker)
    assert owners(site.shows(name="holder")) == {"app": "Managing"}
    assert owners(site.shows(name="base")) == {"base": "Managing"}
    assert owners(site.shows("FailedNonRetriable", "managing it", name="rival", prefix="p--")) == {"app": "Conflict"}
    assert site.commands() == commands
    condition(site.cluster, backup["holder"])
    site.delete(backup["holder"])
    site.gone("base")


def collect(site, created):
    """Does at once what the garbage collector does to an object whose owner is absent."""
    current = live(site.cluster, created)
    if dig(current, "metadata", "ownerReferences") == created["metadata"]["ownerReferences"]:
        with contextlib.suppress(Conflict):
            site.cluster.run(site.cluster.client.delete(current, if_unchanged=True))
