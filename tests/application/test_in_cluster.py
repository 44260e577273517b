"""Applications on a real API server, with two replicas."""

import base64
import json
import signal

import pytest

from kubebus.blocking import BlockingClient
from kubebus_engine import Kind, dig, kind_of, load_yaml
from tests.application.manifests import APPLICATION, SELF_HEAL, application, project, secret
from tests.application.site import POD
from tests.engine.apps import CONFIG_MAP, A, claim, config_map, crd, deployment, install, instance, pod, with_metadata
from tests.support.git import over_http
from tests.support.services import assert_settled, kubebus, log_lines, metric
from tests.support.waiting import eventually

DEPLOYMENT, CLAIM = Kind("apps/v1", "Deployment"), Kind("v1", "PersistentVolumeClaim")
ONE = {"a": "1"}


@pytest.fixture(scope="module", autouse=True)
def worker(run_worker, settings):
    return run_worker("application", settings, replicas=2)


@pytest.fixture
def app(stack, site, settings):
    def run(command, *arguments, exits=0):
        done = kubebus("app", command, *arguments, env=stack.env | settings)
        assert done.returncode == exits, done.stdout + done.stderr
        return done

    return run


def test_automated_sync_follows_git_prunes_and_heals(stack, site, worker):
    first = site.push(config_map("a"), config_map("b"), deployment("web"))
    site.create(syncPolicy=SELF_HEAL)
    status = site.shows(phase="Succeeded", revision=first)
    assert [(each["name"], each["status"]) for each in status["resources"]] == [
        (n, "Synced") for n in ("a", "b", "web")
    ]
    info = {"name": site.name, "sync_status": "Synced", "health_status": "Healthy"}
    eventually(lambda: metric(stack.processes("watcher"), "argocd_app_info", **info) == 1)

    site.cluster.patch(CONFIG_MAP, "a", site.name, {"data": {"a": "edited"}})
    eventually(lambda: site.config_maps()["a"] == ONE)
    second = site.push(config_map("a"), deployment("web"))
    site.refresh()
    site.shows(revision=second)
    assert site.config_maps() == {"a": ONE}
    unrelated = site.repository.commit({"README.md": "words"})
    status = site.refresh()
    assert (status["sync"]["revision"], [each["revision"] for each in status["history"]]) == (
        unrelated,
        [first, second],
    )
    assert_settled(stack, worker, "application", site.read())

    site.delete()
    eventually(lambda: site.read() is None)
    assert (site.config_maps(), site.cluster.list(DEPLOYMENT, site.name)) == ({}, [])


def test_bad_input_is_named_and_prunes_nothing(site):
    site.push(config_map("a"))
    site.create(syncPolicy=SELF_HEAL)
    site.shows()
    faults = [
        ({"app/all.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: ["}, "ComparisonError", "app/all.yaml"),
        ({"app/all.yaml": None}, "ComparisonError", "the path app does not exist"),
        ({"app/all.yaml": ""}, "SyncError", "would prune every object"),
    ]
    for files, condition, message in faults:
        site.repository.commit(files)
        site.refresh()
        assert message in site.condition(condition)
    site.repository.folder.rename(site.repository.folder.with_name("moved"))
    status = site.refresh()
    assert "cannot read file://" in site.condition("ComparisonError")
    assert (status["sync"]["status"], status["health"]["status"]) == ("Unknown", "Healthy")
    site.cluster.apply(project(site.name, site.home, sourceRepos=["https://*"]))
    site.patch({"spec": {"project": site.name}})
    assert "does not permit the repository" in site.condition("InvalidSpecError")
    assert site.config_maps() == {"a": ONE}


