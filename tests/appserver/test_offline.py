"""The worker's decisions, through the same passes that `kubebus render` makes."""

import json

import pytest

from kubebus_appserver.fields.versions import Version, refusal
from kubebus_appserver.secrets import keys
from tests.appserver.gitlabs import (
    containers,
    digest,
    env,
    inputs,
    offline,
    pod,
    problem,
    rendered,
    storage,
    with_pod_template,
)
from tests.support.services import kubebus

IMAGES = "registry.gitlab.com/gitlab-org/build/cng/gitlab-"


def test_the_command_prints_the_same_each_time_and_no_secret():
    done = kubebus("render", "examples/gitlab.yaml", "-o", "json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["items"] == list(rendered(inputs()).values())
    assert "change-me" not in done.stdout
    assert len(json.loads(done.stdout)["items"]) == 10


def test_the_digest_covers_passwords_only_beside_real_keys():
    def digests(own):
        given = (inputs(secrets=own | {"cache-login": {"password": password}}) for password in ("one", "two"))
        return {digest(rendered(each)["Deployment"]) for each in given}

    assert len(digests({})) == 1
    assert len(digests({"forge-rails-secret": {"secrets.yml": "production: {db_key_base: a}"}})) == 1
    assert len(digests({"forge-rails-secret": {"secrets.yml": keys.complete_rails_secrets("", False)}})) == 2


def test_the_objects_fit_together():
    made = rendered(inputs({"edition": "ce"}))
    deployment, job, service = made["Deployment"], made["Job"], made["Service"]["spec"]
    found = containers(job) | containers(deployment)
    assert {name: each["image"].removeprefix(IMAGES) for name, each in found.items()} == {
        "configure": "base:v16.11.2",
        "migrations": "toolbox-ce:v16.11.2",
        "dependencies": "webservice-ce:v16.11.2",
        "webservice": "webservice-ce:v16.11.2",
        "gitlab-workhorse": "workhorse-ce:v16.11.2",
    }
    assert [name for name, each in found.items() if "command" in each] == ["configure"]
    assert [name for name, each in found.items() if "BYPASS_SCHEMA_VERSION" in env(each)] == ["migrations"]
    assert containers(job)["configure"] == found["configure"]
    assert "replicas" not in deployment["spec"]

    ports = {port["name"]: port["containerPort"] for each in found.values() for port in each.get("ports", ())}
    assert {port["targetPort"]: port["port"] for port in service["ports"]} == ports | {9: 9}
    selected = [
        service["selector"].items() <= each["spec"]["template"]["metadata"]["labels"].items()
        for each in (deployment, job)
    ]
    assert selected == [True, False]
    backend = {"service": {"name": made["Service"]["metadata"]["name"], "port": {"number": ports["http-workhorse"]}}}
    (rule,) = made["Ingress"]["spec"]["rules"]
    assert rule["host"] == "code.example.com"
    assert rule["http"]["paths"][0] == {"path": "/", "pathType": "Prefix", "backend": backend}
    assert made["Ingress"]["spec"]["tls"] == [{"hosts": ["code.example.com"], "secretName": "code-example-com"}]


def test_the_ingress_closes_the_monitoring_paths_that_are_not_asked_for():
    spec = {
        "version": "18.4.0",
        "externalUrl": "https://code.example.com/scm",
        "ingress": {"publicPaths": ["/-/health"]},
    }
    made = rendered(inputs(spec))
    listening = {
        port["containerPort"] for each in containers(made["Deployment"]).values() for port in each.get("ports", ())
    }
    paths = made["Ingress"]["spec"]["rules"][0]["http"]["paths"]
    closed = {each["path"] for each in paths if each["backend"]["service"]["port"]["number"] not in listening}
    names = ("-/metrics", "-/liveness", "-/readiness", "health_check")
    assert closed == {f"/scm/{name}{suffix}" for name in names for suffix in ("", "/", ".")}


def test_a_sub_path_reaches_every_place_and_a_port_none():
    limit = {"nginx.ingress.kubernetes.io/proxy-body-size": "1g"}
    spec = {"version": "18.4.0", "externalUrl": "https://Code.example.com:8443/scm/", "tls": None}
    made = rendered(inputs(spec | {"ingress": {"className": "edge", "annotations": limit}}))
    found, ingress = containers(made["Deployment"]), made["Ingress"]
    assert env(found["webservice"])["RAILS_RELATIVE_URL_ROOT"] == "/scm"
    probed = [found["webservice"][f"{name}Probe"]["httpGet"]["path"] for name in ("startup", "liveness", "readiness")]
    assert probed == ["/scm/-/liveness", "/scm/-/liveness", "/scm/-/readiness"]
    assert env(found["gitlab-workhorse"])["GITLAB_WORKHORSE_AUTH_BACKEND"] == "http://localhost:8080/scm"
    [rule] = ingress["spec"]["rules"]
    assert (rule["host"], rule["http"]["paths"][0]["path"]) == ("code.example.com", "/scm/")
    assert ingress["spec"] == {"rules": [rule], "ingressClassName": "edge"}
    assert limit.items() <= ingress["metadata"]["annotations"].items()


def test_the_shared_template_reaches_both_workloads_and_the_components_wins():
    shared = {
        "priorityClassName": "shared",
        "nodeSelector": {"pool": "shared", "disk": "ssd"},
        "containers": [{"name": "webservice", "image": "mine"}, {"name": "migrations", "image": "my-toolbox"}],
    }
    own = {"priorityClassName": "own", "nodeSelector": {"pool": "own"}, "imagePullSecrets": [{"name": "pull"}]}
    made = rendered(
        inputs({"podTemplate": {"spec": shared}, "appServer": {"replicas": 0, "podTemplate": {"spec": own}}})
    )
    deployment, job = made["Deployment"], made["Job"]
    assert (pod(deployment)["priorityClassName"], pod(job)["priorityClassName"]) == ("own", "shared")
    assert pod(deployment)["nodeSelector"] == pod(job)["nodeSelector"] == {"pool": "own", "disk": "ssd"}
    assert pod(job)["imagePullSecrets"] == [{"name": "pull"}]
    assert list(containers(deployment)) == ["configure", "dependencies", "webservice", "gitlab-workhorse"]
    assert list(containers(job)) == ["configure", "migrations"]
    assert (containers(deployment)["webservice"]["image"], containers(job)["migrations"]["image"]) == (
        "mine",
        "my-toolbox",
    )
    assert deployment["spec"]["replicas"] == 0


@pytest.mark.parametrize("metadata", [None, {"$patch": "replace", "labels": {"app.kubernetes.io/name": "mine"}}])
def test_no_patch_takes_the_selector_or_the_digest(metadata):
    deployment = rendered(with_pod_template(inputs(), {"metadata": metadata}))["Deployment"]
    assert deployment["spec"]["template"]["metadata"]["labels"] == deployment["spec"]["selector"]["matchLabels"]
    assert digest(deployment) == digest(rendered(inputs())["Deployment"])


def test_the_longest_name_fits_a_service_and_a_job():
    made = rendered(inputs(metadata={"name": "a" * 53}))
    assert [len(made[kind]["metadata"]["name"]) for kind in ("Service", "Job")] == [63, 63]


def test_images_can_come_from_a_mirror(monkeypatch):
    monkeypatch.setenv("KUBEBUS_APPSERVER_IMAGE_REPOSITORY", "mirror.example.com:5000/cng/")
    assert (
        containers(rendered(inputs())["Job"])["configure"]["image"]
        == "mirror.example.com:5000/cng/gitlab-base:v16.11.2"
    )


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        *(
            ({"spec": {"version": text}}, "spec.version must be three")
            for text in ("17.1", "v17.1.0", "17.1.0-ee", "17.01.0")
        ),
        ({"spec": {"version": "16.9.12"}}, "spec.version must be 16.11.0 or later"),
        ({"spec": {"edition": "pro"}}, "spec.edition must be"),
        *(
            ({"spec": {"externalUrl": url, "version": "18.4.0"}}, f"spec.externalUrl must {text}")
            for url, text in {
                "<URL>": "be like",
                "ftp://a.example": "be like",
                "https://192.0.2.1": "have a host name, because",
                "https://[2001:db8::1]:443": "have a host name, because",
                "https://me:hunter2@a.example": "have no user",
                "https://a.example/?": "have no query",
                "https://a.example#b": "have no query",
                "https://a.example:0": "have a port",
                "https://a.example:65536": "have a port",
                "https://*.example": "have a host name of",
                "https://": "have a host name of",
                "https://a.example\n": "have a host name of",
                "https://a.example/a-b": "have only letters",
                "https://a.example//": "have only letters",
            }.items()
        ),
        ({"spec": {"externalUrl": "https://a.example/p", "version": "18.3.9"}}, "needs spec.version 18.4.0"),
        ({"spec": {"externalUrl": "http://a.example"}}, "spec.tls needs an https"),
        ({"spec": {"repository": {"name": "other"}}}, "spec.repository.name must be default"),
        ({"spec": {"postgresql": {"database": "<%= 1 %>"}}}, "spec.postgresql.database must have no <"),
        ({"spec": {"redis": {"provider": {"service": {"name": "a{b"}}}}}, "spec.redis.provider.service.name must"),
        ({"spec": storage(provider={"aws": {"region": "a\nb"}})}, "aws.region must have no"),
        *(
            ({"spec": storage(provider={"aws": {"endpoint": url}})}, "aws.endpoint must be")
            for url in ("http://me:hunter2@s3", "s3:9000", "http://:9000", "http://s3:port", "http://http://s3")
        ),
        ({"spec": storage(destinations={"uploads": None})}, "destinations.uploads is required"),
        ({"spec": storage(destinations={"lfs": {"bucketName": "s3://b"}})}, "lfs.bucketName must be"),
        ({"spec": storage(destinations={"terraformState": {"bucketName": "b"}})}, "destinations.terraformState"),
        *(({"metadata": {"name": name}}, "metadata.name must") for name in ("a.b", "1a", "a" * 54)),
        (
            {"secrets": {"cache-login": None, "gitaly-login": None}},
            "gitaly-login does not exist; Secret code/cache-login",
        ),
        ({"secrets": {"database-login": {"password": " \n"}}}, "database-login has no value for the key password"),
        ({"secrets": {"cache-login": {"username": "hunter2", "password": "p"}}}, "needs GitLab 17.3.0"),
        ({"secrets": {"forge-workhorse-secret": {"shared_secret": "hunter2"}}}, "base64 of exactly 32 bytes"),
        ({"spec": {"podTemplate": {"spec": {"volumes": [{}]}}}}, "spec.podTemplate.spec.volumes[0] needs name"),
        (
            {
                "spec": {
                    "appServer": {"podTemplate": {"spec": {"containers": [{"name": "webservice", "$patch": "delete"}]}}}
                }
            },
            "spec.appServer.podTemplate removes the container webservice",
        ),
    ],
)
def test_bad_input_is_named(changes, expected):
    text = problem(inputs(**changes))
    assert expected in text
    assert "hunter2" not in text


