from functools import partial

from kubebus_engine.core.argo_cd import APPLICATION
from kubebus_routes.inputs.values import GitopsConfig
from kubebus_routes.models import ROUTE, Tenant
from kubebus_routes.ownership.children import may_delete
from kubebus_routes.reconcile.deletion import finalize
from kubebus_routes.reconcile.tenant import reconcile
from kubebus_routes.settings import Settings
from kubebus_runtime import Root, Worker, WorkerSettings, load_settings, stand_in_crd


def build_worker() -> Worker:
    settings, common = load_settings(Settings), load_settings(WorkerSettings)
    own_namespace = common.namespace
    config = GitopsConfig(settings.config_map, own_namespace, settings.cluster_id)
    root = Root(
        Tenant,
        partial(reconcile, config=config, settings=settings, own_namespace=own_namespace, watched=common.namespaces),
        finalize=partial(finalize, settings=settings, own_namespace=own_namespace),
        may_delete=partial(may_delete, managed_by=settings.managed_by),
        owns_status=True,
        track_orphaning=True,
        # All Tenants share a Gateway, whose status changes with each of them, so little would stay as it was.
        remembers_inputs=not settings.gateway,
    )
    stand_ins = [stand_in_crd(ROUTE), stand_in_crd(APPLICATION, status=False)]
    return Worker("routes", [root], stand_ins=stand_ins, settings=settings)
