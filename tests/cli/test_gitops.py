import contextlib
import itertools
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

import kubebus as package
from kubebus.demo.chart_server import SIGNPOST
from kubebus.stack.programs import program
from kubebus_engine import Kind, dig, dump_yaml
from tests.engine.apps import CONFIG_MAP, claim, config_map, deployment, pod, project
from tests.support.services import fetch, kubebus
from tests.support.waiting import eventually

EXAMPLE = Path(package.__file__).parent / "examples" / "app"
POD = Kind("v1", "Pod")


@pytest.fixture
def env(stack):
    return os.environ | {"KUBECONFIG": str(stack.kubeconfig)}


@pytest.fixture
def run(env):
    def run(*arguments, exits=0):
        done = kubebus(*arguments, env=env)
        assert done.returncode == exits, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture
def app(tmp_path, namespace):
    (tmp_path / "app").mkdir()
    return [tmp_path / "app", "--app", namespace, "-n", namespace]


def save(app, *manifests):
    draft = app[0] / ".draft"
    draft.write_text("---\n".join(map(dump_yaml, manifests)))
    draft.replace(app[0] / "app.yaml")


@contextlib.contextmanager
def syncing(app, env, *flags):
    log = app[0].parent / "log"
    with log.open("w") as output:
        command = [sys.executable, "-m", "kubebus", "sync", *map(str, app), *flags]
        process = subprocess.Popen(command, env=env, stdout=output, stderr=output)
    try:
        yield process, log
    finally:
        process.kill()
        process.wait()
        print(log.read_text())


def test_scripts_decide_a_sync_a_diff_and_a_tree(run, app, namespace, tmp_path):
    (tmp_path / "lua" / "ConfigMap").mkdir(parents=True)
    (tmp_path / "lua" / "ConfigMap" / "health.lua").write_text("return {status = obj.data.health, message = 'by Lua'}")
    scripts = ["--scripts", tmp_path / "lua"]
    later = config_map("later", notes={"argocd.argoproj.io/sync-wave": "1"}) | {"data": {"health": "Healthy"}}
    save(app, config_map("first") | {"data": {"health": "Degraded"}}, later)
    failed = run("sync", *app, *scripts, exits=1)
    assert "Degraded: by Lua" in failed.stdout + failed.stderr
    assert json.loads(run("diff", *app, *scripts, "-o", "json", exits=1).stdout)["health"] == "Degraded"
    assert "by Lua" in run("tree", "configmap/first", "-n", namespace, *scripts).stdout
    save(app, config_map("first") | {"data": {"health": "Healthy"}}, later)
    run("sync", *app, *scripts)


def test_the_example_from_diff_to_deletion(run, cluster, tmp_path):
    shop = ["--app", "shop", "-n", "shop"]
    before = run("diff", EXAMPLE, *shop, exits=1).stdout
    assert "+++ new/Catalog.shop.example.com/shop/winter" in before
    assert "+  API_KEY: ++++++++" in before
    synced = run("sync", EXAMPLE, *shop, "-v")
    # Wave 0 gets a second line if it has to wait for the API server to serve the new kind.
    waves = [wave for wave, _ in itertools.groupby(re.findall(r"^(\w+ wave \d):", synced.stderr, re.MULTILINE))]
    assert waves == ["PreSync wave 0", "Sync wave 0", "Sync wave 1", "Sync wave 2", "PostSync wave 0"]
    assert set(re.findall(r"^span (\S+)", synced.stderr, re.MULTILINE)) >= {"list", "diff", "wave", "apply"}
    after = json.loads(run("diff", EXAMPLE, *shop, "-o", "json").stdout)
    assert (after["status"], after["health"]) == ("Synced", "Healthy")
    assert re.fullmatch(
        r"Deployment/storefront  Healthy\n└── ReplicaSet/storefront-\w+  Healthy\n",
        run("tree", "deploy/storefront", "-n", "shop").stdout,
    )
    (tmp_path / "project.yaml").write_text(dump_yaml(project()))
    report = json.loads(run("delete", "--app", "shop", "--project", tmp_path / "project.yaml", "-o", "json").stdout)
    assert {each["kind"] for each in report["deleted"]} == {
        "Service",
        "Deployment",
        "Catalog",
        "ConfigMap",
        "Secret",
        "Job",
    }
    assert [(each["kind"], "clusterResourceWhitelist" in each["reason"]) for each in report["kept"]] == [
        ("Namespace", True),
        ("CustomResourceDefinition", False),
    ]


def test_the_documented_program_syncs(env, cluster, tmp_path, namespace):
    page = Path(__file__).parents[2] / "docs" / "engine.md"
    program = re.search(r"```python\n(.*?)```", page.read_text(), re.DOTALL)[1]
    assert len([line for line in program.splitlines() if line]) <= 10
    (tmp_path / "deploy").mkdir()
    save([tmp_path / "deploy"], config_map("map", namespace))
    subprocess.run(
        [sys.executable, "-c", program.replace('"shop"', repr(namespace))], env=env, cwd=tmp_path, check=True
    )
    assert cluster.get(CONFIG_MAP, "map", namespace)


def test_a_chart_is_synced_with_values(run, cluster, namespace, tmp_path, env):
    env["PATH"] = f"{program('helm').parent}{os.pathsep}{env['PATH']}"
    (values := tmp_path / "values.yaml").write_text("cluster: from-a-file")
    chart = [SIGNPOST, "--app", namespace, "-n", namespace, "--values", values]
    run("sync", *chart)
    assert cluster.get(CONFIG_MAP, namespace, namespace)["data"]["cluster"] == "from-a-file"
    assert "+  cluster: from-a-flag" in run("diff", *chart, "--set", "cluster=from-a-flag", exits=1).stdout


