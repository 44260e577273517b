"""Which pipeline a set or a Stage belongs to. Pure functions."""

from collections.abc import Iterable

from kubebus_applicationset.models import CDPipeline
from kubebus_applicationset.sets.elements import elements_of
from kubebus_applicationset.sets.template import is_template_of
from kubebus_engine import dig, kind_of
from kubebus_runtime import Manifest, Waiting


def names_pipeline(owner: Manifest, name: str | None = None) -> bool:
    return kind_of(owner).group_kind == CDPipeline.KIND.group_kind and name in (None, owner.get("name"))


def belongs_to(application_set: Manifest, pipeline: str) -> bool:
    return any(names_pipeline(owner, pipeline) for owner in owners_of(application_set))


def has_stale_owner(owners: Iterable[Manifest], pipeline: str, uid: str | None) -> bool:
    """Whether a reference names the pipeline by a UID that it no longer has, as after some restores."""
    return any(names_pipeline(owner, pipeline) and owner.get("uid", uid) != uid for owner in owners)


def owners_of(manifest: Manifest | None) -> list[Manifest]:
    return list(dig(manifest, "metadata", "ownerReferences", default=()))


def check_owner(application_set: Manifest, pipeline: CDPipeline) -> None:
    """Raises Waiting unless the set is the pipeline's, or can be adopted.

    A restore often drops owner references. So a set with no owner is adopted if it has this pipeline's template,
    and if that would remove none of its applications.
    """
    name = pipeline.metadata.name
    if belongs_to(application_set, name):
        return
    if owners := owners_of(application_set):
        reason = f"it belongs to {owners[0].get('kind')} {owners[0].get('name')}"
    elif not is_template_of(dig(application_set, "spec", "template"), name):
        reason = "its template is not a pipeline's"
    elif others := {slot.codebase for slot in elements_of(application_set)} - set(pipeline.spec.applications):
        reason = f"it deploys {', '.join(sorted(others))}, which spec.applications lacks"
    else:
        return
    raise Waiting(
        "SetConflict",
        f"ApplicationSet {name} exists and is not owned by this CDPipeline, and {reason}; "
        "give it an ownerReference to the pipeline to hand it over, or use another name for the pipeline",
    )
