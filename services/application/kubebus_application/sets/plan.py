"""What a set writes and deletes. It deletes only if every Application that it asks for is valid, and is written."""

import re
from collections import Counter
from collections.abc import Sequence

from kubebus_application.coverage import APPLICATION
from kubebus_application.inputs.clusters import RegisteredCluster, UnknownCluster, find_cluster, registered_clusters
from kubebus_application.inputs.home import assumes_setup
from kubebus_application.models import Application, ApplicationSpec, InvalidSpec, Part, require_none
from kubebus_application.sets.applications import generate, updated
from kubebus_application.sets.findings import Findings
from kubebus_application.sets.surroundings import Surroundings
from kubebus_engine import Cause, Evidence, Manifest, annotation, dig, is_terminating, key_of
from kubebus_engine.core.selectors import is_label_value
from kubebus_runtime import DnsLabel, DnsName, Reader, is_owned_by

PROVEN_SELECTORS = "kubebus.dev/matched-selectors"
_WORTH_A_LIST = 20


class Plan:
    """`known` are the names of the Applications that the set may have."""

    def __init__(self, surroundings: Surroundings, known: list[str], policy: str) -> None:
        self.writes: list[Manifest] = []
        self.strays: list[Manifest] = []
        self.problems: list[str] = []
        self.kept: dict[str, str] = {}  # why the gate has spared a stray
        self.live: dict[str, Manifest] = {}
        self.findings = Findings()
        self._surroundings, self._known, self._policy = surroundings, known, policy
        self._set = surroundings.reader.root_manifest
        self._clusters: list[RegisteredCluster] | None = None
        self._earlier = annotation(self._set, PROVEN_SELECTORS).split()

    @property
    def proven_selectors(self) -> str:
        return " ".join(self.findings.proven(self._earlier))

    @property
    def evidence(self) -> Evidence:
        """For the strays. Ask for it after the writes, any of which may have been refused."""
        gaps = [*self.problems, *self.findings.gaps(self._earlier)]
        return Evidence(Cause.DROPPED, lambda each: is_owned_by(each, self._set), gaps=gaps)

    async def make(self, *, max_age: float) -> None:
        applications, self.findings = await generate(self._set, self._surroundings, max_age=max_age)
        counts = Counter(map(name_of, applications))
        self.live = await read_applications(self._surroundings.reader, [*self._known, *counts])
        self.writes, self.problems = [], []
        for name, application in {name_of(each): each for each in applications}.items():
            try:
                spec = _valid_spec(application)
                if counts[name] > 1:
                    raise InvalidSpec(f"the set gives this name {counts[name]} times")
                await self._consider(application, spec, self.live.get(name))
            except InvalidSpec as error:
                self.refuse(name, str(error))
        strays = (each for name, each in self.live.items() if name not in counts and is_owned_by(each, self._set))
        self.strays = [
            each for each in strays if self._policy in ("sync", "create-delete") and not is_terminating(each)
        ]

    def refuse(self, name: str, problem: str) -> None:
        self.problems.append(f"Application {name}: {problem}" if name else problem)

    async def has_lost_its_cluster(self, application: Manifest) -> bool:
        try:
            await self._require_cluster(ApplicationSpec.of(application, "spec"))
        except InvalidSpec as error:
            return isinstance(error, UnknownCluster)
        return False

    async def _consider(self, application: Manifest, spec: ApplicationSpec, live: Manifest | None) -> None:
        _require_ours(live, self._set)
        await self._surroundings.rules(spec.project_name)
        await self._require_cluster(spec)
        stored = updated(application, live, self._set, (await self._surroundings.options()).preserved)
        may_update = self._policy in ("sync", "create-update") and not is_terminating(live)
        if live is None or (stored != live and may_update):
            self.writes.append(stored)

    async def _require_cluster(self, spec: ApplicationSpec) -> None:
        around = self._surroundings
        if self._clusters is None:
            self._clusters = registered_clusters(await around.secrets(), await around.config())
        find_cluster(spec.destination, self._clusters, from_files=assumes_setup(around.reader))


async def read_applications(reader: Reader, names: Sequence[str]) -> dict[str, Manifest]:
    wanted = set(filter(None, names))
    if len(wanted) >= _WORTH_A_LIST:
        return {name_of(each): each for each in await reader.list(Application.KIND) if name_of(each) in wanted}
    return {name: each for name in sorted(wanted) if (each := await reader.get(Application.KIND, name))}


def name_of(manifest: Manifest) -> str:
    return key_of(manifest).name


class _Metadata(Part):
    name: DnsName
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class _Destination(Part):
    namespace: DnsLabel | None = None


def _valid_spec(application: Manifest) -> ApplicationSpec:
    """What the API server would refuse, so that a preview says so too, and what could never be deployed."""
    fields = {"metadata.name": name_of(application)}
    fields |= {f"spec.destination.{k}": v for k, v in dig(application, "spec", "destination", default={}).items()}
    for field, text in fields.items():
        if found := re.search(r"\{\{.*?\}\}|<no value>", str(text)):
            raise InvalidSpec(f"{field} has {found[0]}, because no generator gives that parameter")
    labels = _Metadata.of(application, "metadata").labels
    require_none([f"{name} cannot be {text!r}" for name, text in labels.items() if not is_label_value(text)], "label")
    _Destination.of(application, "spec", "destination")
    require_none(APPLICATION.refusals(application))
    return ApplicationSpec.of(application, "spec")


def _require_ours(live: Manifest | None, application_set: Manifest) -> None:
    """One that has no controller is adopted, as it has to be after a restore."""
    for owner in dig(live, "metadata", "ownerReferences", default=()):
        if owner.get("controller") and (owner["kind"], owner["name"]) != ("ApplicationSet", name_of(application_set)):
            raise InvalidSpec(f"it belongs to {owner['kind']} {owner['name']}")
