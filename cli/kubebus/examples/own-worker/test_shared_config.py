from shared_config import CONFIG_MAP, NAMESPACE, worker

from kubebus_runtime.testing import Harness


def test_a_tenant_gets_a_copy_until_it_loses_its_label():
    harness = Harness(worker, "proxy.yaml")
    run = harness.run()
    assert run.condition.reason == "Reconciled"
    assert run.get(CONFIG_MAP, "proxy", "team-blue")["data"] == {"url": "http://proxy.example.com:3128"}
    assert CONFIG_MAP.key("proxy", "default") in run.reads

    harness.patch(NAMESPACE, "team-blue", {"metadata": {"labels": {"tenant": None}}})
    assert harness.run().get(CONFIG_MAP, "proxy", "team-blue") is None


def test_the_copies_stay_while_the_source_is_missing():
    harness = Harness(worker, "proxy.yaml")
    harness.run()
    harness.delete(CONFIG_MAP, "proxy")
    run = harness.run()
    assert run.condition.reason == "ConfigMapMissing"
    assert run.get(CONFIG_MAP, "proxy", "team-blue")
