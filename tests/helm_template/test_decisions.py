"""The pure parts, as tables."""

import json
import subprocess
from dataclasses import replace

import pytest

from kubebus.stack.programs import program
from kubebus_engine import InputError, load_yaml
from kubebus_engine.core.secrets import with_data_only
from kubebus_engine.manifests.yaml_dump import dump_json_as_yaml
from kubebus_engine.sources.fetch.charts import ChartRef
from kubebus_helm_template.checks.health import failing_object, selector_of
from kubebus_helm_template.fields.charts import Options, ReleaseId
from kubebus_helm_template.fields.checks import HealthCheck, LabelFilter
from kubebus_helm_template.helm.flags import uninstall_flags, upgrade_flags
from kubebus_helm_template.helm.releases import Action, Release, action_for
from kubebus_helm_template.inputs.kubeconfig import rebuilt
from kubebus_helm_template.wanted.desired import Chart, Desired
from kubebus_helm_template.wanted.repository import login_for

CHART = Chart(ChartRef("https://example.com", "web", "1.0.0"), {"a": 1})
WANTED = Desired(ReleaseId("apps", "web"), Options(), CHART)
DEPLOYED = Release("deployed", "web", "v1.0.0", {"a": 1.0}, CHART.fingerprint)


@pytest.mark.parametrize(
    ("changes", "action"),
    [
        ({}, Action.NONE),
        ({"status": "uninstalled"}, Action.INSTALL),
        ({"status": "failed"}, Action.UPGRADE),
        ({"status": "failed", "never_deployed": True}, Action.INSTALL),
        ({"version": "1.1.0"}, Action.UPGRADE),
        ({"fingerprint": "other"}, Action.UPGRADE),
        ({"values": {"a": True}}, Action.UPDATE_VALUES),
        ({"values": {"a": 1, "by": "hand"}}, Action.UPDATE_VALUES),
        ({"values": {"a": 1, "by": "hand"}, "fingerprint": None}, Action.NONE),
        ({"values": {}, "fingerprint": None}, Action.UPDATE_VALUES),
        ({"chart": "other", "fingerprint": None}, Action.UPGRADE),
    ],
)
def test_what_a_release_needs(changes, action):
    from_sveltos = {"valuesHash": "x" * 43 + "="}
    assert action_for(WANTED, replace(DEPLOYED, **changes), from_sveltos) is action


def test_the_values_file_means_the_same_as_yaml():
    values = {"text": "\x7f\x85\u2028\ufeffé😀", "yes": "010", "none": None}
    assert load_yaml(dump_json_as_yaml(values)) == json.loads(dump_json_as_yaml(values)) == values


def upgrading(options):
    return upgrade_flags(options, "f", installing=False)


def installing(options):
    return upgrade_flags(options, "f", installing=True)


FLAGS = [
    (upgrading, {"wait": True, "waitForJobs": True}, {"--wait=legacy", "--wait-for-jobs"}),
    (upgrading, {"atomic": True, "timeout": "9s"}, {"--rollback-on-failure", "--wait=legacy", "--timeout=9s"}),
    (installing, {"skipCRDs": True, "skipSchemaValidation": True}, {"--skip-crds", "--skip-schema-validation"}),
    (
        installing,
        {"disableOpenAPIValidation": True, "disableHooks": True},
        {"--disable-openapi-validation", "--no-hooks"},
    ),
    (
        installing,
        {"installOptions": {"createNamespace": False, "disableHooks": True}},
        {"--create-namespace", "--no-hooks"},
    ),
    (installing, {"upgradeOptions": {"force": True, "disableHooks": True, "takeOwnership": True}}, set()),
    (upgrading, {"installOptions": {"disableHooks": True, "takeOwnership": True}}, set()),
    (upgrading, {"upgradeOptions": {"takeOwnership": True, "maxHistory": 0}}, {"--take-ownership", "--history-max=1"}),
    (upgrading, {"upgradeOptions": {"resetThenReuseValues": True}}, {"--reset-values", "--reset-then-reuse-values"}),
    (upgrading, {"upgradeOptions": {"resetValues": True, "reuseValues": True}}, set()),
    (
        upgrading,
        {"upgradeOptions": {"cleanupOnFail": True, "subNotes": True}},
        {"--cleanup-on-fail", "--render-subchart-notes"},
    ),
    (uninstall_flags, {"wait": True, "uninstallOptions": {"disableHooks": True}}, {"--wait=legacy", "--no-hooks"}),
    (uninstall_flags, {"uninstallOptions": {"deletionPropagation": "orphan"}}, {"--cascade=orphan"}),
]
REPLACED = {"--timeout=5m", "--history-max=2", "--cascade=background"}


