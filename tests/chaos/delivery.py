"""A pipeline that delivers during the faults: builds arrive, dev follows, someone approves, and prod follows that.

No tag may be lost or deployed out of order, and none may pass a gate unapproved.
"""

from kubebus_applicationset.models import CodebaseImageStream
from kubebus_applicationset.promotions.promotion import APPROVED_BY, Promotion
from kubebus_engine import Kind, dig
from kubebus_engine.core.argo_cd import APPLICATION_SET
from tests.application.manifests import project
from tests.applicationset.delivery import MANUAL, built, inputs
from tests.applicationset.pipelines import Inputs, elements
from tests.applicationset.shipping import CHART
from tests.support.git import write_files

NAMESPACE = "shipping"
_REPOSITORY = "ssh://git@git.example.com:22/team/api"
_INPUTS = Inputs(NAMESPACE)
_STAGES = [("dev", {"triggerType": "Auto", "qualityGates": [MANUAL]}), ("prod", {"triggerType": "Auto"})]
_CONFIG_MAP = Kind("v1", "ConfigMap")
_STEPS_FOR_A_BUILD = 4


def checkout(folder):
    """For KUBEBUS_APPLICATION_CHECKOUTS."""
    return f"{_REPOSITORY}={write_files(folder / 'shipped', CHART)}"


def objects():
    ours = project()
    ours["metadata"]["name"], ours["spec"]["sourceNamespaces"] = NAMESPACE, [NAMESPACE]
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}}
    return [namespace, ours, *inputs(*_STAGES, applications=["api"], of=_INPUTS)]


class Delivery:
    """A tag is its build's number. `approved` includes approvals whose answer was lost."""

    def __init__(self, cluster):
        self.builds = self.approvals = self._steps = 0
        self.approved, self.highest, self._problems = set(), {}, []
        self._cluster = cluster

    def step(self):
        self._steps += 1
        if self._steps % _STEPS_FOR_A_BUILD == 1:
            self.builds += 1
        self._catch_up()

    def differences(self):
        """They are allowed until the time for recovery is up."""
        self._catch_up()
        for stage, _ in _STAGES if self.builds else ():
            if (found := (self._running(stage), self._verified(stage)[-1:])) != (self.builds, [self.builds]):
                yield f"build {self.builds} has not passed {stage}, which runs and has verified {found}"

    def forgive(self):
        """What a build without gates has let through stays in the streams, and is no fault of the next one."""
        self.approved.update(range(1, self.builds + 1))
        self._problems.clear()

    def harm(self):
        problems, self._problems = list(dict.fromkeys(self._problems)), []
        return problems

    def _catch_up(self):
        self._check()
        # A stream that a restore has taken back gets its builds again.
        tags = [built(f"b{number}", number) for number in range(max(1, self.builds - 20), self.builds + 1)]
        self._cluster.patch(CodebaseImageStream.KIND, "api-main", NAMESPACE, {"spec": {"tags": tags}})
        for manifest in self._cluster.list(Promotion.KIND, NAMESPACE):
            promotion = Promotion.parse(manifest)
            signature = f"{APPROVED_BY}{promotion.status.gate}"
            if promotion.status.phase == "AwaitingApproval" and signature not in promotion.metadata.annotations:
                self.approved.add(_number(promotion.tags["api"]))
                self._cluster.patch(
                    Promotion.KIND, promotion.name, NAMESPACE, {"metadata": {"annotations": {signature: "admin"}}}
                )
                self.approvals += 1

    def _check(self):
        in_set = elements(self._cluster.get(APPLICATION_SET, "demo", NAMESPACE))
        for stage, _ in _STAGES:
            seen = {"set": _number(dig(in_set, f"{stage}/api", "imageTag")), "workload": self._running(stage)}
            for place, number in seen.items():
                if number < (highest := self.highest.get((stage, place), 0)):
                    self._problems.append(f"the {place} of {stage} went from build {highest} back to {number}")
                self.highest[stage, place] = number
            for number in {*self._verified(stage), *(seen.values() if stage == "prod" else ())} - {0, *self.approved}:
                self._problems.append(f"build {number} got past dev's gate with no approval")

    def _running(self, stage):
        return _number(dig(self._cluster.get(_CONFIG_MAP, "api", f"{NAMESPACE}-{stage}"), "data", "tag"))

    def _verified(self, stage):
        stream = self._cluster.get(CodebaseImageStream.KIND, f"demo-{stage}-api-verified", NAMESPACE)
        return [_number(each["name"]) for each in dig(stream, "spec", "tags", default=())]


def _number(tag):
    return 0 if tag in (None, "NaN") else int(tag.removeprefix("b"))
