"""What goes on during a fault: people edit inputs, a deploy job sets image tags, and a pipeline delivers."""

import contextlib
import copy
import itertools
import threading

from kubebus_engine import Conflict, EngineError, kind_of
from kubebus_engine.core.argo_cd import APPLICATION_SET
from tests.applicationset.pipelines import elements
from tests.chaos.delivery import Delivery
from tests.chaos.inputs import DELIVERY, PIPELINES
from tests.support.waiting import eventually

_EDIT_SECONDS = 0.5
_DEPLOY_SECONDS = 0.4


class Traffic:
    def __init__(self, cluster, wanted):
        self.edits = self.deploys = 0
        self.delivery = Delivery(cluster)
        self._cluster = cluster
        self._wanted = wanted
        self._unsent = {}  # edits that the API server has not taken yet
        self._serial = itertools.count()
        # For each pipeline, the last tag known to be stored, and any sent since whose answer was lost.
        self._tags = {name: {"NaN"} for name in PIPELINES}
        self._lost = []
        self._editing, self._deploying = threading.Lock(), threading.Lock()

    @contextlib.contextmanager
    def flowing(self, *, reshape=True):
        stop = threading.Event()

        def repeat(step, lock, seconds):
            while not stop.is_set():
                with lock, contextlib.suppress(EngineError):
                    step()
                stop.wait(seconds)

        if reshape:
            self._note(self._wanted.reshape())
        steps = [(self._edit, self._editing, _EDIT_SECONDS)]
        steps += [(step, self._deploying, _DEPLOY_SECONDS) for step in (self._deploy, self.delivery.step)]
        threads = [threading.Thread(target=repeat, args=step, daemon=True) for step in steps]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()
        eventually(self._try_to_send)

    @contextlib.contextmanager
    def paused(self):
        """Inside, the cluster has every edit, and no more are made."""
        with self._editing, self._deploying:
            eventually(self._try_to_send)
            yield

    def snapshot(self):
        return copy.deepcopy((self._wanted.objects, self._tags, self.delivery.highest))

    def restore(self, snapshot):
        """The edits and tags since the snapshot are lost with etcd, and nobody makes them again."""
        self._wanted.objects, self._tags, self.delivery.highest = snapshot

    def send_everything(self):
        self._note(sorted(self._wanted.objects, key=lambda key: key.kind != "Namespace"))
        self._send()

    def lost_tags(self):
        for name in PIPELINES:
            self._checked_element(self._cluster.get(APPLICATION_SET, name, DELIVERY.namespace), name)
        lost, self._lost = self._lost, []
        return lost + self.delivery.harm()

    def _note(self, keys):
        self._unsent |= dict.fromkeys(keys)

    def _edit(self):
        self._note(self._wanted.edit_a_value())
        self.edits += 1
        self._send()

    def _try_to_send(self):
        with contextlib.suppress(EngineError):
            self._send()
        return not self._unsent

    def _send(self):
        for key in list(self._unsent):
            if manifest := self._wanted.objects.get(key):
                self._cluster.apply(manifest)
            else:  # only Stages are ever removed
                self._cluster.delete(kind_of(DELIVERY.stage("any")), key.name, key.namespace)
            del self._unsent[key]

    def _deploy(self):
        serial = next(self._serial)
        name, tag = PIPELINES[serial % len(PIPELINES)], f"build-{serial}"
        application_set = self._cluster.get(APPLICATION_SET, name, DELIVERY.namespace)
        if not self._checked_element(application_set, name):
            return
        for element in application_set["spec"]["generators"][0]["list"]["elements"]:
            if (element["stage"], element["codebase"]) == ("dev", "api"):
                element["imageTag"] = tag
        self._tags[name].add(tag)
        with contextlib.suppress(Conflict):  # which may be the answer to a repeat of a write that was stored
            self._cluster.patch(APPLICATION_SET, name, DELIVERY.namespace, application_set)
            self._tags[name] = {tag}
            self.deploys += 1

    def _checked_element(self, application_set, name):
        element = elements(application_set).get("dev/api", {})
        if element.get("imageTag") not in self._tags[name]:
            self._lost.append(f"{name} has the tag {element.get('imageTag')}, not {sorted(self._tags[name])}")
        self._tags[name] = {element.get("imageTag")}
        return element
