"""How far an Application is with a Promotion's tag. It is read and asked as Argo CD's own clients do it."""

import re
from enum import Enum, auto
from typing import NamedTuple

from kubebus_applicationset.models import Tag
from kubebus_engine import dig, is_terminating, key_of
from kubebus_engine.core.argo_cd import sources_of
from kubebus_runtime import Condition, Manifest

TERMINATE = {"status": {"operationState": {"phase": "Terminating"}}}
# The reasons for which a Promotion cannot reach the workloads until someone adds something.
OBSTACLES = ("ProjectMissing", "ProjectRefuses", "GitLoginMissing", "SourceNamespaceMissing")
_INFO = "Promotion"
# What git, ssh and Argo CD's git library say when they have no login, or do not know the host.
_NO_LOGIN = re.compile(
    r"permission denied \(|host key verification|knownhosts|known_hosts|ssh_auth_sock|ssh agent|unable to authenticate"
    r"|authentication (required|failed)",
    re.IGNORECASE,
)
_NO_PROJECT = re.compile(r"no AppProject|project \S+ which does not exist", re.IGNORECASE)
_NOT_IN_PROJECT = re.compile(r"not permit|not allowed|do(es)? not match any|sourceNamespaces", re.IGNORECASE)


class Step(Enum):
    GENERATE = auto()  # the Application does not have the tag yet, or cannot be synced yet
    INTERRUPT = auto()  # the sync of a Promotion that has ended is still running
    ASK = auto()
    SYNC = auto()
    SETTLE = auto()  # synced, and not healthy yet
    DONE = auto()
    FAILED = auto()
    UNTOUCHED = auto()  # the sync failed before it changed anything


class Progress(NamedTuple):
    step: Step
    message: str = ""
    obstacle: Condition | None = None


def parameters_of(holder: object) -> dict[str, str]:
    """The Helm parameters of a spec, a comparison or a sync's result."""
    parameters = [each for source in sources_of(holder) for each in dig(source, "helm", "parameters", default=())]
    return {each.get("name", ""): each.get("value", "") for each in parameters}


def progress_of(application: Manifest | None, tag: Tag, token: str) -> Progress:
    """`token` tells our sync from any other."""
    if application is None or is_terminating(application) or not _has(application.get("spec"), tag):
        return Progress(Step.GENERATE, "waiting for the ApplicationSet to give it the tag")
    state = dig(application, "status", "operationState", default={})
    is_running = state.get("phase") in ("Running", "Terminating")
    errors = [each for each in dig(application, "status", "conditions", default=()) if each["type"].endswith("Error")]
    problem = errors[0].get("message", "") if errors else ""
    obstacle = obstacle_in(problem, key_of(application).namespace)
    if is_running or application.get("operation"):
        if state.get("phase") == "Running" and token_of(application) not in (None, token):
            return Progress(Step.INTERRUPT, "ending an earlier Promotion's sync")
        return Progress(Step.SYNC, "syncing" if token_of(application) == token else "waiting for another sync to end")
    if token_of(application) != token:
        return Progress(Step.GENERATE, obstacle.message, obstacle) if obstacle else Progress(Step.ASK, "syncing")
    if state.get("phase") != "Succeeded":
        return _after_failure(application, tag)
    if not _has(state.get("syncResult"), tag):
        return Progress(Step.ASK, "syncing")
    return _after_sync(application["status"], tag, problem)


def _after_failure(application: Manifest, tag: Tag) -> Progress:
    status = application["status"]
    problem = status["operationState"].get("message", "")
    if dig(status, "operationState", "syncResult", "resources"):
        return Progress(Step.FAILED, f"the sync failed: {problem}")
    if (obstacle := obstacle_in(problem, key_of(application).namespace)) is None:
        return Progress(Step.UNTOUCHED, f"the sync failed: {problem}")
    # It is not the tag's fault. A comparison that works shows that the login or the project is there now.
    is_mended = dig(status, "sync", "status") != "Unknown" and _has(dig(status, "sync", "comparedTo"), tag)
    return Progress(Step.ASK, "syncing") if is_mended else Progress(Step.GENERATE, obstacle.message, obstacle)


