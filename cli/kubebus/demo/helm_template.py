from collections.abc import Callable

from kubebus.blocking import BlockingClient
from kubebus.demo.chart_server import ChartServer
from kubebus.demo.fleet import CLUSTER, provision
from kubebus.demo.tour import Tour, example
from kubebus_engine import Kind, dig
from kubebus_helm_template.fields.charts import ReleaseId
from kubebus_helm_template.helm.releases import latest
from kubebus_helm_template.models import ClusterProfile, ClusterSummary
from kubebus_helm_template.records.summary_status import SummaryStatus

_CLUSTER, _NAMESPACE, _PROFILE = "harbour", "clusters", "signpost"
_SUMMARY = f"{_PROFILE}-capi-{_CLUSTER}"
_RELEASE = ReleaseId("signpost", "signpost")


def walk(tour: Tour) -> None:
    tour.chapter("a chart's version follows a label of the cluster that it runs on")
    kubeconfig = (tour.stack.managed_kubeconfigs or tour.stack.add_managed_clusters(1))[0]
    cluster, objects = tour.cluster, example("profile.yaml")
    with ChartServer() as charts, BlockingClient(kubeconfig) as managed:
        charts.publish("3.2.5", "3.2.6")
        objects[-1]["spec"]["helmCharts"][0]["repositoryURL"] = charts.url

        def runs(version: str) -> Callable[[], str | None]:
            def observe() -> str | None:
                summary = cluster.get(ClusterSummary.KIND, _SUMMARY, _NAMESPACE)
                status = SummaryStatus(summary) if summary else None
                if not (status and status.provisioned and dig(status.entries.get(_RELEASE), "chartVersion") == version):
                    return None
                release = managed.run(latest(managed.client, _RELEASE))
                made = managed.get(Kind("v1", "ConfigMap"), _RELEASE.name, _RELEASE.namespace)
                if release is None or dig(made, "data", "version") != version:
                    return None
                revision = release.secret["metadata"]["labels"]["version"]
                return f"{_CLUSTER}: {release.chart} {release.version}, {release.status}, revision {revision}"

            return observe

        def install() -> None:
            cluster.apply(*objects)
            provision(cluster, _CLUSTER, _NAMESPACE, kubeconfig)

        def label(value: str | None) -> None:
            cluster.patch(CLUSTER, _CLUSTER, _NAMESPACE, {"metadata": {"labels": {"k8s-version": value}}})

        def refer_to_the_cluster() -> None:
            resource = {"apiVersion": objects[1]["apiVersion"], "kind": "Cluster", "name": "{{ .ClusterName }}"}
            references = [{"identifier": "Cluster", "resource": resource}]
            cluster.patch(ClusterProfile.KIND, _PROFILE, "", {"spec": {"templateResourceRefs": references}})
            label("v1.29.0")

        def all_gone() -> str | None:
            left = cluster.get(ClusterProfile.KIND, _PROFILE) or managed.run(latest(managed.client, _RELEASE))
            return None if left else "the release is uninstalled"

        tour.step("Apply a profile, and a Cluster labelled k8s-version=v1.29.0", install, runs("3.2.5"))
        tour.step("Remove the label", lambda: label(None), runs("3.2.6"))
        tour.step(
            "List the Cluster in templateResourceRefs, and restore the label", refer_to_the_cluster, runs("3.2.5")
        )
        tour.step("Remove the label again", lambda: label(None), runs("3.2.6"))
        tour.step("Delete the profile", lambda: cluster.delete(ClusterProfile.KIND, _PROFILE), all_gone)
    tour.remark("The managed cluster is a second real API server. No Cluster API runs here; the demo marked it ready.")