@pytest.mark.parametrize(
    ("migrated", "deployed", "wanted", "expected"),
    [
        (None, None, "19.3.0", None),
        (None, "17.5.0", "16.11.0", None),
        (None, "16.11.0", "17.4.0", "stop at 17.3 "),
        ("16.11.2", "17.3.0", "17.5.0", "stop at 17.3 "),
        ("16.11.2", "16.11.2", "17.3.7", None),
        ("17.3.7", "17.3.7", "17.3.0", None),
        ("17.3.0", "17.3.0", "17.6.0", "stop at 17.5 "),
        ("17.5.0", "17.5.0", "17.9.0", "stop at 17.8 "),
        ("17.9.0", "17.9.0", "17.10.0", None),
        ("17.10.0", "17.10.0", "17.9.0", "migrated to 17.10.0"),
        ("17.10.0", "17.10.0", "18.0.0", "stop at 17.11 "),
        ("17.11.0", "17.11.0", "18.3.0", "stop at 18.2 "),
        ("18.11.0", "18.11.0", "19.2.0", None),
        ("20.5.0", "20.5.0", "20.9.0", "stop at 20.8 "),
    ],
)
def test_upgrade_stops(migrated, deployed, wanted, expected):
    found = refusal(*map(Version.read, (wanted, migrated, deployed)))
    assert found is None if expected is None else expected in found


