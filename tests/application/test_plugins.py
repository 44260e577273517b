"""Config management plugins and the plugin generator, on a cluster in memory with real commands and a real server."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from pydantic import ValidationError

from kubebus_application import build_worker
from kubebus_application.settings import Settings
from kubebus_engine import dig, key_of
from kubebus_runtime.testing import Harness
from tests.application.manifests import APPLICATION, APPLICATION_SET, HOME, application_set, project
from tests.application.test_no_surprises import Shop
from tests.engine.apps import CONFIG_MAP, config_map, thing

PLUGINS = "KUBEBUS_APPLICATION_PLUGINS"
FILL = 'sed "s/<fill>/filled/" all.yaml'


def plugin(name, script, **spec):
    spec = {"generate": {"command": ["sh", "-c"], "args": [script]}, "lockRepo": False} | spec
    return {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "ConfigManagementPlugin",
        "metadata": {"name": name},
        "spec": spec,
    }


@pytest.fixture
def shop_with(monkeypatch, tmp_path):
    def make(*plugins, **source):
        monkeypatch.setenv("KUBEBUS_APPLICATION_ALLOW_FILE_URLS", "true")
        if plugins:
            wrapped = config_map("plugins", data={f"{n}.yaml": json.dumps(each) for n, each in enumerate(plugins)})
            (tmp_path / "plugins.yaml").write_text(json.dumps(wrapped))
            monkeypatch.setenv(PLUGINS, str(tmp_path / "plugins.yaml"))
        shop = Shop(tmp_path)
        shop.create(config_map("a", data={"a": "<fill>"}), source=source)
        return shop

    return make


def data(shop):
    return dig(shop.last.get(CONFIG_MAP, "a", "shop"), "data")


def showing(command):
    """A script whose ConfigMap holds what the command prints."""
    return (
        f"echo '{{kind: ConfigMap, apiVersion: v1, metadata: {{name: a}}, data: {{a: '$({command} | base64 -w0)'}}}}'"
    )


def shown(shop):
    return base64.b64decode(data(shop)["a"]).decode()


def test_a_plugin_gets_argo_cds_variables_and_of_the_workers_only_those_that_are_named(shop_with, monkeypatch):
    monkeypatch.setenv("KUBEBUS_APPLICATION_PLUGIN_ENV", "AVP_*")
    monkeypatch.setenv("AVP_TYPE", "vault")
    parameters = [{"name": "a-b", "string": "s"}, {"name": "m", "map": {"k.1": "v"}}, {"name": "l", "array": ["x"]}]
    env = [{"name": "PATH", "value": "$ARGOCD_APP_NAME-$$"}]
    definition = plugin("env", showing("cat made"), version="v1", init={"command": ["sh", "-c", "env > made"]})
    shop = shop_with(definition, plugin={"name": "env-v1", "env": env, "parameters": parameters})
    given = dict(line.split("=", 1) for line in shown(shop).splitlines())
    assert shop.status["sourceType"] == "Plugin"
    assert json.loads(given["ARGOCD_APP_PARAMETERS"]) == parameters
    assert given["ARGOCD_APP_REVISION"] == shop.status["sync"]["revision"]
    names = ("ARGOCD_ENV_PATH", "PARAM_A_B", "PARAM_M_K_1", "PARAM_L_0", "ARGOCD_APP_SOURCE_PATH", "AVP_TYPE")
    assert [given[name] for name in names] == ["shop-$", "s", "v", "x", "app", "vault"]
    assert not [name for name in given if name.startswith(("KUBEBUS", "PYTEST"))]


def test_a_plugin_opens_only_its_copy_and_the_paths_that_are_named(shop_with, monkeypatch, tmp_path):
    for name in ("token", "key"):
        (tmp_path / name).write_text(name)
    monkeypatch.setenv("KUBEBUS_APPLICATION_PLUGIN_PATHS", str(tmp_path / "key"))
    relink = f'ln -sf {tmp_path}/token "$HOME/../stdout" 2> /dev/stderr; '
    shop = shop_with(plugin("p", relink + showing(f"cat {tmp_path}/token {tmp_path}/key")), plugin={"name": "p"})
    assert shown(shop) == "key"


@pytest.mark.parametrize(
    ("discover", "wanted"),
    [
        ({"fileName": "./al*.yaml"}, "filled"),
        ({"find": {"glob": "**/all.yaml"}}, "filled"),
        ({"find": {"command": ["grep", "-r", "<fill>", "."]}}, "filled"),
        ({"find": {"command": ["grep", "-r", "<other>", "."]}}, "<fill>"),
        ({"fileName": "Chart.yaml"}, "<fill>"),
        ({}, "<fill>"),
    ],
)
def test_discovery(shop_with, discover, wanted):
    assert data(shop_with(plugin("p", FILL, discover=discover))) == {"a": wanted}


@pytest.mark.parametrize(
    ("plugins", "use", "message"),
    [
        ([], {"name": "p"}, f"plugins are off; an administrator can add one to {PLUGINS}"),
        ([plugin("p", FILL, version="v1")], {"name": "p"}, "has no plugin p, only p-v1"),
        ([plugin("p", FILL)], {}, "no plugin's discover matches"),
        ([plugin("p", FILL, discover={"fileName": "x"})], {"name": "p"}, "discover of the plugin p does not match"),
        ([plugin("p", FILL, discover={"find": {"command": ["sh", "-c", "absent"]}})], None, "absent: not found"),
        ([plugin("p", "echo sealed >&2; exit 1")], {"name": "p"}, "the plugin p failed: sealed"),
        ([plugin("p", "", generate={"command": ["absent"]})], {"name": "p"}, "cannot run absent"),
        ([plugin("p", "echo Done")], {"name": "p"}, "the output of the plugin p"),
        ([plugin("p", FILL, provideGitCreds=True)], {"name": "p"}, "provideGitCreds"),
    ],
)
def test_a_fault_is_named_and_nothing_is_deployed(shop_with, plugins, use, message):
    shop = shop_with(*plugins, plugin=use)
    assert (message in str(shop.status["conditions"]), shop.names()) == (True, [])


def test_a_folder_that_has_lost_its_plugin_is_not_deployed_raw_but_can_be_deleted(shop_with):
    shop = shop_with(plugin("p", FILL, discover={"fileName": "marker"}))
    shop.repository.commit({"app/marker": ""})
    shop.refresh()
    shop.repository.git("rm", "-q", "app/marker")
    shop.update(config_map("a", data={"a": "<fill>", "b": ""}))
    assert (data(shop), PLUGINS in shop.condition("InvalidSpecError")) == ({"a": "filled"}, True)
    shop.delete()
    assert (shop.application, shop.names()) == (None, [])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (config_map("a"), "has no ConfigManagementPlugin"),
        (plugin("p", "", generate={}), "needs metadata.name and spec.generate.command"),
        (plugin("p", "", generate={"command": "ls"}), "spec.generate.command: must be a list"),
    ],
)
def test_a_mistake_in_a_definition_stops_the_start(tmp_path, content, message):
    if content:
        (tmp_path / "plugin.yaml").write_text(json.dumps(content))
    with pytest.raises(ValidationError, match=message):
        Settings(plugins=str(tmp_path / "plugin.yaml"))


@pytest.fixture
def service():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.asked.append((self.path, self.headers["Authorization"], body))
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(json.dumps(server.answer).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}"
        server.answer = {"output": {"parameters": [{"env": {"name": "eu"}}, {"env": {"name": "us"}}]}}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def generating(service, name="{{env.name}}-{{values.v}}", **spec):
    block = {"configMapRef": {"name": "envs"}, "input": {"parameters": {"tier": "prod"}}, "values": {"v": "x"}}
    return Harness(
        build_worker(),
        project(destinations=[]),
        thing("v1", "ConfigMap", "envs", HOME, data={"baseUrl": f"{service.url}/", "token": "$envs:token"}),
        thing("v1", "Secret", "envs", HOME, stringData={"token": "s3cr3t-t0ken\n"}),
        application_set("all", [{"plugin": block}], name, **spec),
        namespace=HOME,
    )


def generated(run):
    error = run.get(APPLICATION_SET, "all", HOME)["status"]["conditions"][0]
    return [key_of(each).name for each in run.list(APPLICATION)], error["message"] * (error["status"] == "True")


def test_the_generator_asks_its_service(service, monkeypatch):
    monkeypatch.setenv("KUBEBUS_APPLICATION_GENERATOR_URLS", service.url)
    assert generated(generating(service).run()) == (["eu-x", "us-x"], "")
    request = {"applicationSetName": "all", "input": {"parameters": {"tier": "prod"}}}
    assert service.asked[0] == ("/api/v1/getparams.execute", "Bearer s3cr3t-t0ken", request)
    nested = generating(service, "{{.env.name}}-{{.generator.input.parameters.tier}}", goTemplate=True)
    assert generated(nested.run()) == (["eu-prod", "us-prod"], "")


@pytest.mark.parametrize("allowed", ["", "http://127.0.0.1:1"])
def test_the_generator_asks_no_service_that_the_setting_lacks(service, monkeypatch, allowed):
    monkeypatch.setenv("KUBEBUS_APPLICATION_GENERATOR_URLS", allowed)
    names, error = generated(generating(service).run())
    assert (names, service.asked, "KUBEBUS_APPLICATION_GENERATOR_URLS" in error) == ([], [], True)


@pytest.mark.parametrize(
    ("status", "answer", "message"), [(403, "bad s3cr3t-t0ken", '403 "bad ++++++++"'), (200, {}, "output.parameters")]
)
def test_a_bad_answer_deletes_nothing(service, monkeypatch, status, answer, message):
    monkeypatch.setenv("KUBEBUS_APPLICATION_GENERATOR_URLS", service.url)
    (harness := generating(service)).run()
    service.status, service.answer = status, answer
    refresh = {"metadata": {"annotations": {"argocd.argoproj.io/application-set-refresh": "true"}}}
    harness.patch(APPLICATION_SET, "all", refresh)
    names, error = generated(harness.run())
    assert (names, message in error) == (["eu-x", "us-x"], True)