def test_a_killed_replicas_sync_goes_on_and_runs_each_hook_once(site, worker, stack):
    site.push(pod("before", "PreSync"), claim("data"), config_map("late", wave=1), pod("after", "PostSync"))
    site.create(syncPolicy=SELF_HEAL)
    uid = site.end_pod("before")
    eventually(lambda: "PersistentVolumeClaim" in dig(site.read(), "status", "operationState", "message", default=""))
    for replica in worker:
        replica.popen.send_signal(signal.SIGKILL)
    assert site.config_maps() == {}
    site.cluster.patch(CLAIM, "data", site.name, {"status": {"phase": "Bound"}}, "status")
    site.end_pod("after")
    results = site.shows(phase="Succeeded")["operationState"]["syncResult"]["resources"]
    assert [each["name"] for each in results] == ["before", "data", "late", "after"]
    before = site.cluster.get(POD, "before", site.name)["metadata"]
    assert (before["uid"], before.get("finalizers")) == (uid, None)
    eventually(lambda: all(replica.is_ready() for replica in worker))


def test_a_failed_sync_is_retried_and_then_waits_for_its_fix(site):
    site.push(pod("check", "PreSync"), config_map("a"))
    site.create(syncPolicy=SELF_HEAL | {"retry": {"limit": 1, "backoff": {"duration": "1"}}})
    assert site.end_pod("check", "Failed") != site.end_pod("check", "Failed")
    assert "(retried 1 times)" in site.condition("SyncError")
    assert (site.shows("OutOfSync", "Missing", "Failed")["operationState"]["retryCount"], site.config_maps()) == (1, {})

    site.push(claim("never-bound"), config_map("a", wave=1))
    site.refresh()
    site.shows("OutOfSync", "Progressing", "Running")
    fixed = site.push(config_map("a"))
    site.refresh()
    eventually(lambda: dig(site.read(), "status", "operationState", "syncResult", "revision") == fixed)
    assert "conditions" not in site.shows(phase="Succeeded")


def test_the_commands_sync_roll_back_and_terminate(site, app):
    first = site.push(config_map("a"), config_map("b"))
    site.create()
    site.shows("OutOfSync", "Missing")
    assert "+++ new/ConfigMap" in app("diff", site.name, exits=1).stdout
    app("sync", site.name, "--dry-run")
    assert site.config_maps() == {}
    app("sync", site.name)
    site.push(config_map("a", data={"a": "2"}))
    assert "to prune" in app("sync", site.name).stdout
    app("sync", site.name, "--prune")
    assert site.config_maps() == {"a": {"a": "2"}}
    assert [each["id"] for each in json.loads(app("history", site.name, "-o", "json").stdout)] == [0, 1, 2]
    app("rollback", site.name, "0")
    assert site.config_maps() == {"a": ONE, "b": ONE}
    assert site.shows("OutOfSync")["history"][-1]["revision"] == first
    assert "OutOfSync" in app("list").stdout

    site.push(pod("stuck", "PreSync"), config_map("a"))
    app("sync", site.name, "--async")
    eventually(lambda: site.cluster.get(POD, "stuck", site.name))
    assert "has an operation under way" in app("sync", site.name, exits=2).stderr
    app("terminate", site.name)
    assert site.shows("OutOfSync", phase="Failed")["operationState"]["message"] == "Operation terminated"
    assert site.cluster.get(POD, "stuck", site.name) is None
    assert "there is no Application nope" in app("get", "nope", exits=2).stderr


