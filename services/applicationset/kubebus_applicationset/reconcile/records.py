"""What the upstream operator makes for a Stage, which EDP's portal and Tekton read."""

from collections.abc import Iterable, Mapping

from kubebus_applicationset.inputs.feeds import Feeds, selector_of, tags_in, verified_name
from kubebus_applicationset.models import CodebaseImageStream, Stage, Tag
from kubebus_applicationset.promotions.promotion import labels_of
from kubebus_applicationset.sets.elements import Slot, elements_of
from kubebus_applicationset.sets.owners import names_pipeline, owners_of
from kubebus_applicationset.settings import Settings
from kubebus_engine import Selector, annotation, dig, key_of, kind_of, with_metadata
from kubebus_engine.core.argo_cd import APPLICATION_SET
from kubebus_runtime import Create, Kind, Manifest, Patch, Reader, Stalled, Steps, Update, owner_reference

_STREAM, _SECRET, _CONFIG_MAP = CodebaseImageStream.KIND, Kind("v1", "Secret"), Kind("v1", "ConfigMap")
_RBAC = "rbac.authorization.k8s.io"
_PULL_SECRET, _COPIED_FROM = "regcred", "kubebus.dev/copied-from"


async def config_map(stage: Stage, reader: Reader) -> Create | Patch:
    """It holds the Stage's variables, which are its users' to edit. Tekton's Pods do not start without it."""
    labels = labels_of(stage.spec.cd_pipeline, stage.spec.name)
    owned = {"ownerReferences": [owner_reference(reader.root_manifest, controller=True)]}
    found = await reader.get(_CONFIG_MAP, stage.metadata.name)
    # One that we made has lost its owner to a restore. Any other is somebody's own, and must not go with the Stage.
    if found and not owners_of(found) and labels.items() <= dig(found, "metadata", "labels", default={}).items():
        return Patch(found, {"metadata": owned})
    return Create(_CONFIG_MAP.manifest(stage.metadata.name, stage.metadata.namespace, labels=labels, **owned))


async def grant_access(stage: Stage, reader: Reader, settings: Settings) -> Steps:
    tenant, namespace = stage.metadata.namespace, stage.target_namespace
    if settings.tenant_admin:
        groups = [f"{tenant}-oidc-admins", f"{tenant}-oidc-developers"]
        role = {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "admin"}
        subjects = [{"apiGroup": _RBAC, "kind": "Group", "name": name} for name in groups]
        binding = Kind(f"{_RBAC}/v1", "RoleBinding").manifest("tenant-admin", namespace)
        yield Create(binding | {"roleRef": role, "subjects": subjects})
    if settings.copy_pull_secret and namespace != tenant:
        source = await reader.require(_SECRET, _PULL_SECRET)
        fresh = _SECRET.manifest(_PULL_SECRET, namespace, annotations={_COPIED_FROM: tenant})
        copy = await reader.get(_SECRET, _PULL_SECRET, namespace) or fresh | {"type": source.get("type", "Opaque")}
        if annotation(copy, _COPIED_FROM) == tenant:  # any other is its namespace's own
            yield Update(copy | {"data": source.get("data", {})})


async def prepare(feeds: Feeds, *, for_all: bool, adopt: bool) -> Steps:
    """Makes the -verified streams that a later Stage or Tekton waits on. Any other comes with its first tag.

    With `adopt`, those that exist are given this Stage as their owner, which they lack after a restore.
    """
    spec = feeds.pipeline.spec
    wanted = [name for name in dict.fromkeys(spec.applications) if for_all or name in spec.applications_to_promote]
    present = (
        {key.name for key in await feeds.reader.names(_STREAM, selector_of(feeds.stage))} if wanted or adopt else set()
    )
    kept = [name for name in spec.applications if adopt and verified_name(feeds.stage, name) in present]
    for name in await feeds.verified(feeds.stage, kept):
        yield await _verified_stream(feeds, name, "", None)
    missing = [name for name in wanted if verified_name(feeds.stage, name) not in present]
    for name, branch in (await feeds.branches(missing)).items():
        yield await _verified_stream(feeds, name, branch["spec"].get("imageName", ""), None)


async def verify(feeds: Feeds, tags: Mapping[str, Tag]) -> Steps:
    """Adds each tag to its -verified stream. It keeps the time of its build, so the latest stays the latest."""
    await feeds.verified(feeds.stage, tags)  # one list, where there are many
    elements = elements_of(await feeds.reader.get(APPLICATION_SET, feeds.stage.spec.cd_pipeline))
    for name, tag in tags.items():
        image = elements.get(Slot(feeds.stage.spec.name, name), {}).get("imageRepository", "")
        yield await _verified_stream(feeds, name, image, tag)


async def passed_tags(feeds: Feeds, tags: Mapping[str, Tag]) -> set[str]:
    """The applications whose tag has passed this Stage before."""
    streams = await feeds.verified(feeds.stage, tags)
    return {name for name, stream in streams.items() if any(each.name == tags[name].name for each in tags_in(stream))}


async def _verified_stream(feeds: Feeds, application: str, image: str, tag: Tag | None) -> Update:
    stage, name = feeds.stage, verified_name(feeds.stage, application)
    spec: Manifest = {"codebase": application, "imageName": image}
    stream = await feeds.reader.get(_STREAM, name) or _STREAM.manifest(name, stage.metadata.namespace) | {"spec": spec}
    strangers = [each for each in owners_of(stream) if (each["kind"], each["name"]) != ("Stage", stage.metadata.name)]
    if dig(stream, "spec", "codebase") != application or any(each.get("controller") for each in strangers):
        raise Stalled("NameTaken", f"{key_of(stream)} is not this Stage's stream of {application}; rename one of them")
    labels = dig(stream, "metadata", "labels", default={}) | labels_of(stage.spec.cd_pipeline, stage.spec.name)
    owners = [*strangers, owner_reference(feeds.reader.root_manifest, controller=True)]
    spec = stream["spec"] | ({"imageName": image} if image else {})
    if tag and not any(
        (each.name, each.digest or tag.digest) == (tag.name, tag.digest or each.digest) for each in tags_in(stream)
    ):
        entry = {"name": tag.name, "created": tag.created} | ({"digest": tag.digest} if tag.digest else {})
        spec["tags"] = [*(each for each in spec.get("tags") or () if each.get("name") != tag.name), entry]
    return Update(with_metadata(stream, labels=labels, ownerReferences=owners) | {"spec": spec})


async def trigger_labels(pipeline: str, stage: str, streams: Iterable[Manifest], reader: Reader) -> list[Patch]:
    """Puts the Stage's label on the streams that feed it, and takes it off any other."""
    label, wanted = f"{pipeline}/{stage}", {key_of(each): each for each in streams}
    stale = [key for key in await reader.names(_STREAM, Selector.parse(label)) if key not in wanted]
    found = [each for key in stale if (each := await reader.get(_STREAM, key.name))]
    return [
        Patch(each, {"metadata": {"labels": {label: "" if key_of(each) in wanted else None}}}, shown=False)
        for each in (*wanted.values(), *found)
    ]


def second_owner(application: Manifest, pipeline: Manifest) -> Manifest | None:
    """A patch. The garbage collector deletes an object only when all its owners are gone."""
    owners = owners_of(application)
    is_generated = any(kind_of(each).group_kind == APPLICATION_SET.group_kind for each in owners)
    if not is_generated or any(each.get("uid") == pipeline["metadata"].get("uid") for each in owners):
        return None
    others = [each for each in owners if not names_pipeline(each)]
    return {"metadata": {"ownerReferences": [*others, owner_reference(pipeline)]}}
