"""Brings saved objects back as backup tools do: with new UIDs, one by one."""

from kubebus_engine import dig, key_of, kind_of

# What Velero removes. It keeps labels, annotations and finalizers.
_RESET = ("uid", "resourceVersion", "generation", "creationTimestamp", "ownerReferences", "managedFields")


def as_restored(saved, *, status=False, owners=None):
    """What a backup tool creates from a saved object. Owner references are dropped, unless `owners` gives new ones."""
    metadata = {name: value for name, value in saved["metadata"].items() if name not in _RESET}
    metadata["labels"] = metadata.get("labels", {}) | {"velero.io/restore-name": "trial"}
    metadata |= {"ownerReferences": owners} if owners else {}
    return {name: value for name, value in saved.items() if status or name != "status"} | {"metadata": metadata}


def restore(cluster, saved, *, status=False, owners=None):
    """Like Velero, it skips an object that exists, and sends status and managedFields in requests of their own."""
    manifest = as_restored(saved, owners=owners)
    kind, key = kind_of(manifest), key_of(manifest)
    if existing := cluster.get(kind, key.name, key.namespace):
        return existing
    restored = cluster.run(cluster.client.create(manifest))
    if status and "status" in saved:
        restored = cluster.patch(kind, key.name, key.namespace, {"status": saved["status"]}, "status")
    if managed_fields := dig(saved, "metadata", "managedFields"):
        restored = cluster.patch(kind, key.name, key.namespace, {"metadata": {"managedFields": managed_fields}})
    return restored
