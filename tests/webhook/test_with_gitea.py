"""A real Gitea announces a push, and the commit is deployed a day before the next poll."""

import base64
import json
import os
import subprocess
import urllib.request

import pytest

from kubebus.stack.programs import conda_program
from kubebus.stack.state import free_port, write_private
from kubebus.stack.supervisor import Process, answers
from kubebus_engine import dump_yaml
from tests.application.conftest import home, settings, site  # noqa: F401
from tests.application.manifests import SELF_HEAL, application
from tests.engine.apps import config_map, thing
from tests.support.services import fetch, metric, running, wait_until_quiet
from tests.support.waiting import eventually

LOGIN, SECRET = "team:a-long-password", "known to both"
CONFIG = """
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
"""


@pytest.fixture(scope="module")
def argo_cds_crds(upstream_crds):
    """For `home`."""
    upstream_crds("argocd-*")


@pytest.fixture
def gitea(stack, tmp_path):
    """Gives its URL."""
    program, port, folder = conda_program("gitea", "gitea", "1.25.5"), free_port(), tmp_path / "gitea"
    config, url = write_private(folder / "app.ini", CONFIG.format(port=port)), f"http://127.0.0.1:{port}"
    command, env = [program, "--work-path", folder, "--config", config], os.environ | {"HOME": str(folder)}
    server = Process("gitea", [*command, "web"], folder / "log", answers(f"{url}/api/healthz"), env, stop_seconds=2)
    user, password = LOGIN.split(":")
    try:
        stack.supervisor.start(server)
        flags = [f"--username={user}", f"--password={password}", "--email=team@example.com"]
        flags.append("--must-change-password=false")
        subprocess.run([*command, "admin", "user", "create", *flags], env=env, check=True)
        yield url
    finally:
        stack.supervisor.stop(server)


def test_a_signed_push_is_deployed_at_once(stack, gitea, site, settings):  # noqa: F811
    def post(path, **body):
        headers = {"Content-Type": "application/json", "Authorization": f"Basic {encoded(LOGIN)}"}
        return json.loads(
            fetch(urllib.request.Request(f"{gitea}/api/v1/{path}", json.dumps(body).encode(), headers), 60)
        )

    def commit(name):
        made = post(f"repos/team/shop/contents/app/{name}.yaml", content=encoded(dump_yaml(config_map(name))))
        return made["commit"]["sha"]

    def add_hook(secret):
        config = {"url": f"http://127.0.0.1:{port}/api/webhook", "content_type": "json", "secret": secret}
        post("repos/team/shop/hooks", type="gitea", active=True, events=["push"], config=config)

    port = free_port()
    env = settings | {"KUBEBUS_APPLICATION_POLL_SECONDS": "86400", "KUBEBUS_WEBHOOK_PORT": str(port)}
    post("user/repos", name="shop", auto_init=True)
    first = commit("a")
    site.cluster.apply(
        thing("v1", "Secret", "argocd-secret", site.home, stringData={"webhook.gogs.secret": SECRET}),
        application(site.name, f"{gitea}/team/shop.git", site.name, site.home, syncPolicy=SELF_HEAL),
    )
    with running(stack, "application", env) as worker, running(stack, "webhook", env) as webhook:
        site.shows(revision=first)
        wait_until_quiet(worker)
        add_hook("")
        commit("b")
        eventually(lambda: metric(webhook, "kubebus_webhook_requests_total", code="401"))
        assert not metric(webhook, "kubebus_webhook_refreshes_total")
        add_hook(SECRET)
        site.shows(revision=commit("c"))
        assert list(site.config_maps()) == ["a", "b", "c"]
        assert SECRET not in webhook[0].log.read_text()


def encoded(text):
    return base64.b64encode(text.encode()).decode()
