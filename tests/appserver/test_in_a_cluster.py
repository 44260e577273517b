"""The worker against the real API server and controllers. The tests play the kubelet and the ingress controller."""

import base64
import json
import subprocess

import pytest
from cryptography.hazmat.primitives import serialization

from kubebus.demo import walk
from kubebus.demo.tour import Tour
from kubebus.stack.programs import program
from kubebus_appserver.models import GitLab
from kubebus_appserver.objects import CONFIG_MAP, DEPLOYMENT, INGRESS, JOB, SECRET, SERVICE
from kubebus_engine import ApiError, Kind, dig, dump_yaml, load_yaml
from kubebus_runtime.api.digest import mounted_files
from tests.appserver.boot import AWKWARD, assert_references_resolve, boot
from tests.appserver.everything import EVERYTHING, SECRETS
from tests.appserver.gitlabs import containers, digest, env, inputs, pod, secret, with_pod_template
from tests.support.restore import restore
from tests.support.services import assert_settled, wait_until_quiet
from tests.support.waiting import condition, eventually, live

POD = Kind("v1", "Pod")
REPLICA_SET = Kind("apps/v1", "ReplicaSet")
HOST_KEYS = [f"ssh_host_{kind}_key" for kind in ("rsa", "ecdsa", "ed25519")]
GENERATED = ["forge-initial-root-password", "forge-rails-secret", "forge-shell-secret", "forge-workhorse-secret"]


@pytest.fixture(scope="module")
def worker(run_worker):
    return run_worker("appserver")


class Site:
    """One GitLab in a namespace of its own."""

    def __init__(self, cluster, namespace):
        self.cluster, self.namespace = cluster, namespace
        self.root = inputs(namespace=namespace)[-1]

    def install(self, spec=None, secrets=None, reason="Migrating"):
        self.cluster.apply(*inputs(spec, secrets, self.namespace))
        return self.reports(reason)

    def edit(self, spec, reason="Migrating", **metadata):
        self.cluster.patch(GitLab.KIND, "forge", self.namespace, {"spec": spec, "metadata": metadata})
        return self.reports(reason)

    def reports(self, reason):
        return condition(self.cluster, self.root, reason)["message"]

    def get(self, kind, name="forge-appserver"):
        return self.cluster.get(kind, name, self.namespace)

    def list(self, kind, selector=""):
        return self.cluster.list(kind, self.namespace, selector)

    def versions(self, *kinds):
        return {
            (each["kind"], each["metadata"]["name"]): each["metadata"].get("generation") or each["data"]
            for kind in kinds
            for each in self.list(kind)
        }

    def set_secret(self, name, **values):
        self.cluster.patch(SECRET, name, self.namespace, {"stringData": values})

    def pods(self, component):
        found = self.list(POD, f"app.kubernetes.io/component={component}")
        return [each for each in found if dig(each, "status", "phase") not in ("Succeeded", "Failed")]

    def set_pods(self, component, phase):
        ready = [{"type": "Ready", "status": str(phase == "Running")}]
        for each in eventually(lambda: self.pods(component)):
            status = {"status": {"phase": phase, "conditions": ready}}
            self.cluster.patch(POD, each["metadata"]["name"], self.namespace, status, "status")

    def migrate(self):
        self.set_pods("migrations", "Succeeded")
        return self.reports("RollingOut")

    def boot(self, folder):
        objects = [*self.list(SECRET), *self.list(CONFIG_MAP)]
        for workload in (self.get(DEPLOYMENT), *self.list(JOB)):
            assert_references_resolve(workload, objects)
        return boot(self.get(DEPLOYMENT), objects, folder)


@pytest.fixture
def site(cluster, namespace, worker):
    return Site(cluster, namespace)


def kubectl(stack, *arguments, text=None):
    command = [program("kubectl"), "--kubeconfig", stack.env["KUBECONFIG"], *arguments]
    subprocess.run(command, input=text, text=True, check=True, capture_output=True)


def test_demo(stack, cluster, worker):
    tour = Tour(stack, cluster)
    walk("appserver", tour)
    assert tour.steps == 4
    cluster.delete(Kind("v1", "Namespace"), "code")


