"""Names what a profile uses that the worker does not support, or does not know. Such a profile is refused whole."""

from kubebus_engine import Manifest, dig
from kubebus_helm_template.coverage import PROFILE_LABELS
from kubebus_helm_template.models import ClusterProfile


def refusal(owner: Manifest, spec: Manifest) -> str | None:
    """`owner` is the profile, or a summary, which has its profile's labels and annotations."""
    labels = PROFILE_LABELS.refusals(dig(owner, "metadata", "labels", default={}))
    problems = [*ClusterProfile.refusals(owner | {"spec": spec}), *(f"the label {each}" for each in labels)]
    return f"nothing is deployed or removed: {'; '.join(problems)}" if problems else None
