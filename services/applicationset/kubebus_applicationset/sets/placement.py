"""Decides which elements a set has, and where each one deploys. No I/O.

What is deployed comes first: a Stage that is refused keeps the elements that it has, and the others carry on.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from kubebus_applicationset.models import Destination, Stage
from kubebus_applicationset.sets.elements import NEVER_DEPLOYED, Slot, destination_of, elements_of, stage_names
from kubebus_applicationset.sets.history import START_AFRESH, History
from kubebus_applicationset.sets.inputs import Inputs
from kubebus_applicationset.sets.orphans import orphans_of
from kubebus_applicationset.sets.owners import has_stale_owner
from kubebus_engine import Key
from kubebus_runtime import Condition, Manifest, is_system_namespace


class _Holder(NamedTuple):
    """Who has an Application's name or a Helm release: a stage of this pipeline, or of the set `rival`."""

    slot: Slot
    rival: Key | None = None


def reserved_namespace(stage: Stage, allowed: Collection[str]) -> Condition | None:
    if not is_system_namespace(stage.target_namespace) or stage.target_namespace in allowed:
        return None
    return Condition.stalled(
        "NamespaceReserved",
        f"{stage.key}: the namespace {stage.target_namespace} is reserved for the cluster itself; choose another, "
        "or list it in KUBEBUS_APPLICATIONSET_ALLOWED_SYSTEM_NAMESPACES",
    )


def renamed(stage: Key, field: str, former: str) -> Condition:
    """Applications are named after the pipeline and the stage, so under another name the workloads would go."""
    return Condition.stalled(
        "StageRenamed",
        f"{stage}: it has workloads under the {field} {former}, which stay; set that again, "
        "or delete the Stage to undeploy them and make a new one",
    )