def test_the_commands_wait_pause_select_and_delete(site, app):
    site.push(config_map("a"), config_map("b"), secret("other", "login", site.name, password="hunter2-x"))
    site.create()
    site.patch({"metadata": {"labels": {"team": site.name}}})
    team = ("-l", f"team={site.name}")
    site.shows("OutOfSync", "Missing")
    assert "it is OutOfSync" in app("wait", *team, "--timeout", "1", exits=1).stderr
    assert "matches team=nobody" in app("sync", "-l", "team=nobody", exits=2).stderr
    printed = app("manifests", site.name).stdout
    assert "name: login" in printed
    assert base64.b64encode(b"hunter2-x").decode() not in printed

    app("sync", site.name, "--resource", ":ConfigMap:a")
    assert site.config_maps() == {"a": ONE}
    app("pause", *team)
    assert "Paused" in app("list", *team).stdout
    assert "is paused" in app("sync", *team, exits=2).stderr
    app("resume", site.name)
    app("sync", *team, "--async")
    app("wait", *team)
    assert site.read()["status"]["history"][-1]["initiatedBy"] == {
        "username": site.cluster.run(site.cluster.client.username())
    }

    latest = site.push(config_map("a"))
    assert json.loads(app("refresh", site.name, "-o", "json").stdout)["status"]["sync"]["revision"] == latest
    assert "it is still there" in app("wait", site.name, "--delete", "--timeout", "0", exits=1).stderr
    app("delete", site.name, "--yes")
    assert (site.read(), site.config_maps()) == (None, {})
    assert f"there is no Application {site.name} in the namespace" in app("wait", site.name, "--delete").stderr
    assert "there is no Application with the labels team=" in app("wait", *team, "--delete").stderr


def test_logins_are_tried_before_they_are_stored(stack, site, settings, managed_kubeconfig, tmp_path):
    def run(*arguments, exits=0, **options):
        done = kubebus(*arguments, env=stack.env | settings, **options)
        assert done.returncode == exits, done.stdout + done.stderr
        assert "hunter2" not in done.stdout + done.stderr
        return done.stdout + done.stderr

    ours, theirs = (load_yaml(each.read_text()) for each in (stack.kubeconfig, managed_kubeconfig))
    ours["clusters"].append(theirs["clusters"][0] | {"name": "there"})
    ours["users"] += [theirs["users"][0] | {"name": "known"}, {"name": "unknown", "user": {"token": "hunter2"}}]
    ours["contexts"] += [{"name": each, "context": {"cluster": "there", "user": each}} for each in ("known", "unknown")]
    (both := tmp_path / "kubeconfig").write_text(json.dumps(ours))
    run("cluster", "add", "unknown", "--kubeconfig", str(both), exits=2)
    assert "there is no cluster Secret" in run("cluster", "list")
    run("cluster", "add", "known", "--name", "added", "--kubeconfig", str(both))

    site.push(config_map("a"))
    with (
        over_http(site.repository.folder.parent, "me:hunter2-x") as (server, _),
        BlockingClient(managed_kubeconfig) as far,
    ):
        add = ("repo", "add", url := f"{server}/repository", "--username", "me", "--password-stdin")
        run(*add, input="hunter2-wrong\n", exits=2)
        run(*add, input="hunter2-x\n")
        assert "--upsert" in run(*add, input="hunter2-x\n", exits=2)
        assert url in run("repo", "list")
        site.create(
            source={"repoURL": url},
            destination={"name": "added", "namespace": site.name},
            syncPolicy=SELF_HEAL | {"syncOptions": ["CreateNamespace=true"]},
        )
        site.shows()
        assert far.get(CONFIG_MAP, "a", site.name)["data"] == ONE
    run("repo", "remove", url)
    assert "can no longer sync" in run("cluster", "remove", "added")


def test_a_refused_child_stops_no_sibling_and_explain_leads_to_a_broken_one(stack, site, settings):
    def child(name, **spec):
        made = application(f"{site.name}-{name}", site.repository.url, site.name, source={"path": "nowhere"}, **spec)
        return with_metadata(made, namespace=site.home, finalizers=[])

    def children():
        names = (each["metadata"]["name"] for each in site.cluster.list(APPLICATION, site.home))
        return [each.removeprefix(f"{site.name}-") for each in names if each.startswith(f"{site.name}-")]

    site.push(child("old"))
    site.create(syncPolicy=SELF_HEAL | {"retry": {"limit": 0}})
    site.shows()
    explain = ("explain", f"application/{site.name}", "-n", site.home)
    eventually(lambda: f"/{site.name}-old -n {site.home}" in kubebus(*explain, env=stack.env | settings).stdout)

    site.push(child("good"), child("renamed", revisionHistoryLimit="ten"))
    site.refresh()
    eventually(lambda: "renamed" in site.read()["status"]["operationState"]["message"])
    assert children() == ["good", "old"]
    site.push(child("good"), child("renamed"))
    site.refresh()
    eventually(lambda: children() == ["good", "renamed"])


