"""Which namespaces a Tenant may use, and which one is its own. Pure functions.

A namespace is a Tenant's own if it has the two labels that it gets when it is created: `managed-by` and the
Tenant's name. No other namespace is ever given both.
"""

import re

from kubebus_engine import Manifest, dig, is_terminating, key_of, with_metadata
from kubebus_routes import manifests
from kubebus_routes.models import Tenant
from kubebus_routes.ownership.children import INSTANCE, MANAGED_BY, marked_for
from kubebus_routes.settings import LABEL_VALUE, Settings
from kubebus_runtime import Create, Patch, Stalled, Waiting, Write, is_system_namespace

# On a Tenant, it names a namespace that someone else made. If a restore brings the Tenant back first,
# the worker creates that namespace, and must not take it for the Tenant's own.
BORROWED = "kubebus.dev/borrowed-namespace"


def refuse_if_reserved(name: str, settings: Settings) -> None:
    if is_system_namespace(name) and name not in settings.allowed_system_namespaces:
        raise Stalled(
            "NamespaceReserved",
            f"spec.namespace {name} is reserved for the cluster itself; choose another, "
            "or list it in KUBEBUS_ROUTES_ALLOWED_SYSTEM_NAMESPACES",
        )


def writes(tenant: Tenant, stored: Manifest, live: Manifest | None, settings: Settings) -> list[Write]:
    """Creates the Tenant's namespace, or labels the one that exists. `stored` is the Tenant as raw data."""
    name, wanted = tenant.spec.namespace, manifests.namespace(tenant, settings)
    if live and is_terminating(live):
        raise Waiting("NamespaceTerminating", f"{key_of(live)} is being deleted; it is made again once it is gone")
    if live is None:
        is_borrowed = tenant.metadata.annotations.get(BORROWED) == name
    else:
        is_borrowed = not _was_made_for(tenant.metadata.name, live, settings)
    labels = wanted["metadata"]["labels"]
    if is_borrowed:
        labels = _labels_for_borrowed(labels, dig(live, "metadata", "labels", default={}), settings)
    record = Patch(stored, {"metadata": {"annotations": {BORROWED: name if is_borrowed else None}}}, shown=False)
    if live is None:
        return [record, Create(with_metadata(wanted, labels=labels))]
    return [record, Patch(live, {"metadata": {"labels": labels}}, shown=False)]


def belongs_to(tenant: Manifest, namespace: Manifest, settings: Settings) -> bool:
    """Whether it was made for this Tenant, or handed over with the annotation `kubebus.dev/root`."""
    key = key_of(tenant)
    if (mark := marked_for(namespace)) is not None:
        return mark == key.path
    return _was_made_for(key.name, namespace, settings)


def _was_made_for(tenant: str, namespace: Manifest, settings: Settings) -> bool:
    labels = dig(namespace, "metadata", "labels", default={})
    expected = tenant if re.fullmatch(LABEL_VALUE, tenant) else None  # a longer name is left out of the labels
    return bool(labels.get(MANAGED_BY) == settings.managed_by and labels.get(_tenant_label(settings)) == expected)


def _labels_for_borrowed(wanted: dict[str, str], present: dict[str, str], settings: Settings) -> dict[str, str]:
    """Those that it lacks, and none that would make it look like the Tenant's own."""
    left_out = {MANAGED_BY, INSTANCE, *present}
    if present.get(MANAGED_BY) == settings.managed_by:
        left_out.add(_tenant_label(settings))
    return {name: value for name, value in wanted.items() if name not in left_out}


def _tenant_label(settings: Settings) -> str:
    return f"{settings.label_prefix}/tenant"
