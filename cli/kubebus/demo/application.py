import json
import os
import subprocess
from pathlib import Path

from kubebus.demo.applicationset import TAG, set_tag
from kubebus.demo.tour import Tour, example
from kubebus.stack.programs import KUBEBUS
from kubebus_applicationset.models import CDPipeline
from kubebus_engine import Kind, Manifest, dig, key_of, merge_patch
from kubebus_engine.core.argo_cd import APP_PROJECT, APPLICATION, APPLICATION_SET
from kubebus_routes.settings import Settings

_DEPLOYMENT, _SERVICE = Kind("apps/v1", "Deployment"), Kind("v1", "Service")
_NAME, _NAMESPACE, _HOME = "store", "shop", "openshift-gitops"
# One folder stands in for every repository, so the demo needs neither git nor a network.
_URLS = [*(f"ssh://git@forge.example.com:22/shop/{name}" for name in ("cart", "web")), Settings().source_repo_url]
_CHECKOUTS = [f"{url}={Path(__file__).with_name('repository')}" for url in _URLS]
SETTINGS = {
    "KUBEBUS_APPLICATION_NAMESPACE": _HOME,
    "KUBEBUS_APPLICATION_SOURCE_NAMESPACES": _NAMESPACE,
    "KUBEBUS_APPLICATION_CHECKOUTS": ",".join(_CHECKOUTS),
}


def walk(tour: Tour) -> None:
    cluster, pipeline, tenant = tour.cluster, example("pipeline.yaml"), example("tenant.yaml")

    def images() -> dict[str, str]:
        found = [each for stage in ("dev", "qa") for each in cluster.list(_DEPLOYMENT, f"shop-store-{stage}")]
        return {str(key_of(each)): each["spec"]["template"]["spec"]["containers"][0]["image"] for each in found}

    def tagged() -> str | None:
        return "\n".join(f"{key:<31} {image}" for key, image in images().items() if image.endswith(TAG)) or None

    def automate() -> str | None:
        if cluster.get(APPLICATION_SET, _NAME, _NAMESPACE):
            automated = {"spec": {"template": {"spec": {"syncPolicy": {"automated": {"selfHeal": True}}}}}}
            cluster.patch(APPLICATION_SET, _NAME, _NAMESPACE, automated)
        ready = [each for each in cluster.list(APPLICATION, _NAMESPACE) if dig(each, "spec", "syncPolicy")]
        return "four Applications, which deploy nothing until they have a tag" if len(ready) == 4 else None

    def preview() -> str | None:
        stream = next(each for each in pipeline if key_of(each).name == "cart-main")
        moved = merge_patch(stream, {"spec": {"imageName": "mirror.example.com/shop/cart"}})
        command = [*KUBEBUS, "render", "-", "--diff", "--workloads", "-o", "json"]
        env = os.environ | tour.stack.env | SETTINGS | {"PATH": tour.stack.search_path}
        done = subprocess.run(command, input=json.dumps(moved), env=env, capture_output=True, text=True, check=False)
        changes = [each for each in json.loads(done.stdout or "[]") if each["kind"] == "Deployment"]
        lines = (f"would {each['action']} Deployment {each['namespace']}/{each['name']}" for each in changes)
        return "\n".join(lines) or None

    def tenants_service() -> str | None:
        service = cluster.get(_SERVICE, "central", "tenant-globex")
        note = dig(service, "metadata", "annotations", "example.com/cost-centre")
        return f"{key_of(service)}, for the cost centre {note}" if service else None

    tour.chapter("from a CDPipeline to Deployments, with no Argo CD")
    projects = [_project(name) for name in ("default", _NAMESPACE)]
    tour.step(
        "Apply the pipeline again, and turn automated sync on in its set",
        lambda: cluster.apply(tenant[1], *projects, *pipeline),
        automate,
    )
    tour.step("Write a tag of cart into the set by hand: its Deployment follows", lambda: set_tag(cluster), tagged)
    tour.step("Ask `render --diff --workloads` what moving cart's image would touch", lambda: None, preview)
    tour.step("Apply the tenant again: its chart is synced too", lambda: cluster.apply(*tenant), tenants_service)
    tour.step(
        "Delete the pipeline",
        lambda: cluster.delete(CDPipeline.KIND, _NAME, _NAMESPACE),
        lambda: None if images() or cluster.get(CDPipeline.KIND, _NAME, _NAMESPACE) else "its Deployment is gone",
    )
    tour.remark("A local folder stands in for the git repositories.")


def _project(name: str) -> Manifest:
    spec = {"sourceRepos": _URLS, "sourceNamespaces": [_NAMESPACE], "destinations": [{"server": "*", "namespace": "*"}]}
    return APP_PROJECT.manifest(name, _HOME) | {"spec": spec}