def test_a_window_holds_back_syncs_but_not_deletion(site):
    always = {"kind": "deny", "schedule": "* * * * *", "duration": "1h", "applications": ["*"]}
    site.cluster.apply(project(site.name, site.home, syncWindows=[always]))
    site.push(config_map("a"))
    site.create(project=site.name, syncPolicy=SELF_HEAL)
    assert "operationState" not in site.shows("OutOfSync", "Missing")
    site.ask_for()
    assert "deny window" in site.shows("OutOfSync", "Missing", "Running")["operationState"]["message"]
    site.cluster.apply(project(site.name, site.home, syncWindows=[always | {"manualSync": True}]))
    site.shows(phase="Succeeded")
    site.delete()
    eventually(lambda: site.read() is None and site.config_maps() == {})


def test_delete_hooks_run_around_the_deletion_which_spares_what_is_protected(site):
    site.push(
        config_map("goes"),
        config_map("stays", options="Delete=false"),
        pod("first", "PreDelete"),
        pod("last", "PostDelete"),
    )
    site.create(syncPolicy=SELF_HEAL)
    site.shows()
    site.delete()
    eventually(lambda: site.cluster.get(POD, "first", site.name))
    assert list(site.config_maps()) == ["goes", "stays"]
    site.end_pod("first")
    eventually(lambda: site.cluster.get(POD, "last", site.name))
    assert list(site.config_maps()) == ["stays"] and site.read()
    site.end_pod("last")
    eventually(lambda: site.read() is None)
    assert site.cluster.get(POD, "first", site.name) is None


def test_ignored_fields_namespace_metadata_and_health_scripts(site):
    script = 'return {status = obj.data.a == "1" and "Healthy" or "Degraded"}'
    site.cluster.apply(config_map("argocd-cm", site.home, data={"resource.customizations.health.ConfigMap": script}))
    site.push(config_map("a"))
    policy = SELF_HEAL | {"syncOptions": ["CreateNamespace=true", "Novel=true"]}
    ignored = [{"kind": "ConfigMap", "jqPathExpressions": [".data.a"]}]
    site.create(syncPolicy=policy, ignoreDifferences=ignored)
    site.shows()
    site.cluster.patch(CONFIG_MAP, "a", site.name, {"data": {"a": "theirs"}})
    site.shows(health="Degraded")
    site.cluster.delete(CONFIG_MAP, "argocd-cm", site.home)
    site.patch({"spec": {"syncPolicy": {"managedNamespaceMetadata": {"labels": {"team": "shop"}}}}})
    eventually(lambda: site.cluster.get(Kind("v1", "Namespace"), site.name)["metadata"]["labels"].get("team"))
    site.shows()
    assert site.config_maps() == {"a": {"a": "theirs"}}


