"""Sidekiq, SSH, private CAs and autoscaling: what each adds, and what a change to it rolls."""

import shutil
import subprocess

import pytest

from kubebus.stack.programs import debian_program
from kubebus_appserver.models import GitLab
from kubebus_appserver.objects import AUTOSCALER, CONFIG_MAP, DEPLOYMENT, DISRUPTION_BUDGET, JOB, SECRET, SERVICE
from kubebus_appserver.secrets.host_keys import key_pair
from kubebus_engine import key_of, load_yaml, merge_patch
from tests.appserver.boot import Pod, assert_references_resolve
from tests.appserver.everything import EVERYTHING, certificate, harness, workloads
from tests.appserver.gitlabs import containers, digest, env, inputs, pod, secret

HOST_KEYS = "forge-shell-host-keys"
DONE = {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}
ROLLED_OUT = {"status": {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1}}


def data_objects(run):
    return run.list(SECRET) + run.list(CONFIG_MAP)


def finish_jobs(site, run):
    for job in run.list(JOB):
        site.apply(job | DONE)


def test_every_pod_has_what_it_names_and_probes_what_its_config_opens(tmp_path):
    run = harness(EVERYTHING).run()
    found, objects = workloads(run), data_objects(run)
    shell = Pod(found["shell"], objects, tmp_path / "shell")
    config = load_yaml(shell.templates("gitlab-shell")["config.yml.tpl"])
    monitoring = Pod(found["sidekiq"], objects, tmp_path / "sidekiq").rails("sidekiq")["gitlab.yml"]["monitoring"]
    listening = {
        "shell": [int(config["sshd"]["web_listen"].rpartition(":")[2])],
        "sidekiq": [monitoring["sidekiq_health_checks"]["port"]],
    }
    for name, workload in found.items():
        assert_references_resolve(workload, objects, listening.get(name, ()))
    assert Pod(found["migrations"], objects, tmp_path / "job").rails("migrations")["gitlab.yml"]["ldap"]["enabled"]

    files = {f"/etc/gitlab-secrets/{path}" for path in shell.files("gitlab-shell", "/etc/gitlab-secrets")}
    private = {path for path in files if path.endswith("_key")}
    assert files == {config["secret_file"], *private, *(f"{path}.pub" for path in private)}
    assert (set(config["sshd"]["host_key_files"]), len(private)) == (private, 3)
    assert config["gitlab_url"] == "http://forge-appserver.code.svc:8181/"
    assert [name for name, workload in found.items() if HOST_KEYS in str(workload)] == ["shell"]


def test_sidekiq_waits_for_the_schema_and_has_time_to_stop():
    sidekiq = workloads(harness({"sidekiq": {"concurrency": 5, "timeoutSeconds": 100}}).run())["sidekiq"]
    found = containers(sidekiq)
    assert (list(found), found["dependencies"]["args"]) == (
        ["configure", "dependencies", "sidekiq"],
        ["/scripts/wait-for-deps"],
    )
    assert found["sidekiq"]["image"].endswith("/gitlab-sidekiq-ee:v16.11.2")
    assert (env(found["sidekiq"])["SIDEKIQ_CONCURRENCY"], pod(sidekiq)["terminationGracePeriodSeconds"]) == ("5", 105)
    assert "BYPASS_SCHEMA_VERSION" not in str(sidekiq)


@pytest.mark.parametrize(
    ("name", "values", "rolled"),
    [
        ("database-login", {"password": "new"}, {"appserver", "sidekiq", "migrations"}),
        ("oidc", {"provider": "name: saml"}, {"appserver", "sidekiq", "migrations"}),
        ("mail-login", {"password": "new"}, {"appserver", "sidekiq"}),
        ("mail-login", {"unused": "new"}, set()),
        (HOST_KEYS, {"ssh_host_rsa_key": "new"}, {"shell"}),
        ("forge-shell-secret", {"secret": "new"}, {"appserver", "sidekiq", "migrations", "shell"}),
        ("company-ca", {"ca.crt": certificate()}, {"appserver", "sidekiq", "migrations", "shell"}),
    ],
)
def test_a_rotated_secret_rolls_only_the_workloads_that_use_it(name, values, rolled):
    site = harness(EVERYTHING)
    first = site.run()
    finish_jobs(site, first)
    site.patch(SECRET, name, {"stringData": values})
    before, after = workloads(first), workloads(site.run())
    assert {component for component in before if digest(before[component]) != digest(after[component])} == rolled


def test_ready_waits_for_every_deployment(monkeypatch):
    monkeypatch.setenv("KUBEBUS_APPSERVER_WAIT_FOR_INGRESS", "false")
    site = harness(EVERYTHING)
    run = site.run()
    finish_jobs(site, run)
    for deployment in run.list(DEPLOYMENT):
        assert key_of(deployment).name in site.run().condition.message
        site.apply(deployment | ROLLED_OUT)
    assert site.run().condition.reason == "Reconciled"


