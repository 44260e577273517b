"""Answers a chart's `lookup` from the Application's cluster, with only what its project may deploy there."""

from collections.abc import Container, Iterable, Iterator, Mapping

from kubebus_application.inputs.setup import Setup
from kubebus_application.models import PREFIX
from kubebus_engine import (
    ApiError,
    Cluster,
    InputError,
    Key,
    Manifest,
    SourceError,
    UnknownKind,
    annotation,
    key_of,
    with_metadata,
)
from kubebus_engine.sources.render.lookups import Answer, Question

HELM_LOOKUP = "kubebus.dev/helm-lookup"


async def look_up(setup: Setup, cluster: Cluster, question: Question) -> Answer:
    """It reads through the pass's `cluster`, so a change to the answer asks for another pass."""
    kind, namespace, name = question
    try:
        is_namespaced = await cluster.is_namespaced(kind)
        key = kind.key(name, namespace if is_namespaced else "")
        # A list of all namespaces is permitted if one of its own is, and then holds only what is permitted.
        placed = key._replace(namespace=namespace or setup.app.namespace) if is_namespaced else key
        if refusal := _refusal(setup, placed):
            return Answer(refusal=f"{key if name else f'a list of {key.group_kind}'} may not be looked up: {refusal}")
        if name:
            found = [await cluster.get(kind, name, key.namespace)] if namespace or not is_namespaced else []
        else:
            found = [*sorted(await cluster.list(kind, key.namespace), key=key_of)]
    except (UnknownKind, InputError):
        return Answer()
    except ApiError as error:
        if error.status == 403:
            return Answer(refusal=str(error))
        raise SourceError(f"the lookup of a {kind.kind} failed: {error}") from None
    permitted = (each for each in found if each and not _refusal(setup, key_of(each)))
    return Answer(tuple(with_metadata(each, managedFields=None) for each in permitted))


def left_out(
    found: Mapping[Key, Manifest], own: Container[Key], rendered: Iterable[Manifest], namespace: str
) -> Iterator[str]:
    """Reasons not to prune. A chart may make a password only while it is absent, and each prune would replace it."""
    if found:
        keys = {
            place
            for key in map(key_of, rendered)
            for place in (key, key._replace(namespace=key.namespace or namespace))
        }
        for key, live in found.items():
            if key in own and key not in keys and "Prune=false" not in annotation(live, f"{PREFIX}sync-options"):
                yield f"the chart leaves {key} out, perhaps because its lookup finds it; give it Prune=false to keep it"


def _refusal(setup: Setup, key: Key) -> str | None:
    refusal = setup.rules.project.refusal(key, setup.cluster.destination) or setup.cluster.refusal(key)
    return refusal or ("argocd-cm excludes it" if setup.excludes(key) else None)
