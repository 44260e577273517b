"""How a summary asks for a place in a rollout.

Only a summary can tell that an input other than the spec has changed. So before it changes anything, it says in its
status that it is waiting. The profile answers with a token in an annotation, which is good for one change.
"""

from kubebus_helm_template.clusters import naming
from kubebus_helm_template.models import Feature
from kubebus_helm_template.records.summary_status import SummaryStatus
from kubebus_runtime import Condition, Halt

_WAITING = "WaitingForRollout"


def token_for(status: SummaryStatus) -> str:
    """Tied to the hash of the inputs that were tried last, so that trying others uses it up."""
    return naming.status_hash([status.uid, *(status.entry(each).get("hash") for each in status.features)])


def has_token(status: SummaryStatus) -> bool:
    return status.annotations.get(naming.ROLLOUT_TOKEN) == token_for(status)


def is_waiting(status: SummaryStatus) -> bool:
    return any(status.entry(each).get("failureReason") == _WAITING for each in status.features)


def needs_token(status: SummaryStatus) -> bool:
    """The annotation alone marks a summary that is held back with a spec from before `maxUpdate` was set."""
    return (status.spec.limits_updates or naming.ROLLOUT_TOKEN in status.annotations) and not has_token(status)


def ask_for_token(status: SummaryStatus, feature: Feature) -> Halt:
    status.set_state("Provisioning", feature)
    status.set_feature(feature, failureReason=_WAITING)  # the upstream CRD would drop a field of our own
    return Halt(Condition.progressing(_WAITING, "a change is waiting for a place under the profile's maxUpdate"))
