"""What Rails and Workhorse read, once the `configure` script and the templates have really run."""

import stat
from urllib.parse import unquote, urlsplit

import pytest

from kubebus_appserver.secrets import keys
from tests.appserver.boot import AWKWARD, assert_references_resolve, boot
from tests.appserver.gitlabs import inputs, rendered, storage

OWN_SECRETS = {
    "forge-rails-secret": {"secrets.yml": keys.complete_rails_secrets("", True)},
    "forge-workhorse-secret": {"shared_secret": keys.complete_workhorse_secret("", False)},
    "forge-shell-secret": {"secret": "shell"},
    "forge-initial-root-password": {"password": "root"},
}
OPTIONAL = ("externalDiffs", "lfs", "packages", "dependencyProxy", "terraformStates", "ciSecureFiles")


@pytest.fixture
def booted(tmp_path):
    def run(spec=None, secrets=None):
        given = inputs(spec, OWN_SECRETS | (secrets or {}))
        made = rendered(given)
        objects = [*given[:-1], made["forge-rails"], made["forge-workhorse"]]
        for kind in ("Deployment", "Job"):
            assert_references_resolve(made[kind], objects)
        return boot(made["Deployment"], objects, tmp_path)

    return run


def test_configure_gives_each_container_its_own_secrets(booted):
    result = booted()
    shared = {"gitlab-workhorse/secret", "redis/password"}
    shared |= {"objectstorage/access_key_id", "objectstorage/secret_access_key"}
    rails_only = {"postgres/username", "postgres/password", "gitaly/gitaly_token"}
    rails_only |= {"shell/.gitlab_shell_secret", "rails-secrets/secrets.yml"}
    assert result.files["gitlab-workhorse"].keys() == shared
    assert result.files["webservice"].keys() == shared | rails_only
    assert stat.S_IMODE((result.volumes / "shared-tmp" / "gitlab").stat().st_mode) == 0o3770
    for section, value in (
        ("gitlab_shell", "shell"),
        ("workhorse", OWN_SECRETS["forge-workhorse-secret"]["shared_secret"]),
    ):
        path = result.rails["gitlab.yml"][section]["secret_file"].removeprefix("/etc/gitlab/")
        assert result.files["webservice"][path].decode() == value


@pytest.mark.parametrize("value", AWKWARD)
def test_credentials_come_out_as_they_went_in(booted, value):
    saved = f"{value}\n"
    secrets = {
        "database-login": {"username": saved, "password": saved},
        "cache-login": {"username": "me@corp:1", "password": saved},
        "gitaly-login": {"token": saved},
        "storage-login": {"id": saved, "secret": saved},
    }
    result = booted({"version": "17.3.0"}, secrets)
    gitlab, workhorse = result.rails["gitlab.yml"], result.workhorse
    urls = [urlsplit(result.rails[name]["url"]) for name in ("resque.yml", "cable.yml")]
    found = [gitlab["gitaly"]["token"], workhorse["redis"]["Password"], *(unquote(url.password) for url in urls)]
    found += [each[field] for each in result.rails["database.yml"].values() for field in ("username", "password")]
    for each in (gitlab["object_store"]["connection"], workhorse["object_storage"]["s3"]):
        found += [each["aws_access_key_id"], each["aws_secret_access_key"]]
    assert found == [value] * 12
    for url in (*urls, urlsplit(workhorse["redis"]["URL"])):
        assert (unquote(url.username), url.hostname, url.port) == ("me@corp:1", "cache.code.svc", 6379)