def is_synced(status: object, tag: Tag) -> bool:
    return dig(status, "sync", "status") == "Synced" and _has(dig(status, "sync", "comparedTo"), tag)


def _after_sync(status: Manifest, tag: Tag, problem: str) -> Progress:
    # Health is of the old workload until a comparison with this tag says Synced.
    if not is_synced(status, tag):
        return Progress(Step.SETTLE, problem or "waiting to be Synced")
    health = dig(status, "health", "status")
    if health == "Healthy":
        return Progress(Step.DONE)
    causes = [
        f"{each['kind']} {each['name']}: {dig(each, 'health', 'message', default=health)}"
        for each in status.get("resources") or ()
        if dig(each, "health", "status") == health == "Degraded"
    ]
    if health == "Degraded":
        return Progress(Step.FAILED, "; ".join(["it is Degraded", *causes[:3]]))
    return Progress(Step.SETTLE, f"waiting to be Healthy; it is {health}")


def token_of(application: Manifest | None) -> str | None:
    """Of the sync that is asked for, or else of the last one. None if no Promotion asked for that."""
    operation = dig(application, "operation") or dig(application, "status", "operationState", "operation")
    return next((each.get("value") for each in dig(operation, "info", default=()) if each.get("name") == _INFO), None)


def sync_request(application: Manifest, token: str, user: str) -> Manifest:
    """A patch. Argo CD takes a sync's options from the request alone, so its own server copies them too."""
    policy = dig(application, "spec", "syncPolicy", default={})
    sync = {"prune": True} | ({"syncOptions": policy["syncOptions"]} if policy.get("syncOptions") else {})
    operation = {"initiatedBy": {"username": user}, "info": [{"name": _INFO, "value": token}], "sync": sync}
    # Argo CD would merge the new state into the old one, and leave an earlier sync's results in it.
    cleared = {"status": {"operationState": None}} if dig(application, "status", "operationState") else {}
    return {"operation": operation | ({"retry": policy["retry"]} if policy.get("retry") else {})} | cleared


def obstacle_in(problem: str, namespace: str) -> Condition | None:
    """What has to be added for a pipeline to reach its workloads, if Argo CD's or our own words show that."""
    project = f"spec.sourceNamespaces with {namespace}, and sourceRepos and destinations that allow the pipeline's"
    if _NO_PROJECT.search(problem):
        advice = f"there is no AppProject {namespace}; create it in Argo CD's namespace, and give it {project}"
        return Condition.waiting("ProjectMissing", advice)
    if _NO_LOGIN.search(problem):
        advice = "add a repository Secret with the git login, and the host's key to argocd-ssh-known-hosts-cm"
        return Condition.waiting("GitLoginMissing", f"{advice}: {problem}")
    if "project" in problem.lower() and _NOT_IN_PROJECT.search(problem):
        return Condition.waiting("ProjectRefuses", f"{problem}; give the AppProject {namespace} {project}")
    return None


def obstacle_of(application_set: Manifest | None) -> Condition | None:
    for condition in dig(application_set, "status", "conditions", default=()):
        if (condition.get("type"), condition.get("status")) == ("ErrorOccurred", "True"):
            return obstacle_in(condition.get("message", ""), key_of(application_set or {}).namespace)
    return None


def unserved(namespace: str) -> Condition:
    return Condition.waiting(
        "SourceNamespaceMissing",
        f"nothing makes Applications of the sets in {namespace}; run the application worker with {namespace} in "
        "KUBEBUS_APPLICATION_SOURCE_NAMESPACES, or list it in Argo CD's application.namespaces and "
        "applicationsetcontroller.namespaces",
    )


def _has(holder: object, tag: Tag) -> bool:
    parameters = parameters_of(holder)
    return parameters.get("image.tag") == tag.name and parameters.get("image.digest", tag.digest) == tag.digest
