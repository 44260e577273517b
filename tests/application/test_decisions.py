"""The worker's tables: windows, projects, credentials and ignored fields."""

from datetime import UTC, datetime

import pytest

from kubebus.argo.applications import is_paused
from kubebus_application.inputs.config import _parsed
from kubebus_application.inputs.projects import Rules
from kubebus_application.inputs.repositories import Repositories
from kubebus_application.inputs.secrets import Entry, Secrets
from kubebus_application.inputs.windows import blocking_window
from kubebus_application.models import Target
from kubebus_engine import IgnoreRule, InputError, Key
from kubebus_engine.core.errors import UnsupportedSource
from kubebus_engine.ssa.ignore import with_live_values
from tests.application.manifests import project

NOON = datetime(2026, 6, 1, 12, 30, tzinfo=UTC)


def window(kind, hour, **fields):
    return {"kind": kind, "schedule": f"0 {hour} * * *", "duration": "1h", "applications": ["sh*"]} | fields


@pytest.mark.parametrize(
    ("windows", "automated", "manual"),
    [
        ([], True, True),
        ([window("deny", 12), window("allow", 12)], False, False),
        ([window("deny", 12, manualSync=True)], False, True),
        ([window("deny", 11)], True, True),
        ([window("allow", 3)], False, False),
        ([window("allow", 3), window("allow", 12)], True, True),
        ([window("deny", 14, timeZone="Europe/Berlin")], False, False),
        ([window("deny", 12, applications=["other"], namespaces=["prod"])], False, False),
        ([window("deny", 12, applications=["other"], namespaces=["prod"], andOperator=True)], True, True),
        ([window("allow", 12, schedule="noon")], False, False),
        ([window("allow", 12, timeZone="Nowhere")], False, False),
    ],
)
def test_which_syncs_the_windows_permit(windows, automated, manual):
    blocks = [
        blocking_window(windows, "shop", Target(namespace="prod"), NOON, is_manual=each) for each in (False, True)
    ]
    assert [not each for each in blocks] == [automated, manual]


@pytest.mark.parametrize(("overrun", "hour", "may_go_on"), [(True, 11, True), (True, 12, False), (False, 11, False)])
def test_a_sync_that_began_before_a_window_may_overrun(overrun, hour, may_go_on):
    windows, started = [window("deny", 12, syncOverrun=overrun)], NOON.replace(hour=hour, minute=20)
    assert (not blocking_window(windows, "shop", Target(), NOON, is_manual=False, started=started)) == may_go_on


def repositories(own=(), templates=()):
    def entry(texts):
        return Entry({"name": "s"}, {name: text.encode() for name, text in texts.items()})

    return Repositories(Secrets(list(map(entry, own)), list(map(entry, templates)), []), "team")


@pytest.mark.parametrize(
    ("patterns", "is_permitted"),
    [
        ([], False),
        (["*"], True),
        (["https://GIT.example.com/team/shop"], True),
        (["https://git.example.com/*"], False),
        (["https://git.example.com/*/*"], True),
        (["https://git.example.com/**"], True),
        (["*", "!https://git.example.com/team/*"], False),
        (["!https://elsewhere/**"], True),
    ],
)
def test_which_repositories_a_project_permits(patterns, is_permitted):
    assert Rules(project(sourceRepos=patterns)).permits_source("https://git.example.com/team/shop.git") == is_permitted


@pytest.mark.parametrize(
    ("url", "password"),
    [
        ("https://git.example.com/team/own.git", "ours"),
        ("https://git.example.com/team/theirs", "team"),
        ("https://git.example.com/team/bare", "team"),
        ("https://git.example.com/other", "host"),
        ("https://git.example.com.evil.example/team/x", ""),
        ("git@git.example.com:team/x.git", "ssh"),
    ],
)
def test_which_credentials_a_repository_gets(url, password):
    base = "https://git.example.com"
    own = [
        {"url": f"{base}/team/own", "password": "anyone's"},
        {"url": f"{base}/team/own", "password": "ours", "project": "team"},
        {"url": f"{base}/team/theirs", "password": "theirs", "project": "another"},
        {"url": f"{base}/team/bare"},
    ]
    templates = [{"url": base, "password": "host"}, {"url": f"{base}/team", "password": "team\n"}]
    assert (
        repositories(own, [*templates, {"url": "git@git.example.com", "password": "ssh"}]).access_for(url).password
        == password
    )


def test_an_identity_that_is_not_offered_is_refused_by_name():
    with pytest.raises(UnsupportedSource, match="Secret s: githubAppPrivateKey"):
        repositories([{"url": "https://a/b", "githubAppPrivateKey": "k"}]).access_for("https://a/b")


def test_argocd_cm_excludes_kinds_and_ignores_fields():
    data = {
        "resource.exclusions": "[{apiGroups: ['*.io'], kinds: [Backup], clusters: ['https://a']}]",
        "resource.customizations.ignoreDifferences.apps_Deployment": "jsonPointers: [/spec/replicas]",
    }
    config, backup = _parsed(tuple(data.items()), ""), Key("velero.io", "Backup", "", "b")
    assert (config.excludes(backup, "https://a"), config.excludes(backup, "https://b")) == (True, False)
    assert config.ignore == (IgnoreRule("apps", "Deployment", json_pointers=("/spec/replicas",)),)


def test_a_jq_path_finds_a_list_item_by_its_name_in_any_order():
    def pod(*containers):
        return {"apiVersion": "v1", "kind": "Pod", "metadata": {}, "spec": {"containers": list(containers)}}

    rule = IgnoreRule(kind="Pod", jq_paths=('.spec.containers[] | select(.name == "b") | .image',))
    target, live = pod({"name": "a", "image": "1"}, {"name": "b", "image": "1"}), pod({"name": "b", "image": "2"})
    assert with_live_values(target, live, [rule]) == pod({"name": "a", "image": "1"}, {"name": "b", "image": "2"})


@pytest.mark.parametrize(
    "expression", ["repeat(.)", "def f: f; f", ".[$ENV.HOME]", '.["\\(env)"]', "..|..", ".a[", "[.,.][]"]
)
def test_a_jq_expression_that_could_run_away_or_read_the_environment_is_refused(expression):
    with pytest.raises(InputError, match="the jq expression"):
        IgnoreRule(kind="Pod", jq_paths=(expression,))


@pytest.mark.parametrize(("value", "pauses"), [("true", True), ("", True), ("False", False), (None, False)])
def test_the_commands_call_paused_what_the_runtime_does(value, pauses):
    assert is_paused({"metadata": {"annotations": {"kubebus.dev/paused": value}}}) is pauses