@pytest.mark.parametrize(("flags", "options", "toggled"), FLAGS)
def test_options_toggle_flags(flags, options, toggled):
    assert (set(flags(Options.model_validate(options))) ^ set(flags(Options()))) - REPLACED == toggled


@pytest.mark.parametrize("verb", ["install", "upgrade", "uninstall"])
def test_helm_knows_every_flag(verb, tmp_path):
    rows = [row for row in FLAGS if row[0] is {"install": installing, "upgrade": upgrading}.get(verb, uninstall_flags)]
    every = {flag for flags, options, _ in rows for flag in flags(Options.model_validate(options))}
    done = subprocess.run([program("helm"), verb, *every, "--help"], env={"HOME": str(tmp_path)}, capture_output=True)
    assert done.returncode == 0, done.stderr


def kubeconfig(cluster=None, user=None):
    return json.dumps(
        {
            "current-context": "b",
            "contexts": [{"name": name, "context": {"cluster": "c", "user": name}} for name in "ab"],
            "clusters": [{"name": "c", "cluster": {"server": "https://example.com/"} | (cluster or {})}],
            "users": [
                {"name": "a", "user": {"exec": {"command": "unused"}}},
                {"name": "b", "user": user or {"token": "t"}},
            ],
        }
    ).encode()


def test_only_the_current_context_of_a_kubeconfig_is_kept():
    config = rebuilt(b"\xef\xbb\xbf" + kubeconfig())
    assert [each["user"] for each in config["users"]] == [{"token": "t"}]
    assert config["clusters"][0]["cluster"] == {"server": "https://example.com"}


@pytest.mark.parametrize(
    "content",
    [
        *(
            kubeconfig(user={name: "x"})
            for name in ("exec", "auth-provider", "tokenFile", "client-key", "client-certificate")
        ),
        kubeconfig({"certificate-authority": "ca.crt"}),
    ],
)
def test_commands_and_paths_in_a_kubeconfig_need_the_operators_consent(content):
    with pytest.raises(InputError, match="ALLOW_UNSAFE_KUBECONFIGS"):
        rebuilt(content)
    assert rebuilt(content, allow_unsafe=True) != rebuilt(kubeconfig())


@pytest.mark.parametrize(
    "content", [b"", b"[]", b"\xff", b"a: [", kubeconfig({"server": ""}), kubeconfig(user={"Exec": "x"})]
)
def test_broken_kubeconfigs_are_refused(content):
    with pytest.raises(InputError):
        rebuilt(content, allow_unsafe=True)


def login(data, url="oci://example.com/charts", key=""):
    return login_for(with_data_only({"apiVersion": "v1", "kind": "Secret", "stringData": data}), url, key)


def test_logins():
    config = json.dumps({"auths": {"https://index.docker.io/v1/": {"auth": "dTpwOnE="}}})
    assert login({"username": "u\n", "password": "p\n"}) == ("u", "p")
    assert login({"a": config, "b": ""}, "oci://registry-1.docker.io/x", key="a") == ("u", "p:q")
    for data, message in [
        ({"username": "u"}, "both"),
        ({"a": config}, "for example.com"),
        ({"a": "{"}, "Docker config"),
    ]:
        with pytest.raises(LookupError, match=message):
            login(data)


def test_label_filters():
    filters = [LabelFilter(key="k", operation=each, value="v") for each in ("Equal", "Different", "Has", "DoesNotHave")]
    assert str(selector_of(filters)) == "k=v,k!=v,k,!k"


async def verdict(*rules):
    objects = [{"kind": "Pod", "metadata": {"name": name}, "spec": {"n": n}} for name, n in (("a", 1), ("b", 2))]
    check = HealthCheck(
        name="c", featureID="Helm", evaluateCEL=[{"name": f"r{n}", "rule": r} for n, r in enumerate(rules)]
    )
    return await failing_object(check, objects)


async def test_each_object_needs_one_true_cel_rule():
    assert await verdict("resource.spec.n == 1", "resource.metadata.name.upperAscii() == 'B'") is None
    assert await verdict("resource.spec.n == 1", "resource.status.ready", "1") == (
        "Pod b is not healthy: the rule r0 is false, the rule r1 reads the missing field 'status', "
        "the rule r2 gives neither true nor false"
    )
    with pytest.raises(InputError, match="the rule r0 does not parse"):
        await verdict("1 +")