class Placement:
    """`elements` lack the keys that come from Codebases. `problems` are by the Stage's object name."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._pipeline = inputs.pipeline.metadata.name
        self._rivals: dict[str, Key] = {}
        self.problems: dict[str, Condition] = {}
        self._orphans = orphans_of(inputs.existing)
        existing = elements_of(inputs.existing)
        self._renamed = self._renamed_stages()
        self.stages = self._one_stage_per_name(existing)
        self.problems |= inputs.invalid_stages
        self.elements = {
            slot: element
            for slot, element in existing.items()
            if slot.codebase in inputs.applications and not self._is_gone(slot.stage)
        }
        self._names, self._releases = self._holders()
        for stage in self.stages.values():
            if problem := self._refusal(stage) or self._place(stage):
                self.problems[stage.metadata.name] = problem

    @property
    def missing_stages(self) -> list[str]:
        """The stages that have elements and no Stage."""
        missing = stage_names(self.elements) - {*self.stages, *self._inputs.leaving_stages, *self._renamed.values()}
        return [] if self._inputs.invalid_stages else sorted(missing)

    @property
    def orphans(self) -> dict[str, str]:
        """The orphaned stages that still have elements, and that no new Stage has taken over."""
        in_set = stage_names(self.elements)
        return {
            name: uid
            for name, uid in self._orphans.items()
            if name in in_set and (name not in self.stages or self.stages[name].metadata.uid == uid)
        }

    @property
    def seen(self) -> dict[str, str]:
        """By stage name, the Stage that has it. Rivals make no difference to that."""
        # A Stage whose owner reference is stale may yet be taken by the garbage collector, which nobody asked for.
        return {name: stage.metadata.name for name, stage in self.stages.items() if not self._has_stale_owner(stage)}

    @property
    def history(self) -> History:
        return self._inputs.history.after(
            seen=self.seen, in_set=stage_names(self.elements), rivals=self._rivals, other_sets=self._inputs.rivals
        )

    def _has_stale_owner(self, stage: Stage) -> bool:
        owners = [owner.model_dump(by_alias=True) for owner in stage.metadata.owner_references]
        return has_stale_owner(owners, self._pipeline, self._inputs.pipeline.metadata.uid)

    def _renamed_stages(self) -> dict[str, str]:
        """By object name, the `spec.name` under which a Stage has workloads, if no Stage has that name any more."""
        holders = self._inputs.history.holders(self._inputs.existing)
        taken = {stage.spec.name for stage in self._inputs.stages}
        former = {stage.metadata.name: holders.get(stage.metadata.name) for stage in self._inputs.stages}
        return {stage: name for stage, name in former.items() if name and name not in taken}

    def _one_stage_per_name(self, existing: Mapping[Slot, Manifest]) -> dict[str, Stage]:
        """Of two Stages with one `spec.name`, the one that is deployed keeps it, or else the older."""
        deployed = {(slot.stage, destination_of(element)) for slot, element in existing.items()}
        awaited = self._inputs.history.awaited_stages
        present = {stage.metadata.name for stage in self._inputs.stages}

        def precedence(stage: Stage) -> tuple[bool, bool, str, str]:
            is_holder = stage.metadata.name in (awaited | self._inputs.history.stages).values()
            is_deployed = (stage.spec.name, stage.destination) in deployed
            return not is_deployed, not is_holder, stage.metadata.creation_timestamp, stage.metadata.name

        chosen: dict[str, Stage] = {}
        for stage in sorted(self._inputs.stages, key=precedence):
            name, holder = stage.spec.name, awaited.get(stage.spec.name)
            if former := self._renamed.get(stage.metadata.name):
                self.problems[stage.metadata.name] = renamed(stage.key, "spec.name", former)
            elif holder and holder not in present and (name, stage.destination) not in deployed:
                self.problems[stage.metadata.name] = _not_restored(stage, f"spec.name {name}", f"Stage {holder}")
            elif (first := chosen.setdefault(name, stage)) is not stage:
                message = f"{stage.key}: spec.name {name} is taken by Stage {first.metadata.name}"
                self.problems[stage.metadata.name] = Condition.stalled("DuplicateStage", message)
        return chosen

    def _is_gone(self, stage: str) -> bool:
        # The name of an invalid Stage cannot be trusted, so any stage that looks gone may be that one.
        if stage in self.stages or self._inputs.invalid_stages:
            return False
        # Only a deleted Stage's own pass can tell whether it was deleted with --cascade=orphan.
        if stage in self._inputs.leaving_stages or stage in self._orphans:
            return False
        if stage in self._renamed.values():
            return False
        # A pipeline with no UID is from a file that was never applied, and nothing more is coming.
        return stage in self._inputs.history.stages or not self._inputs.pipeline.metadata.uid

    def _holders(self) -> tuple[dict[str, _Holder], dict[tuple[Destination, str], _Holder]]:
        """Who has each Application name, and each release. A release is named after its codebase."""
        names: dict[str, _Holder] = {}
        releases: dict[tuple[Destination, str], _Holder] = {}
        # If two of this pipeline's stages have one release already, the one that has deployed it is the holder.
        for slot, element in sorted(self.elements.items(), key=lambda item: item[1].get("imageTag") == NEVER_DEPLOYED):
            names[slot.application_name(self._pipeline)] = _Holder(slot)
            releases.setdefault((destination_of(element), slot.codebase), _Holder(slot))
        for rival, application_set in self._inputs.rivals.items():
            for slot, element in elements_of(application_set).items():
                releases[destination_of(element), slot.codebase] = _Holder(slot, rival)
                if rival.namespace == self._inputs.pipeline.metadata.namespace:
                    names[slot.application_name(rival.name)] = _Holder(slot, rival)
        return names, releases

    def _refusal(self, stage: Stage) -> Condition | None:
        """Why the Stage may neither get an element nor move one."""
        if reserved := reserved_namespace(stage, self._inputs.settings.allowed_system_namespaces):
            return reserved
        awaited = self._inputs.history.awaited_rivals.get(stage.spec.name)
        if awaited and awaited not in self._inputs.rivals:
            return _not_restored(stage, "one of its releases or Application names", str(awaited))
        if stage.target_namespace in self._inputs.settings.shared_namespaces:
            return None
        for codebase in self._inputs.applications:
            holder = self._releases.get((stage.destination, codebase))
            if holder and holder != _Holder(Slot(stage.spec.name, codebase)):
                self._note_rival(stage, holder)
                other = f" of CDPipeline {holder.rival.namespace}/{holder.rival.name}" if holder.rival else ""
                return Condition.waiting(
                    "ReleaseConflict",
                    f"{stage.key}: stage {holder.slot.stage}{other} already installs the release {codebase} in the "
                    f"namespace {stage.target_namespace} of {stage.spec.cluster_name}; choose another namespace, "
                    "or list this one in KUBEBUS_APPLICATIONSET_SHARED_NAMESPACES",
                )
        return None

    def _place(self, stage: Stage) -> Condition | None:
        """Adds or moves the Stage's elements, except those whose Application's name is taken."""
        problem = None
        for codebase in sorted(self._inputs.applications):
            slot = Slot(stage.spec.name, codebase)
            name = slot.application_name(self._pipeline)
            if slot not in self.elements and (holder := self._names.get(name)):
                self._note_rival(stage, holder)
                other = f"CDPipeline {holder.rival.name}" if holder.rival else holder.slot
                problem = Condition.waiting(
                    "NameCollision", f"{slot} would be the Application {name}, which {other} has; rename one"
                )
                continue
            self._names[name] = self._releases[stage.destination, codebase] = _Holder(slot)
            self.elements[slot] = self.elements.get(slot, {}) | stage.destination._asdict()
        return problem

    def _note_rival(self, stage: Stage, holder: _Holder) -> None:
        if holder.rival:
            self._rivals[stage.spec.name] = holder.rival


def _not_restored(stage: Stage, what: str, holder: str) -> Condition:
    return Condition.waiting(
        "HolderNotRestored",
        f"{stage.key}: before the restore, {what} belonged to {holder}; restore that, "
        f"or annotate the CDPipeline {START_AFRESH}=true if it is not coming back",
    )
