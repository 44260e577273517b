"""The offline form of running helm: the writes that it would make, for a cluster in memory."""

from kubebus_engine import Manifest, dig, merge_patch, with_metadata
from kubebus_engine.core.errors import RunFailed
from kubebus_engine.core.objects import with_texts
from kubebus_engine.core.secrets import is_secret
from kubebus_engine.manifests.volatile import find_volatile
from kubebus_helm_template.fields.charts import ReleaseId
from kubebus_helm_template.helm import objects, releases
from kubebus_helm_template.helm.flags import template_flags
from kubebus_helm_template.helm.managed import ManagedCluster
from kubebus_helm_template.helm.preparation import Deployment, Preparation
from kubebus_helm_template.helm.releases import Release
from kubebus_helm_template.releases.extras import extras_of
from kubebus_runtime import Create, Delete, On, Put, Steps, timestamp


async def deploy(cluster: ManagedCluster, deployment: Deployment) -> Steps:
    """Hooks are applied like other objects. Where nothing may be downloaded, the release is recorded with none."""
    scope, desired, before, rendered = cluster.scope, deployment.desired, deployment.release, list[Manifest]()
    if (chart := desired.chart) is None:
        raise ValueError(f"the release {desired.id} has no chart to deploy")
    if scope.reader.may_download:
        rendered = await _render(cluster, deployment)
    rendered = [merge_patch(each, {"metadata": extras_of(scope.spec)}) for each in rendered]
    located = await objects.locate(cluster.client, rendered, desired.id)
    wanted = {each.key: each for each in located if each.key.name}
    for each in wanted.values():
        if each.live and not (objects.is_hook(each.rendered) or deployment.may_write(each.live)):
            raise RunFailed(f"{each.key} exists and is not part of this release; takeOwnership would adopt it")
    for each in [*wanted.values(), *(each for each in located if not each.key.name)]:
        yield On(cluster.client, Put(each.target, each.live) if each.key.name else Create(each.target), manager="helm")
    for each in await cluster.going(before, desired.id, []) if before else ():
        if each.live and each.key not in wanted:
            yield On(cluster.client, Delete(each.live, objects.evidence_of(desired.id, wanted)))
    record = {
        "info": {"status": "deployed", "last_deployed": timestamp()},
        "chart": {"metadata": {"name": chart.source.name, "version": chart.source.version}},
        "config": chart.values,
        "manifest": await objects.serialize(each for each in rendered if not objects.is_hook(each)),
    }
    number = int(dig(before and before.secret, "metadata", "labels", "version", default=0)) + 1
    labels = {"owner": "helm", "name": desired.id.name, "status": "deployed", "version": str(number)}
    labels |= desired.options.labels | {releases.FINGERPRINT: chart.fingerprint}
    data, name = {"release": releases.encoded(record)}, f"sh.helm.release.v1.{desired.id.name}.v{number}"
    secret = {"apiVersion": "v1", "kind": "Secret", "type": "helm.sh/release.v1", "data": data}
    yield On(cluster.client, Create(with_metadata(secret, name=name, namespace=desired.id.namespace, labels=labels)))
    if before:
        yield On(cluster.client, Delete(before.secret))


async def uninstall(cluster: ManagedCluster, release: ReleaseId, found: Release) -> Steps:
    for each in await cluster.going(found, release, []):
        if each.live:
            yield On(cluster.client, Delete(each.live, objects.evidence_of(release)))
    yield On(cluster.client, Delete(found.secret))


async def _render(cluster: ManagedCluster, deployment: Deployment) -> list[Manifest]:
    """A preview is printed, so it has no generated value, and nothing that came from a Secret outside of one."""
    scope, capabilities = cluster.scope, await cluster.client.capabilities()
    capabilities = capabilities._replace(kube_version=scope.cluster.version or capabilities.kube_version)
    desired = deployment.desired.with_values_of(None) if scope.reader.is_preview else deployment.desired
    async with cluster.chart_run(desired) as run:
        command = ["template", *template_flags(run.desired.options, capabilities)]
        first = await run.rendered(command)
        repeats = await run.repeats(command)
    if scope.reader.is_preview:
        first, volatile = find_volatile([first, *repeats], run.chart.values)
        hidden = map(volatile.hide, first)
        first = [each if is_secret(each) else with_texts(each, scope.redact_manifest) for each in hidden]
    else:
        first = await Preparation(cluster.client, deployment, repeats).keeping_generated(first)
    return list(map(objects.without_template_name, first))
