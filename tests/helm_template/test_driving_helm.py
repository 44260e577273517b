"""Options, stuck releases, and a worker that dies while helm runs."""

import json
import os
import signal
import time

import psutil

from kubebus_engine import Kind, dig, dump_yaml
from kubebus_helm_template.models import SECRET
from kubebus_runtime.api.crds import CRD, stand_in_crd
from kubebus_runtime.bus.bus import LEASE_SECONDS
from tests.helm_template.registry import PASSWORD, USER
from tests.helm_template.sites import CONFIG_MAP, FRAGILE, PER_CLUSTER, POD, STALLING, entries
from tests.support.services import metric
from tests.support.waiting import eventually, live


def test_every_stuck_state_is_recovered_and_a_release_made_by_hand_is_adopted(site):
    archive = f"{site.charts.url}/signpost-1.0.0.tgz"
    stuck = ("pending-install", "pending-rollback", "uninstalling")
    for name in (*stuck, "adopted", "unwanted"):
        site.helm("install", name, archive, "--create-namespace", "--set=cluster=unknown,kept=a")
    for status in stuck:
        site.leave_as(status, status)
    site.add_cluster()
    charts = [site.chart(status, options={"timeout": "3s"}) for status in stuck]
    charts.append(site.chart("unwanted", helmChartAction="Uninstall"))
    profile = site.profile(*charts, site.chart("adopted", values="kept: a"))
    site.shows()
    assert [site.revisions(name) for name in (*stuck, "unwanted", "adopted")] == [
        {1: "failed", 2: "deployed"},
        {1: "failed", 2: "deployed"},
        {1: "deployed"},
        {},
        {1: "deployed"},
    ]
    site.patch(profile, {"spec": {"helmCharts": [*charts, site.chart("adopted")]}})
    site.runs(release="adopted", values={})


def test_helm_dies_with_a_killed_worker_and_the_next_one_finishes_the_upgrades(site, stack, worker):
    """With `atomic` helm is killed too, and leaves its release pending. Otherwise it has time to mark it failed."""
    site.charts.publish("1.0.0", name="stalling", files=STALLING)
    values = '{{ if index .Cluster.metadata.labels "stall" }}stall: pre-upgrade{{ end }}'
    site.add_cluster()
    for name in ("plain", "atomic"):
        options = {"timeout": "10s", "atomic": name == "atomic"}
        site.profile(site.chart(name, name="stalling", values=values, options=options), name=name)
    for name in ("plain", "atomic"):
        site.shows(name=name)
    site.label(stall="yes")
    eventually(lambda: len(site.managed.list(POD, site.namespace)) == 2)
    helms = [each for each in psutil.Process(worker[0].pid).children() if "upgrade" in each.cmdline()]
    assert len(helms) == 2
    os.kill(worker[0].pid, signal.SIGKILL)
    stack.supervisor.stop(*worker)
    eventually(lambda: not any(map(is_alive, helms)), 5)
    assert (site.revisions("plain")[2], site.revisions("atomic")[2]) == ("failed", "pending-upgrade")
    site.label(stall=None)
    stack.supervisor.start(*worker)
    for name in ("plain", "atomic"):
        site.runs(release=name, values={})
    assert len(list(site.helm_log.parent.glob("kubebus-work-*"))) == 1


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_run_longer_than_the_lease_is_left_alone_while_options_take_effect_elsewhere(site, worker):
    site.charts.publish("1.0.0", name="slow", files=STALLING)
    site.add_cluster("slow", site=site.name("slow"))
    slow = site.chart(PER_CLUSTER, name="slow", values="stall: pre-install")
    site.profile(slow, name="slow", match={"site": site.name("slow")})
    pod = eventually(lambda: site.managed.get(POD, "slow", site.namespace))
    (helm,) = (each for each in psutil.Process(worker[0].pid).children() if "slow" in each.cmdline())
    site.add_cluster()
    check_crds_and_force(site)
    check_atomic_and_history(site)
    check_tests_and_health(site)
    eventually(lambda: time.time() - helm.create_time() > LEASE_SECONDS + 1)
    assert site.finish_hook("slow") == pod["metadata"]["uid"]
    site.shows(name="slow", on="slow")
    assert site.revisions("slow") == {1: "deployed"}
    assert metric(worker, "kubebus_messages_set_aside_total", reason="interrupted") == 0


