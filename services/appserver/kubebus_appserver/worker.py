from functools import partial

from kubebus_appserver.models import GitLab
from kubebus_appserver.reconcile.gitlab import install
from kubebus_appserver.settings import Settings
from kubebus_runtime import Root, Worker, load_settings


def build_worker() -> Worker:
    settings = load_settings(Settings)
    root = Root(GitLab, partial(install, settings=settings))
    # A pass mostly computes, so more at once would only take memory.
    return Worker("appserver", [root], settings=settings, concurrency=4)
