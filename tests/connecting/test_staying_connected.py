"""What a process that runs for months needs: rotation, deadlines, and never moving to another cluster."""

import asyncio
import os
import threading

import psutil
import pytest
import uvloop

from kubebus_engine import ApiError, Client, ConnectionFailed, ConnectionOptions
from kubebus_engine.client import credentials, plugins
from kubebus_engine.client.proxies import proxy_for
from kubebus_engine.client.transport import Call, Transport
from tests.connecting.certificates import ALICE, BOB, ROOT
from tests.connecting.servers import ApiServer, Proxy
from tests.support.waiting import eventually

COUNTING = 'echo >> "$HOME/runs"; RUNS=$(wc -l < "$HOME/runs" | tr -d " ")'


@pytest.fixture(autouse=True)
def files_are_checked_on_each_request(monkeypatch):
    monkeypatch.setattr(credentials, "CHECK_FILES_SECONDS", 0)


async def next_request(machine, client):
    await client.version()
    return machine.api.seen[-1]


async def test_a_certificate_that_is_replaced_on_disk_is_used_once_its_key_is_there(machine, caplog):
    machine.use({"client-certificate": machine.write("crt", ALICE.pem), "client-key": machine.write("key", ALICE.key)})
    async with Client() as client:
        assert (await next_request(machine, client))["certificate"] == "alice"
        machine.write("crt", BOB.pem)
        assert (await next_request(machine, client))["certificate"] == "alice"
        assert "not a matching pair" in caplog.text
        machine.write("key", BOB.key)
        assert (await next_request(machine, client))["certificate"] == "bob"
        port = machine.api.port
        eventually(lambda: sum(port in each.raddr for each in psutil.Process().net_connections()) == 1)


async def test_a_new_token_is_followed_but_not_a_new_context_or_server(machine, caplog):
    prod = machine.serve("prod", ApiServer())
    machine.use()
    async with Client() as client:
        ours, other = machine.config({"token": "rotated"}), machine.config(cluster={"server": prod.url}, name="prod")
        machine.write(
            ".kube/config", other | {part: ours[part] + other[part] for part in ("contexts", "clusters", "users")}
        )
        machine.api.answers.append(401)
        assert (await next_request(machine, client))["authorization"] == "Bearer rotated"
        machine.use({"token": "for prod"}, {"server": prod.url})
        assert (await next_request(machine, client))["authorization"] == "Bearer rotated"
    assert "takes a restart" in caplog.text
    assert prod.seen == []


async def test_a_kubeconfig_can_be_a_pipe(machine):
    os.mkfifo(machine.home / "pipe")
    threading.Thread(target=machine.write, args=("pipe", machine.config({"tokenFile": "token"}))).start()
    machine.write("token", "first")
    async with Client(machine.home / "pipe") as client:
        machine.write("token", "the second")
        assert (await next_request(machine, client))["authorization"] == "Bearer the second"


async def test_a_pods_service_account_serves_only_where_no_kubeconfig_was_asked_for(machine, monkeypatch):
    for name, content in {"token": "pod", "ca.crt": ROOT.pem, "namespace": "ours\n"}.items():
        machine.write(f"account/{name}", content)
    monkeypatch.setattr(credentials, "_SERVICE_ACCOUNT", machine.home / "account")
    machine.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    machine.setenv("KUBERNETES_SERVICE_PORT", str(machine.api.port))
    empty = machine.write(".kube/config", "")
    async with Client(ConnectionOptions(as_user="jo")) as client:
        machine.write("account/token", "rotated")
        seen = await next_request(machine, client)
        assert (client.namespace, seen["authorization"], seen["impersonate-user"]) == ("ours", "Bearer rotated", "jo")
    for options in ({"kubeconfig": {}}, {"kubeconfig": empty}, {"kubeconfig": "typo"}, {"context": "typo"}):
        assert isinstance(await machine.kubebus(**options), str)


@pytest.mark.parametrize(("expiry", "runs"), [(None, 1), ("2999-01-01T00:00:00Z", 1), ("2001-01-01T00:00:00Z", 3)])
async def test_a_plugin_runs_again_when_its_token_expires_or_is_refused(machine, expiry, runs):
    machine.use(machine.plugin(COUNTING, {"token": "$RUNS", "expirationTimestamp": expiry}))
    async with Client() as client:
        await client.version()
        assert (await next_request(machine, client))["authorization"] == f"Bearer {runs}"
        machine.api.answers += [401, 401]
        with pytest.raises(ApiError, match=f"at {machine.api.url} refused the credentials"):
            await client.version()
    refused, retried = (int(seen["authorization"].split()[1]) for seen in machine.api.seen[-2:])
    assert retried == refused + 1


