"""What some workers would write for some documents, fit to print."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field

from kubebus_engine import InputError, Manifest, is_terminating, key_of, merge_patch
from kubebus_engine.client.protocol import Capabilities
from kubebus_engine.manifests.files import Document
from kubebus_runtime.api.outcome import CLUSTER_ANNOTATION
from kubebus_runtime.api.worker import Worker
from kubebus_runtime.offline.outputs import Deployed, printable
from kubebus_runtime.offline.run import Namespace, OfflineRun
from kubebus_runtime.offline.scheduler import Place

# Whether a document's file is among those that a root's sources read.
IsReadBy = Callable[[Document, Manifest], Awaitable[bool]]


@dataclass
class Rendered:
    """No Secret value is in `objects`."""

    objects: list[Manifest] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    refused: list[InputError] = field(default_factory=list)
    roots: int = 0


async def render(
    workers: Sequence[Worker],
    documents: Sequence[Document],
    *,
    namespace: Namespace = "default",
    expand: bool = False,
    workloads: bool = False,
    capabilities: Capabilities | None = None,
    skip: Callable[[Manifest], bool] = lambda _: False,
    is_read_by: IsReadBy | None = None,
) -> Rendered:
    run = OfflineRun(workers, capabilities=capabilities, may_download=workloads)
    await run.add_all(documents, namespace)
    await run.settle(skip)
    if is_read_by:
        await _withdraw_renamed(run, is_read_by)
    roots = run.roots().values()
    rendered = Rendered(refused=run.refused, roots=len(roots))
    rendered.problems = run.problems + [root.describe(root.error) for root in roots if root.error]
    rendered.notes = (
        [f"{root.key}: {text}" for root in roots for text in root.notes] + run.cycles() + run.hidden + _deletions(run)
    )
    shown: dict[Place, Deployed] = {}
    for each in run.objects():
        if each.cluster and not (workloads or each.is_synced):
            continue
        first = shown.setdefault(Place(each.cluster, each.key), each)
        if first is each or first.manifest != each.manifest:
            marks = {"metadata": {"annotations": {CLUSTER_ANNOTATION: each.cluster}}} if each.cluster else {}
            rendered.objects.append(merge_patch(printable(each.volatile.hide(each.manifest), each.sensitive), marks))
        if first.owner != each.owner and each.is_synced:
            rendered.notes.append(f"{each.key} is deployed by both {first.owner} and {each.owner}")
    if expand:
        given = [each for key, each in run.given.items() if Place("", key) not in shown]
        rendered.objects += [printable(each) for each in expansions(workers, [*rendered.objects, *given])]
    return rendered


def expansions(workers: Sequence[Worker], manifests: Sequence[Manifest]) -> Iterator[Manifest]:
    """What other controllers would make of them, as far as the workers can say."""
    for manifest in manifests:
        yield from (each for worker in workers if worker.expand for each in worker.expand(manifest))


async def _withdraw_renamed(run: OfflineRun, is_read_by: IsReadBy) -> None:
    """A kustomization may deploy a root under a longer name, or in another namespace, than its file gives."""
    roots = run.roots()
    given = [(key, root.origin) for key, root in roots.items() if root.origin]
    for child in (each for each in roots.values() if each.via and each.key not in run.origins):
        for key, document in given:
            is_namesake = key.kind == child.key.kind and key.name in child.key.name and key not in child.via
            if is_namesake and await is_read_by(document, roots[child.via[-1]].manifest):
                run.withdraw(key)


def _deletions(run: OfflineRun) -> list[str]:
    """Of the inputs. A hook is among them too if its file is, and it is meant to go."""
    synced, home = {place.key for each in run.outputs.synced.values() for place in each}, run.scheduler.home
    given = [key_of(each) for key, each in run.given.items() if key not in synced and not is_terminating(each)]
    return [f"{key} is deleted" for key in given if home.find(key) is None or is_terminating(home.find(key))]
