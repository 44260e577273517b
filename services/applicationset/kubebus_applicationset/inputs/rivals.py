"""Finds the other pipelines' sets that may have an Application name or a Helm release that this pipeline wants.

A set can only have one of our Application names if its own name is a prefix of that. Releases are found through an
index: each pipeline has a label for every destination that it uses or asks for.
"""

import hashlib
from collections.abc import Collection, Sequence

from kubebus_applicationset.inputs.lookup import Lookup
from kubebus_applicationset.models import CDPipeline, Destination, Stage
from kubebus_applicationset.sets.elements import Slot, destination_of, elements_of
from kubebus_applicationset.sets.inputs import Inputs
from kubebus_engine import Key, dig, key_of
from kubebus_engine.core.argo_cd import APPLICATION_SET
from kubebus_runtime import Manifest, Reader

_PREFIX = "destinations.kubebus.dev/"


def destination_labels(pipeline: Manifest, application_set: Manifest | None, stages: Sequence[Stage]) -> Manifest:
    """A patch for the pipeline's labels."""
    destinations = {*map(destination_of, elements_of(application_set).values())}
    destinations |= {stage.destination for stage in stages}
    stale = {name: None for name in dig(pipeline, "metadata", "labels", default={}) if name.startswith(_PREFIX)}
    return stale | dict.fromkeys(sorted(map(_label, destinations)), "true")


class Wanted:
    """What the pipeline's Stages ask for that its set does not have yet. A settled pipeline wants nothing."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        pipeline, elements = inputs.pipeline.metadata, elements_of(inputs.existing)
        self.names: set[str] = set()
        # A destination with no label was deployed to before the index had it, so nobody has checked it.
        self.destinations = {
            stage.destination for stage in inputs.stages if _label(stage.destination) not in pipeline.labels
        }
        for stage in inputs.stages:
            for slot in (Slot(stage.spec.name, codebase) for codebase in inputs.applications):
                if slot not in elements:
                    self.names.add(slot.application_name(pipeline.name))
                if destination_of(elements.get(slot, {})) != stage.destination:
                    self.destinations.add(stage.destination)
        # A shared namespace has no rivals, and may have a great many pipelines.
        shared = inputs.settings.shared_namespaces
        self.destinations -= {stage.destination for stage in inputs.stages if stage.target_namespace in shared}

    async def claim_and_read_rivals(self, reader: Reader, namespaces: Sequence[str]) -> dict[Key, Manifest]:
        """Call it once the pipeline has its labels. No rival can take what is wanted until the pass ends.

        Rivals are looked for in `namespaces`, or with none everywhere.
        """
        # Equal names start with the same two words, so one claim covers all of a stage's Applications.
        for start in sorted({"-".join(name.split("-")[:2]) for name in self.names}):
            await reader.claim(f"application/{reader.root.namespace}/{start}")
        for destination in sorted(self.destinations):
            await reader.claim(_label(destination))
        history = self._inputs.history
        keys = {*history.rivals.values(), *history.awaited_rivals.values()}
        for destination in sorted(self.destinations):
            keys |= {
                APPLICATION_SET.key(key.name, key.namespace)
                for key in await _pipelines_at(destination, reader, namespaces)
            }
        keys.discard(APPLICATION_SET.key(reader.root.name, reader.root.namespace))
        found = [await reader.get(APPLICATION_SET, key.name, key.namespace) for key in sorted(keys)]
        found += await _sets_named_like(self.names, reader)
        return {key_of(each): each for each in found if each}


async def _sets_named_like(application_names: Collection[str], reader: Reader) -> list[Manifest | None]:
    prefixes = {name.rsplit("-", cuts)[0] for name in application_names for cuts in range(2, name.count("-") + 1)}
    prefixes.discard(reader.root.name)
    sets = await Lookup.open(APPLICATION_SET, reader, wanted=len(prefixes))
    return [await sets.get(prefix) for prefix in sorted(prefixes)]


async def _pipelines_at(destination: Destination, reader: Reader, namespaces: Sequence[str]) -> list[Key]:
    selector, places = f"{_label(destination)}=true", namespaces or [""]
    keys = [key for each in places for key in await reader.names(CDPipeline, selector, each)]
    # The names come from the API server's cache, which shows labels in the order of their writes.
    if reader.root in keys:
        return keys
    return [key_of(found) for each in places for found in await reader.list(CDPipeline.KIND, selector, each)]


def _label(destination: Destination) -> str:
    return _PREFIX + hashlib.blake2b("/".join(destination).encode(), digest_size=10).hexdigest()
