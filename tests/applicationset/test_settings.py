from kubebus_applicationset.models import CDPipeline, Stage
from kubebus_engine import Kind
from kubebus_engine.core.argo_cd import APPLICATION_SET
from tests.applicationset.pipelines import Inputs, live_elements
from tests.support.services import assert_settled, running
from tests.support.waiting import condition, eventually, live


def test_beside_the_upstream_operator_status_and_finalizers_are_left_alone(stack, cluster, namespace):
    with running(stack, "applicationset", {"KUBEBUS_APPLICATIONSET_BESIDE_UPSTREAM": "true"}) as worker:
        roots = cluster.apply(*Inputs(namespace).whole())[-3:]
        eventually(lambda: len(live_elements(cluster, namespace)) == 4)
        assert_settled(stack, worker, "applicationset", *roots)
        for root in roots:
            assert "status" not in live(cluster, root)
            assert "finalizers" not in live(cluster, root)["metadata"]
        cluster.delete(Stage.KIND, "demo-qa", namespace)
        eventually(lambda: list(live_elements(cluster, namespace)) == ["dev/api", "dev/web"])
        cluster.delete(CDPipeline.KIND, "demo", namespace)
        eventually(lambda: cluster.get(APPLICATION_SET, "demo", namespace) is None)


def test_without_namespace_creation_a_stage_waits_for_its_namespace(stack, cluster, namespace):
    with running(stack, "applicationset", {"KUBEBUS_APPLICATIONSET_CREATE_NAMESPACES": "false"}):
        stage = cluster.apply(*Inputs(namespace).whole())[-1]
        assert f"{namespace}-qa" in condition(cluster, stage, "NamespaceMissing")["message"]
        assert cluster.get(Kind("v1", "Namespace"), f"{namespace}-qa") is None
        cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": f"{namespace}-qa"}})
        condition(cluster, stage)