def test_status_names_each_wait_until_ready_under_restricted_pod_security(site, cluster, stack, worker):
    restricted = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    cluster.patch(Kind("v1", "Namespace"), site.namespace, "", restricted)
    message = site.install()
    assert all(name in message for name in ("Job forge-migrations-", "Deployment forge-appserver", "Ingress forge-"))
    # The controllers' Pods are admitted, where an ordinary one is not.
    eventually(lambda: site.pods("appserver") and site.pods("migrations"))
    ordinary = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "ordinary", "namespace": site.namespace}}
    with pytest.raises(ApiError, match="restricted"):
        cluster.apply(ordinary | {"spec": {"containers": [{"name": "a", "image": "a"}]}})

    assert "Job" not in site.migrate()
    site.set_pods("appserver", "Running")
    site.reports("IngressPending")
    address = {"status": {"loadBalancer": {"ingress": [{"hostname": "edge.example.com"}]}}}
    cluster.patch(INGRESS, "forge-appserver", site.namespace, address, "status")
    assert site.reports("Reconciled") == "serving https://code.example.com"
    assert live(cluster, site.root)["status"]["migratedVersion"] == "16.11.2"
    assert_settled(stack, worker, "appserver", site.root)

    # The old Pod still serves, but this generation has not rolled out.
    site.edit({"appServer": {"podTemplate": {"metadata": {"labels": {"team": "scm"}}}}}, "RollingOut")
    assert len(site.list(JOB)) == 1


def test_a_password_rolls_out_once_whether_or_not_the_worker_is_up(site, stack, worker):
    site.install()
    first = site.get(DEPLOYMENT)

    site.set_secret("database-login", unused="changes nothing")
    site.set_secret("forge-initial-root-password", password="nor does this")
    site.cluster.apply(secret("code-example-com", {"tls.crt": "nor this"}, site.namespace))
    stack.supervisor.stop(*worker)
    stack.supervisor.start(*worker)
    assert_settled(stack, worker, "appserver", site.root)
    assert site.get(DEPLOYMENT)["spec"] == first["spec"]

    site.set_secret("database-login", password="second-password")
    second = eventually(lambda: (now := digest(site.get(DEPLOYMENT))) != digest(first) and now)
    stack.supervisor.stop(*worker)
    site.set_secret("cache-login", password="third-password")
    stack.supervisor.start(*worker)
    eventually(lambda: digest(site.get(DEPLOYMENT)) not in (digest(first), second))
    eventually(lambda: [digest(job) for job in site.list(JOB)] == [digest(site.get(DEPLOYMENT))])
    wait_until_quiet(worker)
    assert len(site.list(REPLICA_SET)) == 3

    shown = json.dumps([site.list(kind) for kind in (GitLab.KIND, CONFIG_MAP, DEPLOYMENT, JOB, Kind("v1", "Event"))])
    shown += "".join(each.log.read_text() for each in worker)
    for value in ("change-me", "second-password", "third-password", "PRIVATE KEY"):
        assert value not in shown


def test_a_stored_pod_of_17_boots_with_awkward_credentials_and_features_off(site, tmp_path):
    password = "".join(AWKWARD)
    secrets = {"database-login": {"password": password}, "cache-login": {"username": "a@b", "password": password}}
    site.install({"version": "17.3.0", "appConfig": {"objectStore": {"destinations": {"lfs": None}}}}, secrets)
    booted = site.boot(tmp_path)
    database, gitlab = booted.rails["database.yml"], booted.rails["gitlab.yml"]
    assert database["main"]["password"] == password
    assert (database["main"]["database_tasks"], database["ci"]["database_tasks"]) == (True, False)
    assert gitlab["lfs"] == gitlab["object_store"]["objects"]["lfs"] == {"enabled": False}
    assert booted.rails["resque.yml"]["url"].startswith("redis://a%40b:")
    assert booted.workhorse["redis"] == {"URL": f"redis://a%40b@cache.{site.namespace}.svc:6379", "Password": password}
    assert len(booted.rails["secrets.yml"]) == 9
    assert len(base64.b64decode(booted.files["webservice"]["gitlab-workhorse/secret"], validate=True)) == 32


