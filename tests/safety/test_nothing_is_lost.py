"""One property of the two workers that deploy: nothing goes unless a whole, valid input dropped it."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis.stateful import run_state_machine_as_test

import kubebus_application
import kubebus_helm_template
from kubebus.demo.fleet import CLUSTER
from kubebus_engine import Sources, dump_yaml, key_of, kind_of
from kubebus_engine.ssa.deletion import Evidence
from kubebus_helm_template.models import ClusterProfile, ClusterSummary
from kubebus_runtime.testing import Harness
from tests.application.manifests import APPLICATION, HOME, IN_CLUSTER, SELF_HEAL, application_set, project
from tests.engine.apps import CONFIG_MAP, A, config_map, thing, with_metadata
from tests.safety.machine import PARTS, Team
from tests.support.git import write_files

URL = "https://git.example.com/shop.git"
RUNS = settings(max_examples=12, stateful_step_count=12, phases=[Phase.generate])


def as_in_a_backup(harness, live):
    """Deletes the object with no regard for finalizers, and makes it again with a new UID and no status."""
    key, kind = key_of(live), kind_of(live)
    harness.patch(kind, key.name, {"metadata": {"finalizers": None}}, key.namespace)
    harness.delete(kind, key.name, key.namespace, cascade="orphan")
    saved = with_metadata(live, uid=None, generation=None, resourceVersion=None, deletionTimestamp=None)
    harness.apply({name: value for name, value in saved.items() if name != "status"})


class WithApplications(Team):
    """A set makes an Application of two sources for each place."""

    FAULTS = ("{{evn}}", "one name twice", "path", "project", "cluster", "broken file", "empty file", "outage")

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp())
        sources = Sources(kubebus_application.source_settings([f"{URL}={self.folder}"]))
        self.harness = Harness(kubebus_application.build_worker(sources), project(), namespace=HOME)
        self.last = self.harness.run()
        super().__init__()

    def teardown(self):
        shutil.rmtree(self.folder)

    def publish(self):
        faults = self.faults
        files = {f"{place}/{part}/all.yaml": self.manifests(place, part) for place in self.wanted for part in PARTS}
        for name in (name for name in files if "/two/" in name):
            files[name] = "kind: [" if "broken file" in faults else "" if "empty file" in faults else files[name]
        shutil.rmtree(self.folder)
        self.folder.mkdir()
        write_files(self.folder, {} if "outage" in faults else files)
        name = "{{evn}}" if "{{evn}}" in faults else "shop" if "one name twice" in faults else "{{env}}"
        elements = [{"env": place} for place in self.wanted] * (2 if "one name twice" in faults else 1)
        given = application_set("shop", [{"list": {"elements": elements}}], name)
        given["spec"]["template"]["spec"] = {
            "project": "defualt" if "project" in faults else "default",
            "sources": [
                {"repoURL": URL, "path": "{{env}}/" + part} for part in ("one", "tow" if "path" in faults else "two")
            ],
            "destination": {"server": IN_CLUSTER + "." * ("cluster" in faults), "namespace": "{{env}}"},
            "syncPolicy": SELF_HEAL,
        }
        self.harness.apply(given)
        for each in self.last.list(APPLICATION):
            self.harness.patch(APPLICATION, key_of(each).name, {"metadata": {"annotations": {A + "refresh": "normal"}}})

    def restore(self, place):
        if (live := self.last.get(APPLICATION, place, HOME)) and "deletionTimestamp" not in live["metadata"]:
            as_in_a_backup(self.harness, live)

    def add_by_hand(self, manifest):
        self.harness.apply(manifest)

    def objects(self):
        return self.last.objects


class WithProfiles(Team):
    """Each place has a profile with two optional sources, on one managed cluster."""

    FAULTS = ("source's name", "cluster's name", "field", "broken file", "no keys", "broken template", "paused cluster")

    def __init__(self):
        self.harness = Harness(kubebus_helm_template.build_worker(), namespace="fleet")
        self.last = self.harness.run()
        super().__init__()

    def publish(self):
        faults, ready = self.faults, {"initialization": {"controlPlaneInitialized": True}}
        self.harness.apply(thing(*CLUSTER, "one", spec={"paused": "paused cluster" in faults}, status=ready))
        for each in self.last.list(ClusterProfile):
            if key_of(each).name not in self.wanted:
                self.harness.delete(ClusterProfile, key_of(each).name)
        for place in self.wanted:
            texts = {part: "---\n".join(map(dump_yaml, self.manifests(place, part))) for part in PARTS}
            texts["two"] += "kind: [" * ("broken file" in faults) + "# {{ .Clutser.name }}" * (
                "broken template" in faults
            )
            for part, text in texts.items():
                data = {} if part == "two" and "no keys" in faults else {"all.yaml": text}
                self.harness.apply(config_map(f"{place}-{part}", data=data, notes={"projectsveltos.io/template": "ok"}))
            names = ("one", "tow" if "source's name" in faults else "two")
            references = [{"kind": CONFIG_MAP.kind, "name": f"{place}-{part}", "optional": True} for part in names]
            cluster = {"kind": "Cluster", "namespace": "fleet", "name": "oen" if "cluster's name" in faults else "one"}
            spec = {"clusterRefs": [cluster], "policyrefs" if "field" in faults else "policyRefs": references}
            self.harness.apply(thing(*ClusterProfile.KIND, place, spec=spec))

    def restore(self, place):
        live = self.last.get(ClusterSummary, f"{place}-capi-one", "fleet")
        if live and "deletionTimestamp" not in live["metadata"]:
            as_in_a_backup(self.harness, live)

    def add_by_hand(self, manifest):
        self.harness.apply(manifest, cluster="fleet/one")

    def objects(self):
        return self.last.clusters.get("fleet/one", {})


@pytest.mark.parametrize("team", [WithApplications, WithProfiles])
def test_nothing_goes_unless_a_whole_valid_input_dropped_it(team):
    run_state_machine_as_test(team, settings=RUNS)


@pytest.mark.parametrize("team", [WithApplications, WithProfiles])
def test_without_the_gate_something_does(team, monkeypatch):
    monkeypatch.setattr(Evidence, "objection", lambda *_: None)
    with pytest.raises(AssertionError, match="lost "):
        run_state_machine_as_test(team, settings=settings(RUNS, report_multiple_bugs=False))
