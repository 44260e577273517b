"""What must hold after every fault."""

import asyncio
import contextlib
import copy
import itertools
import json
from collections import defaultdict
from datetime import datetime

from kubebus.workers import built_in_workers
from kubebus_engine import Kind, dig, key_of, kind_of
from kubebus_engine.core.secrets import MASK
from kubebus_engine.manifests.files import Document
from kubebus_helm_template.fields.charts import ReleaseId
from kubebus_helm_template.helm.releases import latest
from kubebus_runtime.offline.render import render
from kubebus_runtime.reconcile.children import ROOT_ANNOTATION, ROOT_UID_ANNOTATION
from tests.chaos.world import has_marker
from tests.support.services import fetch
from tests.support.waiting import live

SECRET, EVENT, CONFIG_MAP = Kind("v1", "Secret"), Kind("v1", "Event"), Kind("v1", "ConfigMap")
_ROUTE = Kind("route.openshift.io/v1", "Route")
_NOT_COMPARED = ("imageTag", "uid")


class Checks:
    def __init__(self, world, wanted):
        self.passes = 0
        self._world = world
        self._wanted = wanted
        self._workers = built_in_workers()
        self._generated = []
        self._expected = []
        self._kinds = {_ROUTE}
        self._uids = {}
        self._offsets = defaultdict(int)
        self._spans = defaultdict(list)

    def remember_generated_secrets(self):
        """They are inputs from now on, so that the digest which `render` gives is the real one."""
        secrets = self._world.cluster.list(SECRET, "code")
        self._generated = [each for each in secrets if key_of(each) not in self._wanted.objects]
        return len(self._generated) == 4

    def expect_the_final_inputs(self):
        inputs = [*self._wanted.objects.values(), *self._generated]
        rendered = asyncio.run(render(self._workers, [Document(copy.deepcopy(each), "inputs", 1) for each in inputs]))
        assert not rendered.problems, rendered.problems
        self._expected = rendered.objects
        self._kinds |= {kind_of(each) for each in rendered.objects if not each["kind"].startswith("Rendered")}

    def differences(self):
        """Differences between the cluster and `render`. They are allowed until the time for recovery is up."""
        objects = self.live_objects()
        if dig(self._world.cluster.get(CONFIG_MAP, "synced", "synced"), "data", "cluster") != self._wanted.synced_value:
            yield "the Application's ConfigMap does not have its latest value"
        for expected in self._expected:
            key = key_of(expected)
            if expected["kind"] == "RenderedChart":
                yield from self._release_differences(expected["spec"])
            elif expected["kind"] == "RenderedManifests":
                wanted = {key_of(each): each["data"] for each in expected["spec"]["objects"]}
                if {key_of(each): each["data"] for each in self._policies(expected)} != wanted:
                    yield f"the policies of {key} are not as rendered"
            elif path := _difference(expected, objects.get(key), str(key)):
                yield f"{path} is not as rendered"
            elif key.kind == "Route" and "key" in expected["spec"]["tls"]:
                yield from self._stale_certificates(objects[key])
        yield from self._ownership_differences(objects)

    def harm(self):
        """Damage that waiting cannot repair."""
        return [*self._deletions(), *self._changed_secrets(), *self._faults_in_logs(), *self._leaks()]

    def live_objects(self):
        return {key_of(each): each for kind in self._kinds for each in self._world.cluster.list(kind)}

    def _ownership_differences(self, objects):
        """A root with a new UID takes back the children that it wants. The others are not its own to prune."""
        wanted = set(map(key_of, self._expected))
        for key, child in objects.items():
            marks = dig(child, "metadata", "annotations", default={})
            is_orphan = marks.get(ROOT_UID_ANNOTATION) in self._world.former_uids
            if key in wanted and is_orphan:
                yield f"{key} should have been adopted"
            elif key not in wanted and ROOT_ANNOTATION in marks and not is_orphan:
                if key.kind == "Route":  # no chart replaces it here, so it goes on serving
                    yield from self._stale_certificates(child) if "key" in child["spec"]["tls"] else ()
                    continue
                yield f"{key} should have been pruned"

    def _policies(self, preview):
        namespace = key_of(preview["spec"]["objects"][0]).namespace
        return self._world.managed.list(CONFIG_MAP, namespace, "projectsveltos.io/reason")

    def _release_differences(self, chart):
        managed, name = self._world.managed, chart["releaseName"]
        release = managed.run(latest(managed.client, ReleaseId(chart["releaseNamespace"], name)))
        found = release and (release.status, release.version, release.values.get("cluster"))
        if found != ("deployed", chart["chartVersion"], chart["values"]["cluster"]):
            yield f"the release {name} is {found}"
        elif dig(managed.get(CONFIG_MAP, name, chart["releaseNamespace"]), "data", "version") != release.version:
            yield f"the objects of the release {name} are not those of its chart"

    def _stale_certificates(self, route):
        tls, objects = route["spec"]["tls"], self._wanted.objects
        public = objects[SECRET.key("wildcard-tls", "kubebus-system")]["stringData"]
        ca = objects[SECRET.key("central-tls", key_of(route).namespace)]["stringData"]["ca.pem"]
        if (tls["certificate"], tls["key"], tls["destinationCACertificate"]) != (*public.values(), ca):
            yield f"{key_of(route)} has an old certificate"

    def _deletions(self):
        """An object that was wanted before and after a round must be the very same object."""
        objects, uids = self.live_objects(), {}
        for expected in self._expected:
            if expected["kind"] == "RenderedChart":
                chart = expected["spec"]
                found = self._world.managed.get(CONFIG_MAP, chart["releaseName"], chart["releaseNamespace"])
            elif expected["kind"] == "RenderedManifests":
                found = live(self._world.managed, expected["spec"]["objects"][0])
            else:
                found = objects.get(key_of(expected))
            uids[key_of(expected)] = dig(found, "metadata", "uid")
        uids[CONFIG_MAP.key("synced", "synced")] = dig(
            self._world.cluster.get(CONFIG_MAP, "synced", "synced"), "metadata", "uid"
        )
        for key in uids.keys() & self._uids.keys():
            if self._uids[key] not in (None, uids[key]) and key.kind not in self._world.destroyed_kinds:
                yield f"{key} was deleted while it was wanted"
        self._uids = uids
        self._world.destroyed_kinds.clear()

    def _changed_secrets(self):
        for secret in self._generated:
            if dig(live(self._world.cluster, secret), "data") != secret["data"]:
                yield f"the generated {key_of(secret)} was lost"

    def _faults_in_logs(self):
        for log in self._world.logs:
            with log.open("rb") as file:
                file.seek(self._offsets[log])
                text = file.read().rpartition(b"\n")[0]
            self._offsets[log] += len(text)
            if has_marker(text):
                yield f"a Secret's value is in {log.name}"
            for line in filter(None, text.splitlines()):
                try:
                    self._take(log, json.loads(line))
                except ValueError:
                    yield f"{log.name} has a line that is not JSON: {line[:200]!r}"
                    break
        for root, spans in self._spans.items():
            spans.sort()
            for earlier, later in itertools.pairwise(spans):
                if later[0] < earlier[1]:
                    yield f"two passes of {root} overlapped by {min(earlier[1], later[1]) - later[0]:.3f} s"
            del spans[:-1]

    def _take(self, log, line):
        if line["event"] in ("pass finished", "pass cancelled"):
            self.passes += 1
            end = datetime.fromisoformat(line["time"]).timestamp()
            start = end - line["seconds"]
            if not any(paused == log and start < until and since < end for paused, since, until in self._world.pauses):
                self._spans[line["root"]].append((start, end))

    def _leaks(self):
        world = self._world
        for subject in world.leaked_subjects:
            yield f"a Secret's value was sent on {subject}"
        for service in world.services:
            with contextlib.suppress(OSError):  # it may still be starting again
                if has_marker(fetch(service.metrics_url)):
                    yield f"a Secret's value is in the metrics of {service.name}"
        roots = [
            each for worker in self._workers for root in worker.roots for each in world.cluster.list(root.model.KIND)
        ]
        for manifest, part in [
            *((each, each.get("status")) for each in roots),
            *((e, e) for e in world.cluster.list(EVENT)),
        ]:
            if has_marker(json.dumps(part)):
                yield f"a Secret's value is in {key_of(manifest)}"


def _difference(expected, actual, path):
    """Where `actual` first departs from `expected`. The server may add fields, but not items."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        compared = (name for name in expected if name not in _NOT_COMPARED)
        found = (_difference(expected[name], actual.get(name), f"{path}.{name}") for name in compared)
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        found = (_difference(*pair, f"{path}[{n}]") for n, pair in enumerate(zip(expected, actual, strict=True)))
    else:
        # The server leaves out empty values.
        return (
            None
            if expected == actual or (expected == MASK and actual is not None) or not (expected or actual)
            else path
        )
    return next(filter(None, found), None)
