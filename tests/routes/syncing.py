"""The test chart in git, and the two programs that can sync it."""

import contextlib
import shutil
from pathlib import Path

from tests.routes.tenants import ARGOCD, named
from tests.support.argocd import application_controller
from tests.support.git import Repository
from tests.support.services import running

FORMS = ("same-names", "other-names")


def chart_repository(folder):
    repository = Repository(folder / "charts")
    shutil.copytree(Path(__file__).with_name("chart"), repository.folder / "tenant-resources")
    repository.commit({})
    return repository.url


@contextlib.contextmanager
def syncing(name, stack, cluster):
    if name == "argocd":
        with application_controller(stack, cluster, ARGOCD):
            yield
        return
    project = named("argoproj.io/v1alpha1", "AppProject", "default", ARGOCD)
    project["spec"] = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}
    cluster.apply(named("v1", "Namespace", ARGOCD), project)
    env = {"KUBEBUS_APPLICATION_NAMESPACE": ARGOCD, "KUBEBUS_APPLICATION_ALLOW_FILE_URLS": "true"}
    with running(stack, "application", env):
        yield