async def test_requests_that_wait_for_a_failing_plugin_share_its_failure(machine, caplog):
    machine.use(machine.plugin(f"{COUNTING}; echo denied >&2; exit 1"))
    client = Client()
    failures = await asyncio.gather(*(client.version() for _ in range(5)), return_exceptions=True)
    assert all(isinstance(failure, ConnectionFailed) for failure in failures)
    assert (machine.home / "runs").read_text() == "\n"
    assert "plugin: denied" in caplog.text


async def test_an_unattended_plugin_is_killed_with_its_children_at_the_limit(machine, monkeypatch):
    monkeypatch.setattr(plugins, "UNATTENDED_SECONDS", 0.2)
    os.mkfifo(held := machine.home / "held")
    reader = os.open(held, os.O_RDONLY | os.O_NONBLOCK)
    machine.use(machine.plugin('sleep 600 > "$HOME/held" & wait'))
    assert "did not finish within 0.2 s" in await machine.kubebus()
    os.set_blocking(reader, True)
    assert os.read(reader, 1) == b""  # returns only when no process has the pipe open
    os.close(reader)


async def test_an_attended_plugin_has_our_standard_error_and_no_limit(machine, monkeypatch, capfd):
    monkeypatch.setattr(plugins, "UNATTENDED_SECONDS", 0)
    machine.use(machine.plugin("printf 'Open this page: ' >&2"))
    assert (await machine.kubebus(interactive=True))["api"]["authorization"] == "Bearer issued"
    assert capfd.readouterr().err == "Open this page: "


async def test_a_plugin_may_leave_an_agent_running(machine):
    os.mkfifo(machine.home / "stop")
    machine.use(machine.plugin('cat "$HOME/stop" > /dev/null &'))
    seen = await machine.kubebus()
    machine.write("stop", "")
    assert seen["api"]["authorization"] == "Bearer issued"


@pytest.mark.parametrize(("method", "attempts"), [("GET", 2), ("PATCH", 1), ("POST", 1)])
async def test_a_read_that_times_out_is_tried_once_more_and_a_write_is_not(machine, method, attempts):
    machine.use()
    machine.api.answers += ["hang"] * 4
    transport, records = Transport(credentials.Credentials(ConnectionOptions()), timeout=0.1), []
    transport.observers.append(records.append)
    with pytest.raises(ConnectionFailed, match="did not answer in time"):
        await transport.send(Call(method, "/"))
    await transport.close()
    assert len(records) == attempts


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_proxies_and_plugins_on_the_services_event_loop(machine, scheme):
    proxy = machine.serve("proxy", Proxy(machine.api))
    machine.use(machine.plugin(), {"proxy-url": f"{scheme}://127.0.0.1:{proxy.port}"})
    seen = uvloop.run(machine.kubebus())
    assert (seen.keys(), seen["api"]["authorization"]) == ({"api", "proxy"}, "Bearer issued")


@pytest.mark.parametrize(
    ("host", "no_proxy", "direct"),
    [
        ("localhost:6443", "", True),
        ("127.9.9.9", "", True),
        ("[::1]", "", True),
        ("127.example.test", "", False),
        ("a.example.test", "*", True),
        ("a.example.test", "EXAMPLE.test", True),
        ("example.test", "example.test", True),
        ("anexample.test", "example.test", False),
        ("example.test", ".example.test", False),
        ("a.example.test", " x , *.example.test", True),
        ("example.test", "example.test:443", True),
        ("example.test:6443", "example.test:443", False),
        ("example.test", "10.0.0.0/8,,/", False),
        ("10.96.0.1", "10.96.3.4/12", True),
        ("10.112.0.1", "10.96.0.0/12", False),
        ("10.96.0.1", "0.1", False),
        ("[fd00::1]", "10.0.0.0/8,fd00::/8", True),
        ("[fd00::1]", "fd00:0::1", True),
        ("[fd00::1]:6443", "[fd00::1]:6443", True),
    ],
)
def test_no_proxy(host, no_proxy, direct):
    proxy = proxy_for(f"https://{host}", "", {"HTTPS_PROXY": "proxy.test:3128", "NO_PROXY": no_proxy})
    assert proxy == ("" if direct else "http://proxy.test:3128")
