"""An entry of `validateHealths`, or of the checks around a deployment or a deletion."""

from typing import Literal

from pydantic import Field

from kubebus_helm_template.fields.common import Part


class LabelFilter(Part):
    key: str
    operation: Literal["Equal", "Different", "Has", "DoesNotHave"]
    value: str = ""


class CelRule(Part):
    name: str
    rule: str


class HealthCheck(Part):
    name: str
    feature_id: Literal["Resources", "Helm", "Kustomize"] = Field(alias="featureID")
    group: str = ""
    version: str = ""
    kind: str = ""
    namespace: str = ""
    label_filters: tuple[LabelFilter, ...] = ()
    evaluate_cel: tuple[CelRule, ...] = Field((), alias="evaluateCEL")
    script: str = ""