def test_a_stored_pod_of_16_has_its_own_secure_files_and_drains(site, tmp_path):
    site.install()
    gitlab = site.boot(tmp_path).rails["gitlab.yml"]
    assert gitlab["ci_secure_files"]["object_store"]["remote_directory"] == "forge-secure-files"
    found = containers(site.get(DEPLOYMENT))
    hooks = [found[name]["lifecycle"]["preStop"]["exec"]["command"][2] for name in ("webservice", "gitlab-workhorse")]
    assert hooks == ["pkill -SIGINT -o ruby", "sleep $SHUTDOWN_BLACKOUT_SECONDS"]
    assert env(found["webservice"])["WORKHORSE_ARCHIVE_CACHE_DISABLED"] == "true"
    assert site.get(INGRESS)["metadata"]["annotations"]["nginx.ingress.kubernetes.io/proxy-body-size"] == "0"


def test_bad_input_is_named_and_changes_nothing(site, cluster):
    site.install()
    eventually(lambda: site.list(REPLICA_SET))
    kinds = (DEPLOYMENT, JOB, INGRESS, CONFIG_MAP)
    before = site.versions(*kinds)
    both_sources = {"name": "TMPDIR", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}

    def patch(**spec):
        return {"appServer": {"podTemplate": {"spec": spec}}}

    for spec, reason, named in [
        ({"externalUrl": "<URL>"}, "InvalidSpec", "spec.externalUrl"),
        ({"version": "17"}, "InvalidSpec", "spec.version"),
        ({"version": "17.5.0"}, "VersionRefused", "must stop at 17.3"),
        ({"redis": {"authentication": {"basic": {"name": "nowhere"}}}}, "SecretMissing", "nowhere"),
        ({"repository": {"authentication": {"token": {"key": "tokne"}}}}, "SecretKeyMissing", "tokne"),
        (patch(containers=[{"image": "a"}]), "InvalidPodTemplate", "containers[0] needs name"),
        (patch(containers=[{"name": "webservice", "env": [both_sources]}]), "RequestFailed", "valueFrom"),
        (patch(nodeSelecter={"a": "b"}), "RequestFailed", "nodeSelecter"),
    ]:
        # The database changes too, which would rewrite a ConfigMap.
        cluster.apply(inputs(spec | {"postgresql": {"database": "other"}}, namespace=site.namespace)[-1])
        assert named in site.reports(reason)
        assert site.versions(*kinds) == before

    site.install()
    cluster.delete(SECRET, "gitaly-login", site.namespace)
    assert "gitaly-login" in site.reports("SecretMissing")
    site.install()
    assert site.versions(*kinds) == before


def test_a_job_that_was_stopped_resumes_when_the_change_is_undone(site):
    site.install()
    [job] = site.list(JOB)
    refused = {"containers": [{"name": "migrations", "imagePullPolicy": "Sometimes"}]}
    assert "Sometimes" in site.edit({"podTemplate": {"spec": refused}}, "RequestFailed")
    site.edit({"podTemplate": None})
    assert [(each["metadata"]["uid"], each["spec"]["suspend"]) for each in site.list(JOB)] == [
        (job["metadata"]["uid"], False)
    ]


def test_generated_keys_are_completed_kept_and_never_replaced(site, cluster):
    mine = {
        "forge-rails-secret": {"secrets.yml": "production:\n  db_key_base: mine\n"},
        "forge-shell-secret": {"a": "b"},
    }
    site.install(secrets=mine)

    def values():
        return {name: mounted_files(site.get(SECRET, name)) for name in GENERATED}

    first = values()
    text = first["forge-rails-secret"]["secrets.yml"].decode()
    keys = load_yaml(text)["production"]
    assert (len(keys), keys["db_key_base"]) == (9, "mine")
    assert first["forge-shell-secret"].keys() == {"a", "secret"}
    saved = secret("forge-rails-secret", {"secrets.yml": text}, site.namespace)
    before = site.get(DEPLOYMENT)

    site.set_secret("forge-rails-secret", **{"secrets.yml": "production: [unclosed"})
    assert "not valid YAML" in site.reports("InvalidSecret")
    cluster.delete(SECRET, "forge-rails-secret", site.namespace)
    site.reports("RailsSecretLost")
    assert site.get(SECRET, "forge-rails-secret") is None
    cluster.apply(saved)
    site.reports("Migrating")
    assert site.get(DEPLOYMENT)["spec"] == before["spec"]

    cluster.delete(GitLab.KIND, "forge", site.namespace)
    eventually(lambda: not any(site.list(kind) for kind in (DEPLOYMENT, SERVICE, INGRESS, JOB, CONFIG_MAP)))
    site.install()
    assert values() == first
    assert digest(site.get(DEPLOYMENT)) == digest(before)