def check_crds_and_force(site):
    kind = Kind(f"{site.namespace}.example.com/v1", "Sign")
    instance = {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": "sign"}}
    for version in ("1.0.0", "2.0.0"):
        crd = stand_in_crd(kind, role=version)
        files = {"crds/sign.yaml": dump_yaml(crd), "templates/sign.yaml": dump_yaml(instance)}
        site.charts.publish(version, name="with-crd", files=files)
    options = {"labels": {"team": "a"}, "description": "--help, said nobody", "dependencyUpdate": True}
    profile = site.profile(site.chart(name="with-crd", values="first: 1", options=options), name="crd")
    site.runs()
    assert site.managed.get(kind, "sign", site.namespace)
    options["upgradeOptions"] = {"force": True, "upgradeCRDs": True, "reuseValues": True}
    site.patch(profile, {"spec": {"helmCharts": [site.chart(version="2.0.0", name="with-crd", options=options)]}})
    site.runs("2.0.0", values={"first": 1})
    assert site.managed.get(CRD, crd["metadata"]["name"])["metadata"]["labels"]["kubebus.dev/crd"] == "2.0.0"
    assert site.managed.list(SECRET, site.namespace, "team=a,version=2")
    assert json.loads(site.helm("history", "app", "--output=json"))[-1]["description"] == "--help, said nobody"


def check_atomic_and_history(site):
    site.charts.publish("1.0.0", name="fragile", files=FRAGILE)
    site.managed.apply(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "kept", "namespace": site.namespace}}
    )
    options = {"atomic": True, "installOptions": {"takeOwnership": True}, "uninstallOptions": {"keepHistory": True}}
    chart = site.chart("kept", name="fragile", options=options)
    profile = site.profile(chart, name="kept", maxConsecutiveFailures=1)
    site.runs(release="kept")
    site.patch(profile, {"spec": {"helmCharts": [chart | {"values": "broken: x"}]}})
    site.shows("FailedNonRetriable", "rolled back", name="kept")
    site.runs(release="kept", values={})
    site.delete(profile)
    eventually(lambda: live(site.cluster, profile) is None)
    assert (site.revisions("kept")[3], site.made("kept")) == ("uninstalled", None)
    options["installOptions"] = {"replace": False, "recoverAfterConsecutiveFailures": 1}
    site.profile(chart, name="kept")
    site.shows("Failed", "installOptions.replace is false", name="kept")
    site.runs(release="kept")
    assert site.revisions("kept") == {1: "deployed"}


def check_tests_and_health(site):
    health = {"name": "open", "featureID": "Helm", "version": "v1", "kind": "ConfigMap", "namespace": site.namespace}
    health["labelFilters"] = [{"key": "gate", "operation": "Has"}]
    health["evaluateCEL"] = [{"name": "is-open", "rule": "resource.metadata.labels.gate == 'open'"}]
    chart = site.chart("tested", name="slow", values="stall: test", options={"runTests": True})
    site.profile(chart, name="tested", validateHealths=[health])
    first = site.finish_hook("tested", "Failed")
    site.shows("Failed", "its tests failed", name="tested")
    site.finish_hook("tested", other_than=first)
    site.shows("Failed", "health check open: no ConfigMap matches", name="tested")
    site.managed.patch(CONFIG_MAP, "tested", site.namespace, {"metadata": {"labels": {"gate": "open"}}})
    assert dig(entries(site.shows(name="tested")), "tested", "failureMessage") is None
    assert site.revisions("tested") == {1: "deployed"}


def test_an_oci_chart_comes_with_credentials_and_a_private_ca_and_without_its_alias(site, registry, pki):
    site.add_cluster()
    auths = {"auths": {registry.split("/")[2]: {"username": USER, "password": PASSWORD}}, "credsStore": "absent"}
    site.store("Secret", "login", {".dockerconfigjson": json.dumps(auths)}, type="kubernetes.io/dockerconfigjson")
    site.store("Secret", "trust", {"ca.crt": pki.ca.read_text()})
    access = {"credentials": {"name": "login"}, "ca": {"name": "trust"}}
    site.profile(site.chart(repositoryURL=registry, registryCredentialsConfig=access))
    site.runs()
    assert USER not in site.helm_log.read_text() and PASSWORD not in site.helm_log.read_text()
