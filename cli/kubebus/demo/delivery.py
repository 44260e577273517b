import subprocess
from collections.abc import Callable

from kubebus.blocking import wait_for
from kubebus.demo.tour import StepFailed, Tour, example
from kubebus.stack.programs import KUBEBUS
from kubebus_applicationset.models import CodebaseImageStream, Stage
from kubebus_applicationset.promotions.ledger import stable_tag
from kubebus_engine import Kind, Manifest, dig, key_of, merge_patch
from kubebus_runtime import timestamp

_DEPLOYMENT = Kind("apps/v1", "Deployment")
_NAME, _NAMESPACE = "store", "shop"
_CLEAN_UP_SECONDS = 30


def walk(tour: Tour) -> None:
    cluster, said = tour.cluster, list[str]()
    tags: list[Manifest] = []

    def build(tag: str) -> None:
        tags.append({"name": tag, "created": timestamp()})
        cluster.patch(CodebaseImageStream.KIND, "cart-main", _NAMESPACE, {"spec": {"tags": tags}})

    def command(*words: str) -> None:
        arguments = ["pipeline", *words, "-n", _NAMESPACE, "--kubeconfig", str(tour.stack.kubeconfig)]
        done = subprocess.run([*KUBEBUS, *arguments], capture_output=True, text=True, check=False)
        if done.returncode:
            raise StepFailed(f"kubebus {' '.join(arguments)}: {done.stderr}")
        said.append(done.stdout.strip())

    def runs(stage: str, tag: str, *, verified: bool = True) -> Callable[[], str | None]:
        def observe() -> str | None:
            deployment = cluster.get(_DEPLOYMENT, "cart", f"shop-store-{stage}")
            image = (dig(deployment, "spec", "template", "spec", "containers") or [{}])[0].get("image", "")
            found = cluster.get(Stage.KIND, f"{_NAME}-{stage}", _NAMESPACE)
            if not (deployment and found and image.endswith(f":{tag}")):
                return None
            if (stable_tag(Stage.parse(found), "cart") == tag) != verified:
                return None
            lines, said[:] = [*said, f"{key_of(deployment)} has {image}"], []
            return "\n".join(lines)

        return observe

    def first_release() -> None:
        wait_for(lambda: not cluster.list(Stage.KIND, _NAMESPACE), _CLEAN_UP_SECONDS)  # the last chapter's
        cluster.apply(*_pipeline())
        build("1.0.0")

    def to_production() -> None:
        command("promote", _NAME, "prod")
        command("approve", _NAME, "prod")
        del said[0]

    def roll_back() -> None:
        command("rollback", _NAME, "prod")
        command("status", _NAME)

    tour.chapter("ship a tag from dev to production, and take it back")
    tour.step("Apply a pipeline whose dev is Auto, and build cart 1.0.0", first_release, runs("dev", "1.0.0"))
    tour.step("Promote it to prod, and approve it", to_production, runs("prod", "1.0.0"))
    tour.step("Build 1.1.0: dev follows by itself", lambda: build("1.1.0"), runs("dev", "1.1.0"))
    promote, approve = (lambda verb=verb: command(verb, _NAME, "prod") for verb in ("promote", "approve"))
    tour.step("Promote it: it runs in prod, and waits at the gate", promote, runs("prod", "1.1.0", verified=False))
    tour.step("Approve it", approve, runs("prod", "1.1.0"))
    tour.step("Roll prod back", roll_back, runs("prod", "1.0.0"))
    tour.remark("The demo's cluster has no nodes, so its Deployments have no replicas.")


def _pipeline() -> list[Manifest]:
    *rest, pipeline, dev, qa = example("pipeline.yaml")
    prod = {"metadata": {"name": "store-prod"}, "spec": {"name": "prod", "namespace": "shop-store-prod"}}
    return [
        *rest,
        merge_patch(pipeline, {"spec": {"applicationsToPromote": ["cart", "web"]}}),
        merge_patch(dev, {"spec": {"triggerType": "Auto", "qualityGates": []}}),
        merge_patch(qa, prod),
    ]
