"""Argo CD and kubebus behind one interface. A side's programs run only while it is asked something."""

import contextlib
import json
import os
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from unittest import mock

from kubebus_application.inputs.setup import read_setup
from kubebus_application.models import InvalidSpec
from kubebus_application.settings import Settings
from kubebus_engine import ApiError, EngineError, Sources, dig, is_terminating, key_of, with_metadata
from kubebus_engine.core.secrets import is_secret, with_data_only
from kubebus_runtime import Reader
from tests.application.manifests import APPLICATION, APPLICATION_SET, project
from tests.engine.apps import A, thing
from tests.support import argocd
from tests.support.services import fetch, running
from tests.support.waiting import eventually

_PATIENCE, _CALM_SECONDS = 150, 3


class Failure(NamedTuple):
    """Two failures agree, whatever their words."""

    message: str

    def __eq__(self, other):
        return isinstance(other, Failure)

    def __ne__(self, other):
        return not self == other

    __hash__ = None


class Side:
    def __init__(self, stack, cluster, home):
        self.stack, self.cluster, self.home = stack, cluster, home
        cluster.apply(thing("v1", "Namespace", home), project(home=home))

    def give(self, *manifests):
        """Returns the names of those that the API server refuses."""
        refused = []
        for manifest in manifests:
            try:
                self.cluster.apply(with_metadata(manifest, namespace=self.home))
            except ApiError:
                refused.append(key_of(manifest).name)
        return refused

    def generated(self):
        """For each set: whether it reports an error, and its Applications by name."""
        for each in self.cluster.list(APPLICATION_SET, self.home):
            self.cluster.patch(
                APPLICATION_SET, key_of(each).name, self.home, {"status": {"conditions": None}}, "status"
            )
        with self.making_applications():
            return _steady(self._sets)

    def synced(self, commit, observe):
        """What `observe` sees once each Application has done what it will with this commit."""

        def look():
            for each in self.cluster.list(APPLICATION, self.home):
                status = each.get("status", {})
                assert not dig(each, "metadata", "annotations", A + "refresh"), each
                has_failed = any(one["type"].endswith("Error") for one in status.get("conditions", ()))
                assert has_failed or commit in json.dumps(status.get("sync")), each
                assert "operation" not in each, each
            return observe()

        for each in self.cluster.list(APPLICATION, self.home):
            refresh = {"metadata": {"annotations": {A + "refresh": "normal"}}}
            self.cluster.patch(APPLICATION, key_of(each).name, self.home, refresh)
        with self.syncing():
            return _steady(look)

    def _sets(self):
        found = {}
        for each in self.cluster.list(APPLICATION_SET, self.home):
            conditions = {one["type"]: one for one in dig(each, "status", "conditions", default=())}
            assert "ErrorOccurred" in conditions, f"{key_of(each)} has had no pass"
            error = conditions["ErrorOccurred"]
            found[key_of(each).name] = {"error": error["status"] == "True" and Failure(error["message"])}
        for each in self.cluster.list(APPLICATION, self.home):
            metadata = each["metadata"]
            if metadata.get("ownerReferences") and not is_terminating(each):
                marks = {name: metadata.get(name) for name in ("labels", "annotations", "finalizers")}
                found[metadata["ownerReferences"][0]["name"]][metadata["name"]] = marks | {"spec": each["spec"]}
        return found


