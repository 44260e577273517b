"""Under Argo CD's names and labels, so that its dashboards work."""

from prometheus_client import Counter, Histogram

from kubebus_engine import Manifest, dig, key_of, normalize_git_url, without_login

SYNCS = Counter(
    "argocd_app_sync", "Completed syncs.", ("namespace", "name", "project", "dest_server", "phase", "dry_run")
)
RECONCILES = Histogram(
    "argocd_app_reconcile", "Seconds per pass.", ("namespace", "dest_server"), buckets=(0.25, 0.5, 1, 2, 4, 8, 16)
)


def app_info(application: Manifest, server: str) -> dict[str, dict[str, str]]:
    """For `Outcome.info`."""
    key, spec, status = key_of(application), application.get("spec"), application.get("status")
    source = next(iter(dig(spec, "sources") or [dig(spec, "source")]))
    automated = dig(spec, "syncPolicy", "automated")
    operation = "delete" if dig(application, "metadata", "deletionTimestamp") else "sync" * ("operation" in application)
    labels = {
        "namespace": key.namespace,
        "name": key.name,
        "project": dig(spec, "project") or "default",
        "autosync_enabled": str(automated is not None and dig(automated, "enabled") is not False).lower(),
        "repo": normalize_git_url(without_login(str(dig(source, "repoURL", default="")))),
        "dest_server": server,
        "dest_namespace": dig(spec, "destination", "namespace", default=""),
        "sync_status": dig(status, "sync", "status", default="Unknown"),
        "health_status": dig(status, "health", "status", default="Unknown"),
        "operation": operation,
    }
    return {"argocd_app_info": {name: str(value) for name, value in labels.items()}}
