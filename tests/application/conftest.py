import contextlib
import uuid

import pytest

from kubebus_engine import NotFound
from tests.application.manifests import APPLICATION, APPLICATION_SET, project
from tests.application.site import Site
from tests.engine.apps import thing
from tests.support.upstream import upstream_crds_installed


@pytest.fixture(scope="package")
def argo_cds_crds(cluster):
    """They are large, and swapping them in and out for each module would take longer than most modules do."""
    with upstream_crds_installed(cluster, "argocd-*"):
        yield


@pytest.fixture(scope="module")
def home(cluster, argo_cds_crds):
    """Argo CD's namespace, under its own CRDs."""
    name = f"argocd-{uuid.uuid4().hex[:6]}"
    cluster.apply(thing("v1", "Namespace", name), project(home=name))
    yield name
    for kind in (APPLICATION_SET, APPLICATION):
        for each in cluster.list(kind, name):
            with contextlib.suppress(NotFound):  # the garbage collector takes a deleted set's Applications
                cluster.patch(kind, each["metadata"]["name"], name, {"metadata": {"finalizers": None}})
            cluster.delete(kind, each["metadata"]["name"], name, propagation="Background")


@pytest.fixture(scope="module")
def settings(home):
    return {"KUBEBUS_APPLICATION_NAMESPACE": home, "KUBEBUS_APPLICATION_ALLOW_FILE_URLS": "true"}


@pytest.fixture
def site(cluster, home, namespace, tmp_path):
    cluster.apply(thing("v1", "ServiceAccount", "default", namespace))
    yield (site := Site(cluster, home, namespace, tmp_path))
    if site.read():
        site.patch({"metadata": {"finalizers": None}})
        site.delete()
