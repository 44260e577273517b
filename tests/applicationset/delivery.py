"""A pipeline on the test kit's cluster, where the test plays Argo CD and decides how each sync goes."""

import itertools

from kubebus_applicationset import build_worker
from kubebus_applicationset.models import CodebaseImageStream, Stage, Tag
from kubebus_applicationset.promotions.promotion import APPROVED_BY, Phase, Promotion, in_order, new_promotion
from kubebus_applicationset.promotions.queue import rollback_target
from kubebus_engine import dig
from kubebus_engine.core.argo_cd import APPLICATION, APPLICATION_SET
from kubebus_runtime import owner_reference
from kubebus_runtime.testing import Harness
from tests.applicationset.pipelines import Inputs, elements

TEAM = Inputs("team")
MANUAL = {"qualityGateType": "manual", "stepName": "sign-off"}


def built(name, minute, **fields):
    return {"name": name, "created": f"2026-01-05T{9 + minute // 60:02}:{minute % 60:02}:00Z"} | fields


def inputs(*stages, promoted=("api",), applications=("api", "web"), of=TEAM):
    """Each stage is a name and its spec. They get their order from their place, and no gate unless they ask."""
    objects = [of.server(), *(each for name in applications for each in of.application(name))]
    objects.append(of.pipeline(*applications, applicationsToPromote=list(promoted)))
    return objects + [
        of.stage(name, **{"order": order, "qualityGates": []} | spec) for order, (name, spec) in enumerate(stages)
    ]


class World:
    """`fates` maps a tag to how its sync goes: a health status, "Running", or the message of an early error."""

    def __init__(self, *objects):
        self.cluster = Harness(build_worker(), *objects, namespace="team")
        self.fates, self.syncs, self._counter = {}, [], itertools.count(1)
        self.settle()

    def settle(self):
        self.run = self.cluster.run()
        while self._play_argo_cd():
            self.run = self.cluster.run()

    def apply(self, *objects):
        self.cluster.apply(*objects)
        self.settle()

    def patch(self, kind, name, patch):
        self.cluster.patch(kind, name, patch)
        self.settle()

    def get(self, kind, name):
        return self.run.get(kind, name, "team")

    def build(self, **tags):
        """New images, which all arrive before the next pass."""
        for application, tag in tags.items():
            known = self.get(CodebaseImageStream, f"{application}-main")["spec"].get("tags", [])
            entry = built(tag, next(self._counter)) if isinstance(tag, str) else tag
            self.cluster.patch(CodebaseImageStream, f"{application}-main", {"spec": {"tags": [*known, entry]}})
        self.settle()

    def ask(self, stage, tags, **spec):
        wanted = {application: Tag(name=tag) for application, tag in tags.items()}
        manifest = new_promotion(self.get(Stage, f"demo-{stage}"), f"r{next(self._counter):03}", wanted, **spec)
        self.apply(manifest | {"spec": manifest["spec"] | {"requestedBy": "ann"}})
        return self.promotion(manifest["metadata"]["name"])

    def sign(self, stage, annotation=None, promotion=None):
        promotion = promotion or next(
            each for each in self.history(stage) if each.status.phase is Phase.AWAITING_APPROVAL
        )
        signature = {annotation or f"{APPROVED_BY}{promotion.status.gate}": "bob"}
        self.patch(Promotion, promotion.name, {"metadata": {"annotations": signature}})
        return self.promotion(promotion.name)

    def roll_back(self, stage, to=None):
        target, tags = rollback_target(self.history(stage), self.tags(stage), to)
        return self.ask(stage, {name: tag.name for name, tag in tags.items()}, rollbackTo=target.name)

    def write_by_hand(self, slot, **keys):
        application_set = self.get(APPLICATION_SET, "demo")
        for element in application_set["spec"]["generators"][0]["list"]["elements"]:
            element |= keys if f"{element['stage']}/{element['codebase']}" == slot else {}
        self.apply(application_set)

    def promotion(self, name):
        return Promotion.parse(self.get(Promotion, name))

    def history(self, stage):
        return [each for each in map(Promotion.parse, in_order(self.run.list(Promotion))) if each.spec.stage == stage]

    def elements(self):
        return elements(self.get(APPLICATION_SET, "demo"))

    def tags(self, stage):
        found = [each for each in self.elements().values() if each["stage"] == stage and each["imageTag"] != "NaN"]
        return {each["codebase"]: each["imageTag"] for each in found}

    def verified(self, stage, application="api"):
        stream = self.get(CodebaseImageStream, f"demo-{stage}-{application}-verified")
        return [each["name"] for each in dig(stream, "spec", "tags", default=())]

    def stable(self, stage, application="api"):
        return self.get(Stage, f"demo-{stage}")["metadata"]["annotations"].get(f"app.edp.epam.com/{application}")

    def condition(self, stage):
        return self.run.conditions[Stage.KIND.key(f"demo-{stage}", "team")]

    def _play_argo_cd(self):
        changed = False
        for element in self.elements().values():
            live = self.get(APPLICATION, f"demo-{element['stage']}-{element['codebase']}")
            if (wanted := self._synced(self._generated(element, live), element["imageTag"])) != live:
                self.cluster.apply(wanted)
                changed = True
        return changed

    def _generated(self, element, live):
        labels = {"app-name": element["codebase"], "pipeline": "demo", "stage": element["stage"]}
        metadata = {"name": f"demo-{element['stage']}-{element['codebase']}", "namespace": "team"}
        metadata["labels"] = {f"app.edp.epam.com/{name}": value for name, value in labels.items()}
        others = [each for each in dig(live, "metadata", "ownerReferences", default=()) if not each.get("controller")]
        metadata["ownerReferences"] = [owner_reference(self.get(APPLICATION_SET, "demo"), controller=True), *others]
        found = live or {"apiVersion": APPLICATION.api_version, "kind": APPLICATION.kind, "metadata": {}}
        spec = {"source": {"helm": {"parameters": [{"name": "image.tag", "value": element["imageTag"]}]}}}
        return found | {"metadata": found["metadata"] | metadata, "spec": spec}

    def _synced(self, application, tag):
        operation, state = application.get("operation"), dig(application, "status", "operationState", default={})
        if not operation:
            return application
        fate, source = self.fates.get(tag, "Healthy"), application["spec"]
        ended = {name: value for name, value in application.items() if name != "operation"}
        if state.get("phase") == "Terminating":
            return ended | {"status": {"operationState": state | {"phase": "Failed"}}}
        if fate == "Running" or state.get("phase") == "Running":
            return application | {"status": {"operationState": {"operation": operation, "phase": "Running"}}}
        if fate not in ("Healthy", "Progressing", "Degraded"):
            return ended | {"status": {"operationState": {"operation": operation, "phase": "Error", "message": fate}}}
        self.syncs.append(f"{application['metadata']['name'].removeprefix('demo-')}={tag}")
        state = {"operation": operation, "phase": "Succeeded", "syncResult": source | {"resources": [{}]}}
        sync = {"status": "Synced", "comparedTo": source}
        return ended | {"status": {"operationState": state, "sync": sync, "health": {"status": fate}}}
