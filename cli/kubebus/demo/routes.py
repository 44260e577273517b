from collections.abc import Callable

from kubebus.demo.tour import Tour, example
from kubebus_engine import dig, key_of
from kubebus_engine.core.argo_cd import APPLICATION
from kubebus_routes.inputs.values import CONFIG_KEY, SWITCH
from kubebus_routes.models import ROUTE, SECRET, Tenant
from kubebus_runtime.reconcile.status import ready_condition

_NAME, _NAMESPACE, _ARGOCD = "globex", "tenant-globex", "openshift-gitops"


def walk(tour: Tour) -> None:
    cluster, objects = tour.cluster, example("tenant.yaml")
    config, ca = (next(each for each in objects if key_of(each).name == n) for n in ("gitops-config", "central-tls"))

    def edit_config(old: str, new: str) -> Callable[[], object]:
        return lambda: cluster.apply(config | {"data": {CONFIG_KEY: config["data"][CONFIG_KEY].replace(old, new)}})

    def shows(mode: str, reason: str, *, routes: int, secrets: int) -> Callable[[], str | None]:
        def observe() -> str | None:
            tenant = cluster.get(Tenant.KIND, _NAME)
            ready = ready_condition(tenant)
            if (dig(tenant, "status", "mode"), dig(ready, "reason")) != (mode, reason):
                return None
            found = cluster.list(ROUTE, _NAMESPACE)
            written = cluster.list(SECRET, _NAMESPACE, "app.kubernetes.io/managed-by")
            source = dig(cluster.get(APPLICATION, _NAMESPACE, _ARGOCD), "spec", "source")
            switch = dig(source, "helm", "valuesObject", SWITCH)
            if (len(found), len(written), switch) != (routes, secrets, mode == "delegated"):
                return None
            lines = [f"{mode}, {reason}: {dig(ready, 'message')}", f"Application: {SWITCH}={str(switch).lower()}"]
            lines += [f"{key_of(each)}: {each['spec']['host']}" for each in found]
            return "\n".join(lines + [str(key_of(each)) for each in written])

        return observe

    def all_gone() -> str | None:
        left = cluster.get(Tenant.KIND, _NAME) or cluster.get(APPLICATION, _NAMESPACE, _ARGOCD)
        return None if left or cluster.list(ROUTE, _NAMESPACE) else "the Application and both Routes are gone"

    direct = shows("direct", "NotAdmitted", routes=2, secrets=0)
    tour.chapter("a tenant's Routes go to Argo CD and come back")
    tour.step(
        "Apply a tenant whose TLS Secret is not there yet: it waits",
        lambda: cluster.apply(*(each for each in objects if each is not ca)),
        shows("direct", "Installing", routes=0, secrets=0),
    )
    tour.step("Create the Secret: the tenant gets its two Routes", lambda: cluster.apply(ca), direct)
    tour.step(
        f"Turn {SWITCH} on for it: the chart gets its Secrets, and our Routes serve until it has its own",
        edit_config("[canary]", f"[canary, {_NAME}]"),
        shows("delegated", "RouteMissing", routes=2, secrets=2),
    )
    tour.step(
        "Break the config: status names the line, and nothing flips",
        edit_config(".Region", ".Regoin"),
        shows("delegated", "InvalidConfig", routes=2, secrets=2),
    )
    tour.step("Restore the first config: the worker takes the Routes back", lambda: cluster.apply(config), direct)
    tour.step("Delete the tenant", lambda: cluster.delete(Tenant.KIND, _NAME), all_gone)
    tour.remark("No router runs here and nothing syncs the chart yet, so no Route is admitted.")