@pytest.mark.parametrize("key_type", ["rsa", "ecdsa", "ed25519"])
def test_openssh_reads_a_generated_host_key(key_type, tmp_path):
    private, public = key_pair(key_type)
    (file := tmp_path / "key").touch(0o600)
    file.write_bytes(private)
    ssh_keygen = shutil.which("ssh-keygen") or debian_program("openssh-client", "usr/bin/ssh-keygen")
    assert subprocess.check_output([ssh_keygen, "-y", "-f", file]).split() == public.split()


def test_removing_a_part_prunes_its_objects_but_not_the_host_keys():
    scaled = {"autoscaling": {}, "disruptionBudget": {}}
    site = harness({"sidekiq": scaled, "shell": scaled})
    finish_jobs(site, site.run())
    site.patch(GitLab, "forge", {"spec": {"sidekiq": None, "shell": None}})
    assert [key.name for key in site.run().objects if key.name.endswith(("-sidekiq", "-shell", "-keys"))] == [HOST_KEYS]


def test_lost_host_keys_are_reported_and_generated_again_only_on_request():
    site = harness({"shell": {}})
    site.run()
    site.delete(SECRET, HOST_KEYS)
    run = site.run()
    assert (run.condition.reason, run.get(SECRET, HOST_KEYS, "code")) == ("HostKeysLost", None)

    site.patch(GitLab, "forge", {"metadata": {"annotations": {"kubebus.dev/start-afresh": "true"}}})
    assert site.run().get(SECRET, HOST_KEYS, "code")


@pytest.mark.parametrize(
    ("shell", "host", "port", "service"),
    [
        ({}, "code.example.com", 22, {"port": 22}),
        (
            {"host": "ssh.example.com", "port": 2022, "service": {"type": "LoadBalancer"}},
            "ssh.example.com",
            2022,
            {"port": 2022},
        ),
        (
            {"service": {"type": "NodePort", "nodePort": 32022}},
            "code.example.com",
            32022,
            {"port": 22, "nodePort": 32022},
        ),
    ],
)
def test_gitlab_shows_the_ssh_address_that_clients_use(shell, host, port, service):
    run = harness({"shell": shell}).run()
    text = run.get(CONFIG_MAP, "forge-rails", "code")["data"]["gitlab.yml.erb"]
    assert f'ssh_host: "{host}"\n' in text and f"ssh_port: {port}\n" in text
    (served,) = run.get(SERVICE, "forge-shell", "code")["spec"]["ports"]
    assert served == {"name": "ssh", "targetPort": 2222, "protocol": "TCP"} | service


def test_a_shared_patch_reaches_every_pod_and_each_container_only_where_it_is():
    entries = [{"name": name, "env": [{"name": "SEEN", "value": name}]} for name in ("sidekiq", "gitlab-shell")]
    patch = {"spec": {"priorityClassName": "high", "containers": entries}}
    found = workloads(harness(EVERYTHING | {"podTemplate": patch}).run())
    assert {pod(each)["priorityClassName"] for each in found.values()} == {"high"}
    seen = {
        (name, each)
        for name, workload in found.items()
        for each, it in containers(workload).items()
        if "SEEN" in env(it)
    }
    assert seen == {("sidekiq", "sidekiq"), ("shell", "gitlab-shell")}

    # While Sidekiq is off, a container of that name is the user's own.
    sidecar = {"spec": {"containers": [{"name": "sidekiq", "image": "mine"}]}}
    assert containers(workloads(harness({"podTemplate": sidecar}).run())["appserver"])["sidekiq"]["image"] == "mine"


def test_every_container_but_configure_trusts_the_private_cas():
    second = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "partner"}, "data": {"root": certificate()}}
    authorities = [{"secret": {"name": "company-ca"}}, {"configMap": {"name": "partner", "key": "root"}}]
    run = harness(EVERYTHING | {"certificates": {"authorities": authorities}}, None, second).run()
    for workload in workloads(run).values():
        found = containers(workload)
        trusting = {name for name, each in found.items() if "/etc/ssl/certs" in str(each["volumeMounts"])}
        assert (next(iter(found)), trusting) == ("certificates", found.keys() - {"configure"})
        sources = pod(workload)["volumes"][-1]["projected"]["sources"]
        assert [source["items"][0]["path"] for each in sources for source in each.values()] == ["0.crt", "1.crt"]


