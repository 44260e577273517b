"""The set's list generator: one element for each pair of a stage and an application.

An element says which version is deployed, and removing one removes the workload.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from kubebus_applicationset.models import Destination, Tag
from kubebus_engine import dig
from kubebus_runtime import Manifest

NEVER_DEPLOYED = "NaN"


class Slot(NamedTuple):
    """An element's identity. It is a pair, because joined names can collide."""

    stage: str
    codebase: str

    def application_name(self, pipeline: str) -> str:
        return f"{pipeline}-{self.stage}-{self.codebase}"

    def __str__(self) -> str:
        return f"{self.codebase} in stage {self.stage}"


def elements_of(application_set: Manifest | None) -> dict[Slot, Manifest]:
    found: dict[Slot, Manifest] = {}
    for element in _raw_elements(_split_generators(application_set)[0]):
        slot = _slot(element)
        # If two elements have one slot, the one with a deployed tag is kept.
        if slot and found.get(slot, {}).get("imageTag", NEVER_DEPLOYED) == NEVER_DEPLOYED:
            found[slot] = found.get(slot, {}) | element
    return found


def with_elements(application_set: Manifest, elements: Mapping[Slot, Manifest]) -> Manifest:
    """The set with our list generator first. Other generators, and elements that are not ours, stay."""
    ours, others = _split_generators(application_set)
    foreign = [element for element in _raw_elements(ours) if _slot(element) is None]
    listed = dig(ours, "list", default={}) | {"elements": [elements[slot] for slot in sorted(elements)] + foreign}
    spec = dig(application_set, "spec", default={}) | {"generators": [ours | {"list": listed}, *others]}
    return application_set | {"spec": spec}


def slots_of_other_lists(application_set: Manifest | None) -> set[Slot]:
    others = _split_generators(application_set)[1]
    return {slot for generator in others for element in _raw_elements(generator) if (slot := _slot(element))}


def destination_of(element: Manifest) -> Destination:
    return Destination(str(element.get("cluster", "")), str(element.get("namespace", "")))


def tag_of(element: Manifest) -> Tag:
    return Tag(name=str(element.get("imageTag") or NEVER_DEPLOYED), digest=str(element.get("imageDigest") or ""))


def with_tag(element: Manifest, tag: Tag) -> Manifest:
    """The old tag's digest never stays, since a chart that has both runs the digest."""
    return (
        element
        | {"imageTag": tag.name}
        | ({"imageDigest": tag.digest} if tag.digest or "imageDigest" in element else {})
    )


def deployed_keys(element: Manifest) -> Manifest:
    """What a deploy has set, and no input can give again. Empty if nothing was ever deployed."""
    keys = {name: element[name] for name in ("imageTag", "imageDigest", "customValues") if element.get(name)}
    return keys if tag_of(element).name != NEVER_DEPLOYED else {}


def last_writer(application_set: Manifest | None) -> str | None:
    """The field manager that last wrote the elements, unless that is this worker. The server keeps no user's name."""
    entries = dig(application_set, "metadata", "managedFields", default=())
    managers = [each["manager"] for each in entries if dig(each, "fieldsV1", "f:spec", "f:generators") is not None]
    return next((str(name) for name in managers if name != "kubebus-applicationset"), None)


def stage_names(slots: Iterable[Slot]) -> set[str]:
    return {slot.stage for slot in slots}


def _split_generators(application_set: Manifest | None) -> tuple[Manifest, list[Any]]:
    generators = dig(application_set, "spec", "generators")
    generators = generators if isinstance(generators, list) else []
    # Ours is the first plain list, even if it is empty, because that is where the deploy job writes.
    for index, generator in enumerate(generators):
        if isinstance(dig(generator, "list"), dict) and "elementsYaml" not in generator["list"]:
            return generator, generators[:index] + generators[index + 1 :]
    return {}, generators


def _raw_elements(generator: Any) -> list[Any]:
    elements = dig(generator, "list", "elements")
    return elements if isinstance(elements, list) else []


def _slot(element: Any) -> Slot | None:
    stage, codebase = dig(element, "stage"), dig(element, "codebase")
    return Slot(stage, codebase) if isinstance(stage, str) and isinstance(codebase, str) else None