def test_a_stop_cannot_be_passed_in_two_steps_before_any_migration_has_finished():
    def at(version, made):
        return [*(each for each in made.values() if each["kind"] != "Secret"), *inputs({"version": version})]

    first = rendered(inputs())
    keys_given = inputs(secrets={"forge-rails-secret": {"secrets.yml": "production: {db_key_base: a}"}})[:-1]
    del first["Job"]
    second = rendered([*keys_given, *at("17.3.1", first)])
    assert "from 16.11.2 to 17.5.0 must stop at 17.3" in problem([*keys_given, *at("17.5.0", second)])

    second["Job"]["status"] = {"conditions": [{"type": "Complete", "status": "True"}]}
    third = rendered([*keys_given, *at("17.5.0", second)])
    assert containers(third["Deployment"])["webservice"]["image"].endswith(":v17.5.0")


@pytest.mark.parametrize("evidence", ["status", "annotation", "forge-rails", "Deployment", "Job"])
def test_any_trace_of_an_earlier_deployment_stops_new_rails_keys(evidence):
    *secrets, gitlab = inputs()
    if evidence == "status":
        gitlab |= {"status": {"migratedVersion": "16.11.2"}}
    elif evidence == "annotation":
        gitlab = inputs(metadata={"annotations": {"gitlab.com/migrated-version": "16.11.2"}})[-1]
    else:
        secrets.append(rendered(inputs())[evidence])
    result = offline([*secrets, gitlab])
    assert result.objects == []
    assert "forge-rails-secret is gone" in result.problems[0]


@pytest.mark.parametrize("url", ["https://s3.example.com/", "http://192.0.2.1:9000", "http://[2001:db8::1]:9000/s3"])
def test_an_endpoint_may_be_a_name_or_an_address(url):
    made = rendered(inputs(storage(provider={"aws": {"endpoint": url}})))
    assert f'endpoint: "{url}"' in made["forge-rails"]["data"]["gitlab.yml.erb"]