def test_a_gitlab_that_is_restored_first_and_without_status_keeps_its_keys_and_its_version(site, cluster):
    site.install()
    site.migrate()
    gitlab, deployment = live(cluster, site.root), site.get(DEPLOYMENT)
    secrets = {name: site.get(SECRET, name) for name in GENERATED}
    cluster.delete(GitLab.KIND, "forge", site.namespace)
    eventually(lambda: not any(site.list(kind) for kind in (DEPLOYMENT, SERVICE, INGRESS, JOB, CONFIG_MAP)))
    for name in GENERATED:
        cluster.delete(SECRET, name, site.namespace)

    restore(cluster, gitlab)
    assert "kubebus.dev/start-afresh=true" in site.reports("RailsSecretLost")
    assert live(cluster, site.root)["status"]["migratedVersion"] == "16.11.2"
    restore(cluster, deployment)
    restore(cluster, secrets["forge-rails-secret"])
    assert "forge-shell-secret" in site.reports("SecretNotRestored")
    for saved in secrets.values():
        restore(cluster, saved)
    site.reports("Migrating")
    assert {name: site.get(SECRET, name)["data"] for name in GENERATED} == {
        name: saved["data"] for name, saved in secrets.items()
    }
    assert site.get(DEPLOYMENT)["spec"] == deployment["spec"]

    cluster.delete(SECRET, "forge-shell-secret", site.namespace)  # the restore is over, so this rotates it
    eventually(lambda: site.get(SECRET, "forge-shell-secret"))
    cluster.delete(SECRET, "forge-rails-secret", site.namespace)
    site.reports("RailsSecretLost")
    site.edit({}, annotations={"kubebus.dev/start-afresh": "true"})
    assert site.get(SECRET, "forge-rails-secret")["data"] != secrets["forge-rails-secret"]["data"]
    assert "kubebus.dev/start-afresh" not in live(cluster, site.root)["metadata"]["annotations"]


@pytest.mark.parametrize("verb", [["apply"], ["apply", "--server-side"]], ids=" ".join)
def test_a_patch_keeps_its_nulls_and_its_rare_fields(site, stack, verb):
    def apply(**patch):
        objects = with_pod_template(inputs(namespace=site.namespace), {"spec": patch})
        kubectl(stack, *verb, "-f", "-", text="---\n".join(map(dump_yaml, objects)))
        site.reports("Migrating")
        return site.get(DEPLOYMENT)

    no_probe = [{"name": "webservice", "startupProbe": None}]
    created = apply(containers=no_probe, securityContext={"runAsGroup": None})
    assert "startupProbe" not in containers(created)["webservice"]
    assert pod(created)["securityContext"].keys() == {"runAsUser", "fsGroup", "seccompProfile"}

    updated = apply(containers=[], securityContext={"fsGroup": None}, dnsConfig={"searches": ["corp.example"]})
    assert [each["name"] for each in pod(updated)["containers"]] == ["webservice", "gitlab-workhorse"]
    assert "startupProbe" in containers(updated)["webservice"]
    assert pod(updated)["securityContext"].keys() == {"runAsUser", "runAsGroup", "seccompProfile"}
    assert pod(updated)["dnsConfig"] == {"searches": ["corp.example"]}


def test_what_others_set_stays_and_what_we_set_is_restored(site, stack, worker):
    site.install()
    address = site.get(SERVICE)["spec"]["clusterIP"]
    for command in ("scale {} --replicas=3", "rollout restart {}", "set image {} webservice=other"):
        kubectl(stack, "-n", site.namespace, *command.format("deployment/forge-appserver").split())
    site.cluster.patch(INGRESS, "forge-appserver", site.namespace, {"metadata": {"annotations": {"dns": "theirs"}}})
    eventually(lambda: containers(site.get(DEPLOYMENT))["webservice"]["image"].endswith(":v16.11.2"))

    site.edit({"externalUrl": "https://git.example.com"})
    deployment = site.get(DEPLOYMENT)
    assert deployment["spec"]["replicas"] == 3
    assert "kubectl.kubernetes.io/restartedAt" in deployment["spec"]["template"]["metadata"]["annotations"]
    assert site.get(INGRESS)["metadata"]["annotations"]["dns"] == "theirs"
    assert site.get(SERVICE)["spec"]["clusterIP"] == address
    assert_settled(stack, worker, "appserver", site.root)


