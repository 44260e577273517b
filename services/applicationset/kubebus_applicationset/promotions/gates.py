"""A Stage's quality gates, and the Job that an autotests gate runs."""

import copy
import hashlib
import json

from kubebus_applicationset.models import QualityGate, Stage
from kubebus_applicationset.promotions.promotion import Promotion, labels_of
from kubebus_engine import dig
from kubebus_runtime import Kind, Manifest, Stalled, owner_reference

CRON_JOB, JOB = Kind("batch/v1", "CronJob"), Kind("batch/v1", "Job")
MANUAL, AUTOTESTS = "manual", "autotests"
_PLAIN_TEMPLATES = ("", "deploy", "deploy-with-autotests")


def check_gates(stage: Stage) -> None:
    """Raises Stalled. The model allows any type, because where Tekton drives, the gates are Tekton's."""
    if (template := stage.spec.trigger_template) not in _PLAIN_TEMPLATES:
        problem = f"{stage.key}: spec.triggerTemplate {template} runs only in Tekton, and may hold a gate of its own"
        raise Stalled("UnknownGate", f"{problem}; set it to deploy, and list the gates in spec.qualityGates")
    for index, gate in enumerate(stage.spec.quality_gates):
        field = f"{stage.key}: spec.qualityGates[{index}]"
        if gate.quality_gate_type not in (MANUAL, AUTOTESTS):
            problem = f"{field}.qualityGateType is {gate.quality_gate_type!r}; it must be {MANUAL} or {AUTOTESTS}"
            raise Stalled("UnknownGate", problem)
        if gate.quality_gate_type == AUTOTESTS and not gate.autotest_name:
            raise Stalled("UnknownGate", f"{field}.autotestName must name the CronJob that runs the tests")


def title(gate: QualityGate) -> str:
    return gate.step_name or gate.autotest_name or gate.quality_gate_type


def job_name(promotion: Promotion) -> str:
    """Of the gate that is due. A Promotion's name can be used again, and its Job must not be."""
    identity = f"{promotion.name} {promotion.metadata.uid} {promotion.status.gate}"
    return f"{promotion.name[:52].rstrip('-.')}-{hashlib.blake2b(identity.encode(), digest_size=4).hexdigest()}"


def job_for(promotion: Promotion, owner: Manifest, cron_job: Manifest, stage: Stage) -> Manifest:
    """As `kubectl create job --from=cronjob/NAME` makes it, and every container is told what to test."""
    template = copy.deepcopy(dig(cron_job, "spec", "jobTemplate", default={}))
    spec = template.get("spec") or {}
    spec.pop("ttlSecondsAfterFinished", None)  # it goes with the Promotion; gone earlier, it would be run again
    told = {
        "PIPELINE": promotion.spec.pipeline,
        "STAGE": promotion.spec.stage,
        "STAGE_CLUSTER": stage.spec.cluster_name,
        "STAGE_NAMESPACE": stage.target_namespace,
        "PROMOTION": promotion.name,
        "PROMOTION_TAGS": json.dumps(promotion.tags, sort_keys=True),
        "AUTOTEST_BRANCH": promotion.status.gates[promotion.status.gate].branch_name,
    }
    # Kubernetes expands $(NAME) in a value, and reads $$ as one $.
    env = [{"name": name, "value": value.replace("$", "$$")} for name, value in told.items()]
    for group in ("initContainers", "containers"):
        for container in dig(spec, "template", "spec", group, default=()):
            container["env"] = env + [each for each in container.get("env") or () if each["name"] not in told]
    labels = dig(template, "metadata", "labels", default={}) | labels_of(promotion.spec.pipeline, promotion.spec.stage)
    metadata = {"labels": labels, "ownerReferences": [owner_reference(owner, controller=True)]}
    if annotations := dig(template, "metadata", "annotations"):
        metadata["annotations"] = annotations
    return JOB.manifest(job_name(promotion), promotion.metadata.namespace, **metadata) | {"spec": spec}


def ending_of(job: Manifest | None) -> Manifest | None:
    """The condition Complete or Failed, once the Job has one."""
    conditions = dig(job, "status", "conditions", default=())
    return next(
        (each for each in conditions if each["type"] in ("Complete", "Failed") and each["status"] == "True"), None
    )
