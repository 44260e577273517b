"""Under Argo CD's names and labels, so that its dashboards work."""

from prometheus_client import Counter, Histogram

from kubebus_engine import Manifest, dig, is_terminating, key_of
from kubebus_engine.core.argo_cd import is_automated, project_of, sources_of
from kubebus_engine.core.urls import without_login
from kubebus_engine.sources.fetch.git_access import normalize_git_url

SYNCS = Counter(
    "argocd_app_sync", "Completed syncs.", ("namespace", "name", "project", "dest_server", "phase", "dry_run")
)
RECONCILES = Histogram(
    "argocd_app_reconcile", "Seconds per pass.", ("namespace", "dest_server"), buckets=(0.25, 0.5, 1, 2, 4, 8, 16)
)


def app_info(application: Manifest, server: str) -> dict[str, dict[str, str]]:
    """For `Outcome.info`."""
    key, spec, status = key_of(application), application.get("spec"), application.get("status")
    source = next(iter(sources_of(spec)), None)
    operation = "delete" if is_terminating(application) else "sync" * ("operation" in application)
    labels = {
        "namespace": key.namespace,
        "name": key.name,
        "project": project_of(spec),
        "autosync_enabled": str(is_automated(spec)).lower(),
        "repo": normalize_git_url(without_login(str(dig(source, "repoURL", default="")))),
        "dest_server": server,
        "dest_namespace": dig(spec, "destination", "namespace", default=""),
        "sync_status": dig(status, "sync", "status", default="Unknown"),
        "health_status": dig(status, "health", "status", default="Unknown"),
        "operation": operation,
    }
    return {"argocd_app_info": {name: str(value) for name, value in labels.items()}}