def test_bad_input_writes_nothing(run, app, cluster, namespace):
    save(app, config_map("fine"), deployment("bad", replicas=-1))
    assert re.search(f"Deployment {namespace}/bad: .*spec.replicas", run("sync", *app, exits=1).stderr)
    save(app, config_map("fine"))
    (rules := app[0].parent / "ignore.yaml").write_text("- {kind: ConfigMap, jqPathExpressions: [env]}")
    assert "uses env, which is not supported" in run("sync", *app, "--ignore-differences", rules, exits=2).stderr
    (app[0] / "broken.yaml").write_text("a: [")
    assert "broken.yaml" in run("sync", *app, exits=2).stderr
    assert cluster.list(CONFIG_MAP, namespace) == []


def test_a_killed_sync_goes_on_without_repeating_or_forgetting_a_hook(app, env, cluster, namespace):
    save(app, pod("before", "PreSync"), config_map("map"), pod("after", "PostSync"))
    uids = {}
    for name in ("before", "after"):
        with syncing(app, env):
            uids[name] = eventually(lambda name=name: cluster.get(POD, name, namespace))["metadata"]["uid"]
        cluster.patch(POD, name, namespace, {"status": {"phase": "Succeeded"}}, "status")
    with syncing(app, env) as (process, _):
        assert process.wait(30) == 0
    hooks = [each["metadata"] for each in cluster.list(POD, namespace)]
    assert {each["name"]: each["uid"] for each in hooks if "finalizers" not in each} == uids


def test_the_agent(app, env, cluster, namespace):
    def value():
        return dig(cluster.get(CONFIG_MAP, "map", namespace), "data", "a")

    def samples(name, /, **labels):
        found = [each for family in text_string_to_metric_families(fetch(f"{url}/metrics")) for each in family.samples]
        return [each for each in found if each.name == name and labels.items() <= each.labels.items()]

    def total(name, /, **labels):
        return sum(each.value for each in samples(name, **labels))

    save(app, config_map("map"), config_map("old"), claim("disk"))
    flags = "--watch", "--prune", "--port", "0", "--cluster-name", "lab", "--cluster-label", "team.io/tier=test"
    with syncing(app, env | {"ARGOCD_LEGACY_CONTROLLER_METRICS": "true"}, *flags) as (process, log):
        url = eventually(lambda: re.search(r"metrics at (\S+)/metrics", log.read_text()))[1]
        (info,) = eventually(
            lambda: samples("argocd_app_info", sync_status="Synced", health_status="Progressing", operation="")
        )
        policy = dict.fromkeys(("autosync_enabled", "sync_automated", "sync_prune", "sync_selfheal"), "true")
        identity = {"name": namespace, "project": "default", "dest_server": cluster.client.server}
        assert (policy | identity).items() <= info.labels.items()
        assert total("argocd_cluster_info", name="lab") == total("argocd_cluster_connection_status") == 1
        assert total("argocd_cluster_labels", label_team_io_tier="test") == 1
        assert [each.value for each in samples("argocd_app_sync_status")] == [1, 0, 0]
        assert (len(samples("argocd_app_health_status")), len(samples("argocd_app_created_time"))) == (6, 1)

        # A busy status starts no round, and a change of health starts one.
        disk = Kind("v1", "PersistentVolumeClaim"), "disk", namespace
        rounds = total("argocd_app_reconcile_count")
        for size in range(1, 9):
            events = total("argocd_cluster_events_total", kind="PersistentVolumeClaim")
            cluster.patch(*disk, {"status": {"capacity": {"storage": f"{size}Gi"}}}, "status")
            eventually(
                lambda events=events: total("argocd_cluster_events_total", kind="PersistentVolumeClaim") > events
            )
        cluster.patch(*disk, {"status": {"phase": "Bound"}}, "status")
        eventually(lambda: samples("argocd_app_info", health_status="Healthy"))
        assert total("argocd_app_reconcile_count") - rounds <= 3

        requests, syncs = total("argocd_app_k8s_request_total", name=namespace), total("argocd_app_sync_total")
        fetch(f"{url}/api/v1/sync")
        eventually(lambda: total("argocd_app_sync_total", phase="Succeeded") > syncs)
        assert total("argocd_app_k8s_request_total", name=namespace) == requests > 0

        cluster.patch(CONFIG_MAP, "map", namespace, {"data": {"a": "drifted"}})
        eventually(lambda: value() == "1")
        cluster.delete(CONFIG_MAP, "map", namespace)
        eventually(lambda: value() == "1")

        (app[0] / "app.yaml").write_text("a: [")
        eventually(lambda: samples("argocd_app_info", sync_status="Unknown"))
        assert cluster.get(CONFIG_MAP, "old", namespace)

        # A wave that never turns healthy does not hold up its fix.
        save(app, config_map("map", wave=1, data={"a": "2"}), pod("stuck"), claim("disk"))
        eventually(lambda: "waiting for Pod" in log.read_text())
        save(app, config_map("map", data={"a": "3"}), claim("disk"))
        eventually(lambda: value() == "3")
        assert cluster.get(CONFIG_MAP, "old", namespace) is None
        process.terminate()
        assert process.wait(10) == 0
    assert "Traceback" not in log.read_text()