class ArgoCD(Side):
    def making_applications(self):
        return argocd.applicationset_controller(self.stack, self.cluster, self.home, with_repo_server=True)

    def syncing(self):
        return argocd.application_controller(self.stack, self.cluster, self.home, argocd.with_own_renderers())

    def rendered(self, names):
        """For each Application: its objects, or a Failure."""
        specs = {
            key_of(each).name: json.dumps(each["spec"]).encode() for each in self.cluster.list(APPLICATION, self.home)
        }
        with argocd.api_server(self.stack, self.cluster, self.home, argocd.with_own_renderers()) as (_, address):

            def ask(name):
                url, spec = f"http://{address}/api/v1/applications/{name}", specs[name]
                headers = {"Content-Type": "application/json"}
                try:
                    # Its controller drops a spec's empty blocks before it renders. Saving the spec does the same.
                    fetch(urllib.request.Request(f"{url}/spec?validate=false", spec, headers, method="PUT"))
                    answer = fetch(f"{url}/manifests", seconds=_PATIENCE)
                except urllib.error.HTTPError as error:
                    return Failure(json.load(error)["message"])
                return _comparable(map(json.loads, json.loads(answer).get("manifests") or ()))

            with ThreadPoolExecutor(2) as pool:
                return dict(zip(names, pool.map(ask, names), strict=True))


class Kubebus(Side):
    @contextlib.contextmanager
    def making_applications(self):
        """The worker also syncs, so its projects permit nothing."""
        for each in self.cluster.list(APPLICATION._replace(kind="AppProject"), self.home):
            self.give(project(key_of(each).name, sourceRepos=[], destinations=[]))
        with self.syncing():
            yield

    def syncing(self):
        settings = {"KUBEBUS_APPLICATION_NAMESPACE": self.home, "KUBEBUS_APPLICATION_ALLOW_FILE_URLS": "true"}
        return running(self.stack, "application", settings)

    def rendered(self, names):
        with mock.patch.dict(os.environ, PATH=f"{self.stack.bin}{os.pathsep}{os.environ['PATH']}"):
            return self.cluster.run(self._rendered(names))

    async def _rendered(self, names):
        client, settings = self.cluster.client, Settings(namespace=self.home, allow_file_urls=True)
        sources, capabilities, found = Sources(settings.for_sources()), await client.capabilities(), {}
        for name in names:
            application = await client.get(APPLICATION, name, self.home)
            try:
                setup = await read_setup(application, Reader(client, key_of(application)), settings)
                context, access_for = setup.render_context(capabilities), setup.repositories.access_for
                rendered = await sources.render(setup.spec.blocks, context, access_for, max_age=float("inf"))
                found[name] = _comparable(setup.targets(rendered.manifests))
            except (InvalidSpec, EngineError) as error:
                found[name] = Failure(str(error))
        return found


def _comparable(manifests):
    """By key, without Argo CD's tracking mark. Its server masks a Secret's values, so only their keys count."""
    found = {}
    for manifest in manifests:
        metadata = dict(manifest["metadata"])
        annotations = {k: v for k, v in (metadata.pop("annotations", None) or {}).items() if k != A + "tracking-id"}
        shown = manifest | {"metadata": metadata | ({"annotations": annotations} if annotations else {})}
        if is_secret(shown):
            shown = with_data_only(shown)
            shown = shown | {"data": dict.fromkeys(shown.get("data") or (), "")}
        found[str(key_of(manifest))] = shown
    return found


def _steady(look):
    """What `look` gives once that has stopped changing. That nothing more happens can only be waited out."""
    seen = [None, 0.0]

    def is_steady():
        since, seen[1] = seen[1], time.monotonic()
        if (found := look()) == seen[0]:
            seen[1] = since
        seen[0] = found
        return time.monotonic() - seen[1] > _CALM_SECONDS

    eventually(is_steady, _PATIENCE, every=0.5)
    return seen[0]


def differences(theirs, ours, path=""):
    """A line for each place where the two differ."""
    if isinstance(theirs, dict) and isinstance(ours, dict):
        for name in sorted(theirs.keys() | ours.keys()):
            yield from differences(theirs.get(name, "(absent)"), ours.get(name, "(absent)"), f"{path}/{name}")
    elif isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
        for index, pair in enumerate(zip(theirs, ours, strict=True)):
            yield from differences(*pair, f"{path}/{index}")
    elif theirs != ours:
        yield f"{path}: Argo CD has {str(theirs)[:400]}, and kubebus {str(ours)[:400]}"
