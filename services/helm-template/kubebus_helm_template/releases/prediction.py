"""What an install or upgrade would do, from dry runs by helm and by the API server."""

from collections.abc import Collection
from dataclasses import dataclass, field

from kubebus_engine import (
    ApiError,
    ApplyOptions,
    Cluster,
    GroupKind,
    Key,
    Manifest,
    UnknownKind,
    key_of,
    kind_of,
    merge_patch,
    redact,
)
from kubebus_engine.core.concurrency import concurrently
from kubebus_engine.core.errors import RunFailed
from kubebus_engine.core.objects import coming_kinds
from kubebus_engine.core.secrets import secret_values
from kubebus_engine.ssa.apply import apply_object
from kubebus_engine.ssa.diff import unified_diff
from kubebus_engine.ssa.holders import shares_address
from kubebus_helm_template.helm import objects
from kubebus_helm_template.helm.managed import ManagedCluster, command_for
from kubebus_helm_template.helm.objects import Located
from kubebus_helm_template.helm.preparation import Deployment, Preparation
from kubebus_helm_template.helm.releases import last_deployed
from kubebus_helm_template.models import NAMESPACE

_MALFORMED = (400, 422)


@dataclass
class Prediction:
    """`diffs` holds a unified diff for each object that changes. Only the values of Secrets are masked in them."""

    diffs: dict[Key, str] = field(default_factory=dict)
    new_kinds: set[GroupKind] = field(default_factory=set)  # those of its CRDs


async def predict(cluster: ManagedCluster, deployment: Deployment, expected: Collection[GroupKind] = ()) -> Prediction:
    """Raises the error that helm would end with. `expected` are the kinds that earlier charts would have added."""
    desired, options, located = deployment.desired, deployment.desired.options, list[Located]()
    client = cluster.client.as_manager(objects.HELM)
    async with cluster.chart_run(desired) as run:
        preparation = Preparation(client, deployment, await cluster.repeats(run, deployment))

        async def collect(rendered: list[Manifest]) -> list[Manifest]:
            regular = [each for each in await preparation.keeping_generated(rendered) if not objects.is_hook(each)]
            located.extend(await objects.locate(client, regular, desired.id))
            # helm's dry run installs no CRD, and knows nothing of objects that a predecessor would give up.
            checked = (each for each in located if objects.release_of(each.live) not in deployment.predecessors)
            return [each.rendered for each in checked if each.is_served]

        arguments = [*command_for(deployment, run), "--dry-run=server"]
        await run.run(arguments, cluster.kubeconfig, collect)
        applies_crds = not options.skip_crds if deployment.installs else options.upgrade_options.upgrade_crds
        crds = await cluster.crds(run, deployment) if applies_crds else []
        for each in located:
            if not each.is_served and each.key.group_kind not in {*expected, *coming_kinds(crds)}:
                raise UnknownKind(kind_of(each.target))
        needs_namespace = deployment.installs and not options.install_options.create_namespace
        if needs_namespace and await client.get(NAMESPACE, name := desired.id.namespace) is None:
            raise RunFailed(f"the namespace {name} does not exist, and installOptions.createNamespace is false")
        previous = None if deployment.installs else await last_deployed(client, desired.id)
        before = await objects.locate_stored(client, previous.manifest if previous else "", desired.id)
        staying = {each.key for each in located}
        leaving = [each.target for each in before if each.key not in staying]
        await concurrently(lambda each: _validate(client, each, deployment, leaving), located)
    new_kinds = set(coming_kinds([*crds, *(each.target for each in located)]))
    return Prediction({} if deployment.installs else _diffs(before, located, deployment), new_kinds)


async def _validate(client: Cluster, located: Located, deployment: Deployment, leaving: list[Manifest]) -> None:
    """helm's dry run does not send the objects to the API server, which may well refuse them."""
    target = located.target
    if not (located.is_served and located.key.name) or any(shares_address(target, each) for each in leaving):
        return
    options = ApplyOptions(keep=deployment.rules_for(located), replace=deployment.replaces, validate=False)
    try:
        try:
            await apply_object(client, target, located.live, options, dry_run=True)
        except ApiError as error:
            if not error.missing_namespace:
                raise
            # The install would create its namespace. What is malformed is so in any other too.
            await client.create(merge_patch(target, {"metadata": {"namespace": "default"}}), dry_run=True)
    except ApiError as error:
        # Other refusals, such as a missing ServiceAccount, may end once the objects before this one exist.
        if error.status in _MALFORMED or "failed to create typed patch object" in str(error):
            # The API server may quote a value of the Secret that it refuses.
            raise RunFailed(f"{located.key}: {redact(str(error), secret_values(target))}") from None


def _diffs(before: list[Located], after: list[Located], deployment: Deployment) -> dict[Key, str]:
    def as_applied(located: Located) -> Manifest:
        kept = deployment.with_excluded_fields(located)
        return objects.as_applied(kept, deployment.desired.id, located.key.namespace)

    old, new = ({key_of(each): each for each in map(as_applied, side)} for side in (before, after))
    return {key: diff for key in new | old if (diff := unified_diff(old.get(key), new.get(key)))}
