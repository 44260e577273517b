import pytest

from kubebus_engine.core.argo_cd import APPLICATION
from kubebus_routes.models import ROUTE, Tenant
from tests.routes.router import Router
from tests.routes.tenants import ARGOCD, DIRECT, SYSTEM, Site, config, named, public_secret
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def router(cluster, upstream_crds):
    upstream_crds("openshift-routes", "argocd-applications", "argocd-appprojects")
    with Router(cluster).running() as router:
        yield router


@pytest.fixture
def site(cluster, worker):
    """A tenant that is not applied yet, under a config in direct mode. `worker` is the module's own fixture."""
    cluster.apply(named("v1", "Namespace", SYSTEM), named("v1", "Namespace", ARGOCD), config(DIRECT), public_secret())
    yield Site(cluster)
    for tenant in cluster.list(Tenant.KIND):
        cluster.run(cluster.client.delete(tenant))
    eventually(lambda: not cluster.list(Tenant.KIND))
    for each in (*cluster.list(APPLICATION, ARGOCD), *cluster.list(ROUTE)):
        cluster.run(cluster.client.delete(each))
