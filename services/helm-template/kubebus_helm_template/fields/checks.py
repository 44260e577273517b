"""An entry of `validateHealths`, or of the checks around a deployment or a deletion."""

from typing import Literal

from pydantic import Field

from kubebus_helm_template.fields.common import Part


class LabelFilter(Part):
    key: str
    """The label's name."""
    operation: Literal["Equal", "Different", "Has", "DoesNotHave"]
    """How the label is tested."""
    value: str = ""
    """For Equal and Different."""


class CelRule(Part):
    name: str
    """The rule's name in messages."""
    rule: str
    """A CEL expression over the object, which is called resource."""


class HealthCheck(Part):
    name: str
    """The check's name in messages."""
    feature_id: Literal["Resources", "Helm", "Kustomize"] = Field(alias="featureID")
    """The part of the profile that it holds up: policyRefs, helmCharts or kustomizationRefs."""
    group: str = ""
    """The API group of the objects to check, on the managed cluster."""
    version: str = ""
    """Their API version."""
    kind: str = ""
    """Their kind."""
    namespace: str = ""
    """Their namespace. The default is all."""
    label_filters: tuple[LabelFilter, ...] = ()
    """Only the objects that pass all of these are checked."""
    evaluate_cel: tuple[CelRule, ...] = Field((), alias="evaluateCEL")
    """Each object must satisfy one of these rules."""
    script: str = ""
    """Lua whose function evaluate must call each object healthy."""