def test_autoscalers_and_budgets_have_each_components_defaults():
    scaled = {"autoscaling": {}, "disruptionBudget": {}}
    plain = workloads(harness({"sidekiq": {}, "shell": {}}).run())
    run = harness({"appServer": scaled, "sidekiq": scaled, "shell": scaled}).run()
    specs = {key_of(each).name: each["spec"] for each in run.list(AUTOSCALER)}
    assert {
        name: (
            spec["scaleTargetRef"]["name"],
            spec["minReplicas"],
            spec["metrics"][0]["resource"]["target"]["averageValue"],
        )
        for name, spec in specs.items()
    } == {
        "forge-appserver": ("forge-appserver", 2, "1"),
        "forge-sidekiq": ("forge-sidekiq", 1, "350m"),
        "forge-shell": ("forge-shell", 2, "100m"),
    }
    for budget, deployment in zip(run.list(DISRUPTION_BUDGET), run.list(DEPLOYMENT), strict=True):
        assert budget["spec"] == {"maxUnavailable": 1, "selector": deployment["spec"]["selector"]}
    assert {name: each["spec"] for name, each in workloads(run).items()} == {
        name: each["spec"] for name, each in plain.items()
    }


@pytest.mark.parametrize(
    ("spec", "secrets", "message"),
    [
        ({"sidekiq": {"replicas": 2, "autoscaling": {}}}, {}, "spec.sidekiq cannot have both replicas and autoscaling"),
        ({"shell": {"autoscaling": {"minReplicas": 11}}}, {}, "minReplicas above"),
        ({"version": "17.4.0"}, {}, "spec.shell.version is required for GitLab 17.4.0"),
        ({"shell": {"service": {"type": "NodePort"}}}, {}, "spec.shell.service needs a nodePort"),
        (
            {"shell": {"hostKeys": {"name": "mine"}}},
            {"mine": {"ssh_host_rsa_key.pub": "x"}},
            "Secret mine has no private key",
        ),
        ({}, {"company-ca": {"ca.crt": certificate() * 2}}, "holds 2 certificates"),
        ({}, {"company-ca": {"ca.crt": "MARKER"}}, "must hold one PEM certificate"),
        ({}, {"company-ca": {"tls.crt": certificate()}}, "no value for the key ca.crt"),
        ({}, {"oidc": {"provider": "secret: *MARKER"}}, "the key provider of Secret oidc must be a YAML map"),
        ({}, {"mail-login": {"password": "MARKER"}}, "Secret mail-login has no value for the key username"),
        ({"appConfig": {"trustedProxies": ["10.0.0.0/33"]}}, {}, "trustedProxies[0] must be an IP address"),
        ({"appConfig": {"gitlabYml": {"gitlab": {"host": "x"}}}}, {}, "gitlabYml.gitlab.host is written by the worker"),
        ({"appConfig": {"gitlabYml": {"gitlab": "x"}}}, {}, "gitlabYml.gitlab is written by the worker"),
    ],
)
def test_bad_input_is_named_and_deploys_nothing(spec, secrets, message):
    run = harness(merge_patch(EVERYTHING, spec), secrets).run()
    assert message in run.condition.message and "MARKER" not in run.condition.message
    assert workloads(run) == {}


def test_an_unknown_field_is_named_with_the_nearest_known_one_and_deploys_nothing():
    spec = {"sidekick": {}, "smtp": {}, "appConfig": {"ldap": {"servers": {"main": {"host": "h", "bind_dn": "x"}}}}}
    expected = {
        "spec.sidekick": "spec.sidekiq",
        "spec.smtp": "spec.appConfig.smtp",
        "spec.appConfig.ldap.servers.main.bind_dn": "spec.appConfig.ldap.servers.main.bindDn",
    }
    site = harness(spec)
    run = site.run()
    assert (run.condition.reason, workloads(run)) == ("InvalidSpec", {})
    for path, known in expected.items():
        assert f"{path} is not a known field; did you mean {known}?" in run.condition.message


@pytest.mark.parametrize(("port", "encryption"), [(389, "start_tls"), (636, "simple_tls")])
def test_an_ldap_server_gets_tls_unless_it_is_deployed_with_none(port, encryption):
    site = harness(merge_patch(EVERYTHING, {"appConfig": {"ldap": {"servers": {"main": {"port": port}}}}}))
    run, line = site.run(), f'encryption: "{encryption}"'
    text = run.get(CONFIG_MAP, "forge-rails", "code")["data"]["gitlab.yml.erb"]
    assert (line in text, run.get(GitLab, "forge", "code")["status"].get("warnings")) == (True, None)

    earlier = "".join(each for each in text.splitlines(keepends=True) if line not in each)
    site.patch(CONFIG_MAP, "forge-rails", {"data": {"gitlab.yml.erb": earlier}}, "code")
    run = site.run()
    assert run.get(CONFIG_MAP, "forge-rails", "code")["data"]["gitlab.yml.erb"] == earlier
    (warning,) = run.get(GitLab, "forge", "code")["status"]["warnings"]
    assert warning == "passwords reach the LDAP server main in plain text; set its encryption"


def test_status_warns_while_there_is_no_sidekiq():
    site = harness({})
    (warning,) = site.run().get(GitLab, "forge", "code")["status"]["warnings"]
    assert "there is no Sidekiq" in warning
    site.apply(inputs({"sidekiq": {}})[-1], secret("unrelated", {}))
    assert "warnings" not in site.run().get(GitLab, "forge", "code")["status"]
