from collections.abc import Callable

from kubebus.blocking import BlockingClient
from kubebus.demo.tour import Tour, example
from kubebus_applicationset.models import CDPipeline, CodebaseImageStream, Stage
from kubebus_applicationset.sets.elements import elements_of
from kubebus_engine import Manifest, dig
from kubebus_engine.core.argo_cd import APPLICATION_SET
from kubebus_runtime.reconcile.status import ready_condition

_NAME, _NAMESPACE = "store", "shop"
TAG = "main-20260105-093000"


def set_tag(cluster: BlockingClient) -> None:
    """Writes TAG into the set by hand, for cart in dev."""
    tag = [{"op": "replace", "path": "/spec/generators/0/list/elements/0/imageTag", "value": TAG}]
    cluster.patch(APPLICATION_SET, _NAME, _NAMESPACE, tag)


def walk(tour: Tour) -> None:
    cluster, objects = tour.cluster, example("pipeline.yaml")

    def shows(*slots: str, check: Callable[[Manifest], bool] = lambda _: True) -> Callable[[], str | None]:
        def observe() -> str | None:
            found = elements_of(cluster.get(APPLICATION_SET, _NAME, _NAMESPACE))
            elements = {f"{slot.stage}/{slot.codebase}": element for slot, element in found.items()}
            if tuple(elements) != slots or not check(elements["dev/cart"]):
                return None
            return "\n".join(
                f"{slot:<10} {each['imageRepository']}:{each['imageTag']}" for slot, each in elements.items()
            )

        return observe

    def reports(reason: str, status: str) -> str | None:
        ready = ready_condition(cluster.get(CDPipeline.KIND, _NAME, _NAMESPACE))
        if (dig(ready, "reason"), dig(ready, "status")) != (reason, status):
            return None
        return f"Ready={status}, {reason}: {dig(ready, 'message')}"

    def deploy_then_move_the_image() -> None:
        set_tag(cluster)
        image = {"spec": {"imageName": "mirror.example.com/shop/cart"}}
        cluster.patch(CodebaseImageStream.KIND, "cart-main", _NAMESPACE, image)

    def set_applications(*names: str) -> None:
        cluster.patch(CDPipeline.KIND, _NAME, _NAMESPACE, {"spec": {"applications": names}})

    def kept_tag(element: Manifest) -> bool:
        return bool(element["imageTag"] == TAG and element["imageRepository"].startswith("mirror."))

    four = ("dev/cart", "dev/web", "qa/cart", "qa/web")
    prod = objects[-1] | {
        "metadata": {"name": "store-prod", "namespace": _NAMESPACE},
        "spec": objects[-1]["spec"] | {"name": "prod", "namespace": "shop-store-prod", "order": 2},
    }
    tour.chapter("an Argo CD ApplicationSet follows its CDPipeline")
    tour.step("Apply a pipeline with two stages and two applications", lambda: cluster.apply(*objects), shows(*four))
    tour.step(
        "Deploy a tag, then move the image to another registry: the tag stays",
        deploy_then_move_the_image,
        shows(*four, check=kept_tag),
    )
    six = shows("dev/cart", "dev/web", "prod/cart", "prod/web", "qa/cart", "qa/web", check=kept_tag)
    tour.step("Add the stage prod", lambda: cluster.apply(prod), six)
    tour.step(
        "Misspell an application: status names it, and the set keeps all six elements",
        lambda: set_applications("cart", "wbe"),
        lambda: six() and reports("CodebaseMissing", "False"),
    )
    tour.step(
        "Remove that application",
        lambda: set_applications("cart"),
        shows("dev/cart", "prod/cart", "qa/cart", check=kept_tag),
    )
    tour.step(
        "Delete the stage qa",
        lambda: cluster.delete(Stage.KIND, "store-qa", _NAMESPACE),
        shows("dev/cart", "prod/cart", check=kept_tag),
    )
    tour.step(
        "Delete the pipeline",
        lambda: cluster.delete(CDPipeline.KIND, _NAME, _NAMESPACE),
        lambda: None if cluster.get(APPLICATION_SET, _NAME, _NAMESPACE) else "the ApplicationSet is gone",
    )
