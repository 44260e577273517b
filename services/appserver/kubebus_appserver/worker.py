from functools import partial

from kubebus_appserver.install import install
from kubebus_appserver.models import GitLab
from kubebus_appserver.settings import Settings
from kubebus_runtime import Root, Worker
from kubebus_runtime.settings import load_settings


def build_worker() -> Worker:
    settings = load_settings(Settings)
    return Worker("appserver", [Root(GitLab, partial(install, settings=settings))], settings=settings)