def test_the_example_on_16(booted):
    result = booted()
    main = {
        "adapter": "postgresql",
        "encoding": "unicode",
        "host": "database.code.svc",
        "port": 5432,
        "database": "gitlabhq_production",
        "username": "rails_app",
        "password": "change-me-database",
        "prepared_statements": False,
        "database_tasks": True,
    }
    assert result.rails["database.yml"] == {"main": main, "ci": main | {"database_tasks": False}}
    assert result.rails["cable.yml"] == {"adapter": "redis", "url": "redis://:change-me-cache@cache.code.svc:6379/0"}
    gitlab = result.rails["gitlab.yml"]
    assert gitlab["gitlab"] == {"host": "code.example.com", "https": True, "port": 443}
    assert gitlab["repositories"]["storages"]["default"]["gitaly_address"] == "tcp://gitaly.code.svc:8075"
    assert gitlab["monitoring"]["ip_whitelist"] == ["0.0.0.0/0", "::/0"]
    connection = gitlab["object_store"]["connection"]
    assert (connection["endpoint"], connection["path_style"]) == ("http://storage.code.svc:9000", True)
    own = {"enabled": True, "remote_directory": "forge-secure-files", "proxy_download": True, "connection": connection}
    assert {name: each["object_store"] for name, each in gitlab.items() if "object_store" in each} == {
        "ci_secure_files": own
    }
    assert "ci_secure_files" not in gitlab["object_store"]["objects"]
    assert result.workhorse["listeners"] == [{"network": "tcp", "addr": "0.0.0.0:8181"}]


def test_from_17_all_eight_destinations_share_one_form(booted):
    gitlab = booted({"version": "17.0.0"}).rails["gitlab.yml"]
    buckets = {
        "artifacts": "forge-artifacts",
        "external_diffs": "forge-other/diffs",
        "lfs": "forge-lfs",
        "uploads": "forge-uploads",
        "packages": "forge-packages",
        "dependency_proxy": "forge-other/dependency-proxy",
        "terraform_state": "forge-terraform",
        "ci_secure_files": "forge-secure-files",
    }
    expected = {key: {"bucket": bucket} for key, bucket in buckets.items()} | {"pages": {"enabled": False}}
    assert gitlab["object_store"]["objects"] == expected
    assert [gitlab[key] for key in buckets] == [{"enabled": True}] * 8


@pytest.mark.parametrize("version", ["16.11.0", "19.0.0"])
def test_the_least_that_can_be_given(booted, version):
    spec = storage(destinations=dict.fromkeys(OPTIONAL), provider={"aws": {"endpoint": None, "region": None}})
    spec |= {"version": version, "redis": {"authentication": None}}
    result = booted(spec, {"database-login": {"password": "p"}})
    gitlab = result.rails["gitlab.yml"]
    off = [key for key, each in gitlab["object_store"]["objects"].items() if each == {"enabled": False}]
    assert [gitlab[key] for key in off] == [{"enabled": False}] * 7
    assert gitlab["object_store"]["connection"]["region"] == "us-east-1"
    assert not gitlab["object_store"]["connection"].keys() & {"endpoint", "path_style"}
    assert result.rails["database.yml"]["main"]["username"] == "gitlab"
    assert result.rails["resque.yml"] == {"url": "redis://cache.code.svc:6379/0"}
    assert result.workhorse["redis"] == {"URL": "redis://cache.code.svc:6379"}


def test_values_from_the_resource_stay_text(booted):
    spec = storage(destinations={"lfs": {"bucketName": "123"}}, provider={"aws": {"region": ":no"}}) | {
        "version": "18.10.0",
        "externalUrl": "http://Code.Example.com:8443/scm/v2/",
        "tls": None,
        "postgresql": {"database": 'a"b\\c: #d&é', "provider": {"service": {"namespace": "data", "port": 6432}}},
    }
    result = booted(spec, {"cache-login": {"username": "default\n", "password": "p"}})
    gitlab, main = result.rails["gitlab.yml"], result.rails["database.yml"]["main"]
    assert gitlab["gitlab"] == {
        "host": "code.example.com",
        "https": False,
        "port": 8443,
        "relative_url_root": "/scm/v2",
    }
    assert gitlab["object_store"]["objects"]["lfs"] == {"bucket": "123"}
    assert gitlab["object_store"]["connection"]["region"] == ":no"
    assert (main["host"], main["port"], main["database"]) == ("database.data.svc", 6432, 'a"b\\c: #d&é')
    assert result.rails["resque.yml"] == {"url": "redis://:p@cache.code.svc:6379/0"}
