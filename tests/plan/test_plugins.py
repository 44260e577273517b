"""Config management plugins under `kubebus plan`."""

import json

from tests.application.test_plugins import PLUGINS, plugin
from tests.plan.repositories import application, config
from tests.plan.scenes import SHOP, brief, planned
from tests.support.services import kubebus

ELSEWHERE = plugin("p", "cat ../../shared/all.yaml", discover={"fileName": "all.yaml"})


def test_a_pull_request_cannot_switch_a_plugin_on(gitops, monkeypatch):
    edit = {"plugin.yaml": json.dumps(ELSEWHERE), "roots/shop.yaml": [application("shop", {"plugin": {"name": "p"}})]}
    assert "plugins are off" in planned(gitops, SHOP, edit, code=1)["errors"][0]["message"]
    monkeypatch.setenv(PLUGINS, "plugin.yaml")
    result = kubebus("plan", cwd=gitops.folder)
    assert (result.returncode, "a pull request can change" in result.stderr) == (2, True)


def test_a_change_to_any_file_may_matter_to_a_plugin(gitops, monkeypatch, tmp_path):
    (tmp_path / "plugin.yaml").write_text(json.dumps(ELSEWHERE))
    monkeypatch.setenv(PLUGINS, str(tmp_path / "plugin.yaml"))
    plan = planned(gitops, SHOP | {"shared/all.yaml": [config("a", 1)]}, {"shared/all.yaml": [config("a", 2)]})
    assert brief(plan) == ["update ConfigMap a"]
