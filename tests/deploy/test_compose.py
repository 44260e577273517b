"""The Compose file's containers as local processes, with a real API server in the place of k3s."""

import subprocess
import sys
from pathlib import Path

from kubebus.installation import example_objects
from kubebus_engine import load_yaml
from tests.deploy.containers import Host, from_compose
from tests.deploy.prometheus import ask, scraped
from tests.deploy.shipped import REPOSITORY, SERVICES, compose_config, run
from tests.support.waiting import condition, eventually, live


def test_images_are_pinned_ports_are_local_and_all_that_stays_has_a_health_check():
    for name, service in compose_config()["services"].items():
        assert service["image"].partition(":")[2].count(".") == 2, name
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ())), name
        assert all(Path(each["source"]).exists() for each in service["volumes"] if each["type"] == "bind"), name
        assert ("healthcheck" in service) == (name != "setup"), name


def test_grafana_is_pointed_at_prometheus_and_at_the_dashboards():
    services = compose_config()["services"]
    mounts = from_compose("grafana", services["grafana"] | {"command": []}).mounts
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
        container = from_compose(name, services[name])
        assert container.mounts[container.env["KUBECONFIG"]] == Path("/home/me/config")
        assert services[name]["user"] == "1000"


def test_each_service_starts_as_the_file_says(empty_plane, empty_cluster, supervisor, tmp_path):
    services, host = compose_config()["services"], Host(tmp_path)
    host.publish("k3s", 6443, int(empty_plane.server().rpartition(":")[2]))
    as_k3s_writes_it = empty_plane.kubeconfig().read_text().replace(empty_plane.server(), "https://127.0.0.1:6443")
    (host.volume("k3s-output") / "kubeconfig").write_text(as_k3s_writes_it)

    setup = host.process(from_compose("setup", services["setup"]))
    run(*setup.command, env=setup.env)
    assert all(live(empty_cluster, each) for each in example_objects())

    supervisor.start(host.process(from_compose("nats", services["nats"], (8222, "/healthz"), entrypoint=[])))
    processes = [host.process(from_compose(name, services[name], (8080, "/readyz"))) for name in SERVICES]
    prometheus = from_compose("prometheus", services["prometheus"], (9090, "/-/ready"), ["prometheus"])
    supervisor.start(*processes, host.process(prometheus))

    condition(empty_cluster, next(each for each in example_objects() if each["kind"] == "CDPipeline"))
    url = f"http://{host.address('prometheus', 9090)}"
    eventually(lambda: scraped(url, "service") == set(SERVICES))
    assert ask(url, "rules")["groups"][0]["name"] == "kubebus"

    _, _, *check = services["routes"]["healthcheck"]["test"]
    check = [sys.executable, *(each.replace("127.0.0.1:8080", host.address("routes", 8080)) for each in check)]
    run(*check)
    supervisor.stop(*processes)
    assert subprocess.run(check, capture_output=True).returncode == 1
