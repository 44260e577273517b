"""The Compose files, as Compose reads them. tests/containers runs them."""

from pathlib import Path

from kubebus_engine import load_yaml
from tests.deploy.shipped import REPOSITORY, SERVICES, compose_config


def mounted_files(service):
    return {each["target"]: Path(each["source"]) for each in service["volumes"] if each["type"] == "bind"}


def test_images_are_pinned_ports_are_local_and_all_that_stays_has_a_health_check():
    for name, service in compose_config()["services"].items():
        assert service["image"].partition(":")[2].count(".") == 2, name
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ())), name
        assert all(Path(each["source"]).exists() for each in service["volumes"] if each["type"] == "bind"), name
        assert ("healthcheck" in service) == (name != "setup"), name


def test_grafana_is_pointed_at_prometheus_and_at_the_dashboards():
    services = compose_config()["services"]
    mounts = mounted_files(services["grafana"])
    sources, providers = (
        load_yaml(mounts[f"/etc/grafana/provisioning/{kind}/kubebus.yml"].read_text())
        for kind in ("datasources", "dashboards")
    )
    assert sources["datasources"][0]["url"] == f"http://prometheus:{services['prometheus']['ports'][0]['target']}"
    assert mounts[providers["providers"][0]["options"]["path"]] == REPOSITORY / "dashboards"


def test_an_existing_cluster_gets_no_k3s_no_stand_ins_and_no_examples():
    env = {"CLUSTER_KUBECONFIG": "/home/me/config", "CLUSTER_USER": "1000"}
    services = compose_config("compose/existing-cluster.yml", env=env)["services"]
    assert "k3s" not in services
    assert services["setup"]["command"] == ["kubebus install --no-credentials"]
    for name in ("setup", *SERVICES):
        assert mounted_files(services[name])[services[name]["environment"]["KUBECONFIG"]] == Path("/home/me/config")
        assert services[name]["user"] == "1000"
