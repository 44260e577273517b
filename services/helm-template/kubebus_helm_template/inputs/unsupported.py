"""What stops a profile whole: a pause, or a field or label that the worker does not support or does not know."""

from kubebus_engine import Manifest, dig
from kubebus_helm_template.clusters.naming import PROFILE_PAUSED
from kubebus_helm_template.coverage import PROFILE_LABELS
from kubebus_helm_template.models import ClusterProfile
from kubebus_runtime import Condition, Halt, State


def refusal(owner: Manifest, spec: Manifest) -> str | None:
    """`owner` is the profile, or a summary, which has its profile's labels and annotations."""
    labels = PROFILE_LABELS.refusals(dig(owner, "metadata", "labels", default={}))
    problems = [*ClusterProfile.refusals(owner | {"spec": spec}), *(f"the label {each}" for each in labels)]
    return f"nothing is deployed or removed: {'; '.join(problems)}" if problems else None


def require_unpaused(profile: Manifest) -> None:
    if PROFILE_PAUSED in dig(profile, "metadata", "annotations", default={}):
        raise Halt(Condition(State.PAUSED, "Paused", f"{profile['kind']} is paused"))
