"""The status fields that the upstream CRDs require and that the portal reads."""

from kubebus_runtime import Condition, Manifest, State, timestamp


def pipeline_status(condition: Condition, previous: Manifest) -> Manifest:
    return _status(condition, previous, "setup_initial_structure", "system")


def stage_status(condition: Condition, previous: Manifest) -> Manifest:
    fields = _status(condition, previous, "accept_cd_stage_registration", previous.get("username", ""))
    return fields | {"shouldBeHandled": None} if fields else fields


def _status(condition: Condition, previous: Manifest, action: str, failure_user: str) -> Manifest:
    if condition.state in (State.PROGRESSING, State.PAUSED):
        return {}  # upstream's fields cannot express these states
    if condition.state is State.READY:
        fields = {"status": "created", "available": True, "result": "success", "value": "active"}
        fields |= {"action": action, "username": "system", "detailed_message": None}
    else:
        fields = {"status": "failed", "available": False, "result": "error", "value": "failed"}
        fields |= {"action": "", "username": failure_user, "detailed_message": condition.message}
    unchanged = all(previous.get(name) == value for name, value in fields.items())
    return fields | {"last_time_updated": (unchanged and previous.get("last_time_updated")) or timestamp()}
