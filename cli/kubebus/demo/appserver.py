from kubebus.demo.tour import Tour, example
from kubebus_appserver.models import GitLab
from kubebus_appserver.objects import DEPLOYMENT, DIGEST, INGRESS, SECRET, SERVICE
from kubebus_engine import Kind, dig
from kubebus_runtime.reconcile.status import ready_condition

_NAME, _NAMESPACE = "forge", "code"
_APPSERVER = f"{_NAME}-appserver"
_REPLICA_SET = Kind("apps/v1", "ReplicaSet")


def walk(tour: Tour) -> None:
    cluster = tour.cluster

    def installed() -> str | None:
        deployment, service, ingress = (
            cluster.get(kind, _APPSERVER, _NAMESPACE) for kind in (DEPLOYMENT, SERVICE, INGRESS)
        )
        if not (deployment and service and ingress and rollouts(1)):
            return None
        containers = ", ".join(each["name"] for each in deployment["spec"]["template"]["spec"]["containers"])
        ports = ", ".join(str(each["port"]) for each in service["spec"]["ports"])
        return (
            f"Deployment {_APPSERVER}: {containers}\n"
            f"Service    {_APPSERVER}: {ports}\n"
            f"Ingress    {_APPSERVER}: {ingress['spec']['rules'][0]['host']}"
        )

    def rollouts(count: int) -> str | None:
        revisions = sorted(
            (
                dig(each, "metadata", "annotations", "deployment.kubernetes.io/revision"),
                dig(each, "spec", "template", "metadata", "annotations", DIGEST),
            )
            for each in cluster.list(_REPLICA_SET, _NAMESPACE)
        )
        if len(revisions) != count or not reports("Migrating"):
            return None
        return "\n".join(f"revision {number}: config digest {digest[:12]}" for number, digest in revisions)

    def reports(reason: str) -> str | None:
        ready = ready_condition(cluster.get(GitLab.KIND, _NAME, _NAMESPACE))
        return f"{reason}: {dig(ready, 'message')}" if dig(ready, "reason") == reason else None

    def set_version(version: str) -> None:
        cluster.patch(GitLab.KIND, _NAME, _NAMESPACE, {"spec": {"version": version}})

    def rotate() -> None:
        cluster.patch(SECRET, "database-login", _NAMESPACE, {"stringData": {"password": "a-new-password"}})

    tour.chapter("GitLab's Puma and Workhorse from one resource")
    tour.step("Apply a GitLab and its Secrets", lambda: cluster.apply(*example("gitlab.yaml")), installed)
    tour.step("Rotate the database password: one rollout", rotate, lambda: rollouts(2))
    tour.step(
        "Ask for a version beyond the next upgrade stop: it is refused",
        lambda: set_version("18.2.0"),
        lambda: reports("VersionRefused"),
    )
    tour.step("Put the version back: still exactly one rollout", lambda: set_version("16.11.2"), lambda: rollouts(2))
    tour.remark("No kubelet runs here, so the Pods stay Pending and status waits for the migrations.")
