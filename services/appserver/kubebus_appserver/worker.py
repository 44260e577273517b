from functools import partial

from kubebus_appserver.models import GitLab
from kubebus_appserver.reconcile.gitlab import reconcile
from kubebus_appserver.settings import Settings
from kubebus_runtime import Root, Worker, load_settings


def build_worker() -> Worker:
    settings = load_settings(Settings)
    root = Root(GitLab, partial(reconcile, settings=settings), owns_status=True)
    # A pass spends its time computing, not waiting, so running more at once would only use more memory.
    return Worker("appserver", [root], settings=settings, concurrency=4)