def test_another_cluster_and_a_repository_with_a_password(site, managed_kubeconfig, worker):
    config = load_yaml(managed_kubeconfig.read_text())
    server, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    tls = {"caData": server["certificate-authority-data"], "certData": user.get("client-certificate-data", "")}
    login = {
        "bearerToken": user.get("token", ""),
        "tlsClientConfig": tls | {"keyData": user.get("client-key-data", "")},
    }
    site.push(config_map("a"), deployment("web"))
    with (
        over_http(site.repository.folder.parent, "me:hunter2-x") as (url, _),
        BlockingClient(managed_kubeconfig) as far,
    ):
        site.create(
            source={"repoURL": f"{url}/repository"},
            destination={"name": "far", "namespace": site.name},
            syncPolicy=SELF_HEAL | {"syncOptions": ["CreateNamespace=true"]},
        )
        assert "no cluster Secret has far" in site.condition("InvalidSpecError")
        site.cluster.apply(secret("cluster", "far", site.home, name="far", server=server["server"], config=login))
        assert "asks for credentials" in site.condition("ComparisonError")
        site.cluster.apply(secret("repo-creds", "creds", site.home, url=url, username="me", password="hunter2-x"))
        site.shows(health="Progressing")  # that API server has no controllers
        assert (far.get(CONFIG_MAP, "a", site.name)["data"], site.config_maps()) == (ONE, {})

        # The next periodic pass is two minutes away, so only a watch there can bring these.
        far.patch(CONFIG_MAP, "a", site.name, {"data": {"a": "edited"}})
        eventually(lambda: far.get(CONFIG_MAP, "a", site.name)["data"] == ONE)
        stuck = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
        generation = far.get(DEPLOYMENT, "web", site.name)["metadata"]["generation"]
        status = {"observedGeneration": generation, "conditions": [stuck]}
        far.patch(DEPLOYMENT, "web", site.name, {"status": status}, "status")
        site.shows(health="Degraded")
    assert "hunter2" not in json.dumps([site.read(), log_lines(*worker)])


def test_nothing_is_touched_beside_a_running_argo_cd(site, worker, app):
    labels = {"app.kubernetes.io/part-of": "argocd", "app.kubernetes.io/component": "application-controller"}
    controller = deployment("argocd-application-controller", site.home, replicas=1)
    site.cluster.apply(controller | {"metadata": controller["metadata"] | {"labels": labels}})
    site.push(config_map("a"))
    site.create(syncPolicy=SELF_HEAL)

    def refuses():
        site.patch({"metadata": {"annotations": {A + "refresh": "normal"}}})
        return [line for line in log_lines(*worker) if line.get("reason") == "ArgoCDIsRunning"]

    eventually(refuses)
    assert "ArgoCDIsRunning" in app("list").stdout
    site.cluster.delete(DEPLOYMENT, "argocd-application-controller", site.home)
    site.refresh()
    site.shows()


def test_a_deletion_that_may_have_been_an_orphaning_waits_for_the_command(site, app):
    site.push(config_map("a"))
    site.create(syncPolicy=SELF_HEAL)
    site.shows(phase="Succeeded")
    site.patch({"metadata": {"annotations": {A + "skip-reconcile": "true"}}, "status": {"observedAt": None}})
    site.delete()
    site.patch({"metadata": {"annotations": {A + "skip-reconcile": None}}})
    eventually(lambda: "before its first pass" in str(site.read()["status"].get("conditions")))
    assert site.config_maps() == {"a": ONE}
    app("delete", site.name, "--yes")
    assert (site.read(), site.config_maps()) == (None, {})


def test_objects_of_a_version_that_is_no_longer_served_are_pruned_and_an_orphan_deletion_keeps_the_rest(site):
    definition = crd("Voucher", version="v1beta1")
    old = definition["spec"]["versions"][0] | {"storage": False}
    definition["spec"]["versions"] = [old | {"name": "v1", "storage": True}, old]
    site.cluster.run(install(site.cluster.client, definition))
    newer = instance(definition, "kept")
    older = [instance(definition, name) | {"apiVersion": newer["apiVersion"] + "beta1"} for name in ("kept", "dropped")]
    site.push(*older)
    site.create(syncPolicy=SELF_HEAL)
    site.shows()
    definition["spec"]["versions"][1]["served"] = False
    site.cluster.apply(definition)
    eventually(lambda: "does not serve" in str(site.refresh().get("conditions")))
    moved = site.push(newer)
    site.refresh()
    site.shows(revision=moved)
    site.cluster.delete(APPLICATION, site.name, site.home, propagation="Orphan")
    eventually(lambda: site.read() is None)
    assert [each["metadata"]["name"] for each in site.cluster.list(kind_of(newer), site.name)] == ["kept"]
    site.cluster.run(site.cluster.client.delete(definition))