def test_an_upgrade_goes_from_stop_to_stop_with_one_job_at_a_time(site):
    site.install()
    site.migrate()
    site.edit({"version": "17.3.1"})
    assert "must stop at 17.3" in site.edit({"version": "17.5.0"}, "VersionRefused")

    # A migration that is running is not interrupted, but new Pods are asked for at once.
    site.set_pods("migrations", "Running")
    [running] = eventually(lambda: [job for job in site.list(JOB) if dig(job, "status", "ready")])
    assert running["metadata"]["name"] in site.edit({"version": "17.3.2"}, "EarlierMigration")
    assert [(job["metadata"]["name"], job["spec"]["suspend"]) for job in site.list(JOB)] == [
        (running["metadata"]["name"], False)
    ]
    assert containers(site.get(DEPLOYMENT))["webservice"]["image"].endswith(":v17.3.2")
    site.set_pods("migrations", "Succeeded")
    site.reports("Migrating")
    assert live(site.cluster, site.root)["status"]["migratedVersion"] == "17.3.1"

    assert "migrated to 17.3.1" in site.edit({"version": "16.11.2"}, "VersionRefused")
    site.edit({"version": "17.5.0"})
    site.edit({"version": "16.11.2"}, annotations={"kubebus.dev/allow-version": "16.11.2"})
    assert [job["metadata"]["labels"]["app.kubernetes.io/version"] for job in site.list(JOB)] == ["16.11.2"]


def test_a_failed_migration_is_reported_and_runs_again_when_deleted(site):
    site.install()
    [failing] = eventually(lambda: site.pods("migrations"))
    crashes = {"name": "migrations", "restartCount": 6, "ready": False, "image": "", "imageID": ""}
    status = {"status": {"phase": "Running", "containerStatuses": [crashes]}}
    site.cluster.patch(POD, failing["metadata"]["name"], site.namespace, status, "status")
    [job] = site.list(JOB)
    assert job["metadata"]["name"] in site.reports("MigrationFailed")
    site.cluster.delete(JOB, job["metadata"]["name"], site.namespace)
    site.reports("Migrating")
    assert site.list(JOB)[0]["metadata"]["uid"] != job["metadata"]["uid"]


def test_every_component_is_admitted_as_restricted_and_settles(site, cluster, stack, worker):
    restricted = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    cluster.patch(Kind("v1", "Namespace"), site.namespace, "", restricted)
    scaled = {"autoscaling": {"cpu": 0.5}, "disruptionBudget": {"maxUnavailable": "25%"}}
    site.install(EVERYTHING | {"sidekiq": scaled, "shell": {"autoscaling": {"cpu": "2000m"}}}, SECRETS)
    eventually(lambda: all(map(site.pods, ("appserver", "sidekiq", "shell", "migrations"))))
    assert "forge-sidekiq" in site.migrate()
    assert_settled(stack, worker, "appserver", site.root)

    keys = mounted_files(site.get(SECRET, "forge-shell-host-keys"))
    assert {name: serialization.load_ssh_private_key(keys[name], None).public_key() for name in HOST_KEYS} == {
        name: serialization.load_ssh_public_key(keys[f"{name}.pub"]) for name in HOST_KEYS
    }


def test_a_refused_ingress_does_not_hold_up_replicas_or_the_job(site):
    site.install({"ingress": {"annotations": {"not a key": "x"}}, "appServer": {"replicas": 0}}, reason="RequestFailed")
    assert (site.get(DEPLOYMENT)["spec"]["replicas"], len(site.list(JOB)), site.get(INGRESS)) == (0, 1, None)


def test_turning_autoscaling_on_keeps_the_count_until_the_autoscaler_sets_one(site, cluster):
    site.install({"appServer": {"replicas": 3}})
    site.edit({"appServer": {"replicas": None, "autoscaling": {}}})
    assert site.get(DEPLOYMENT)["spec"]["replicas"] == 3
    cluster.patch(DEPLOYMENT, "forge-appserver", site.namespace, {"spec": {"replicas": 4}}, "scale")
    site.edit({"appServer": {"podTemplate": {"metadata": {"labels": {"new": "yes"}}}}})
    spec = site.get(DEPLOYMENT)["spec"]
    assert (spec["replicas"], spec["template"]["metadata"]["labels"]["new"]) == (4, "yes")
