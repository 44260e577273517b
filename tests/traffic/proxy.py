"""Traefik in front of a stack, TLS backends behind it, and a client that checks what it is served."""

import contextlib
import http.client
import socket
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from kubebus.crds import install_crds
from kubebus.stack.programs import conda_program
from kubebus.stack.supervisor import Process, listens
from kubebus_engine import read_manifests
from kubebus_routes.models import GATEWAY
from tests.routes.certificates import PUBLIC_CA, SERVICE_CA
from tests.routes.tenants import named
from tests.support.upstream_files import upstream_folder
from tests.traffic.network import BACKEND_ADDRESS

PORT, ADDRESS = 9443, "gateway.example.net"
_EVERY_SECONDS = 0.02


def traefik_program():
    return conda_program("traefik", "traefik", "3.7.1")


@contextlib.contextmanager
def traefik(stack, cluster):
    cluster.run(install_crds(cluster.client, [], read_manifests(upstream_folder("gateway-api"))))
    gateway_class = named(GATEWAY.api_version, "GatewayClass", "traefik")
    cluster.apply(
        named("v1", "Namespace", "infra"), gateway_class | {"spec": {"controllerName": "traefik.io/gateway-controller"}}
    )
    command = [
        traefik_program(),
        f"--entrypoints.tls.address=127.0.0.1:{PORT}",
        "--providers.kubernetesgateway=true",
        f"--providers.kubernetesgateway.statusaddress.hostname={ADDRESS}",
        "--global.checknewversion=false",
    ]
    env = {"KUBECONFIG": str(stack.kubeconfig)}
    process = Process("traefik", command, stack.folder / "logs" / "traefik.log", listens(PORT), env, stop_seconds=0.5)
    try:
        stack.supervisor.start(process)
        yield
    finally:
        stack.supervisor.stop(process)


@contextlib.contextmanager
def backend(site):
    """Answers with the tenant's name, behind its Service."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(site.name)))
            self.end_headers()
            self.wfile.write(site.name.encode())

        def log_message(self, *_):
            pass

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    SERVICE_CA.issue_cert(f"central.{site.namespace}.svc", "*.example.com").configure_cert(context)
    with ThreadingHTTPServer((BACKEND_ADDRESS, 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        server.handle_error = lambda *_: None  # a proxy that does not trust us hangs up
        port, labels = server.server_port, {"kubernetes.io/service-name": "central"}
        endpoints = named("discovery.k8s.io/v1", "EndpointSlice", "central", site.namespace, labels=labels) | {
            "addressType": "IPv4",
            "endpoints": [{"addresses": [BACKEND_ADDRESS], "conditions": {"ready": True}}],
            "ports": [{"name": "https", "port": port}],
        }
        site.cluster.apply(*site.surroundings(), site.service(port=port), endpoints)
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield site
        finally:
            server.shutdown()


class Answer(NamedTuple):
    """`body` is the tenant's name, or else what went wrong."""

    body: str
    certificate: bytes = b""


def ask(host, *cas, port=PORT):
    """One request on a new connection. The certificate must be for `host`, and from one of these CAs."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["http/1.1"])
    for ca in cas or (PUBLIC_CA,):
        ca.configure_trust(context)
    connection = http.client.HTTPConnection(host)
    try:
        with contextlib.closing(connection), socket.create_connection(("127.0.0.1", port), timeout=10) as plain:
            connection.sock = context.wrap_socket(plain, server_hostname=host)
            certificate = connection.sock.getpeercert(binary_form=True)
            connection.request("GET", "/")
            response = connection.getresponse()
            return Answer(
                response.read().decode() if response.status == 200 else f"HTTP {response.status}", certificate
            )
    except (OSError, http.client.HTTPException) as error:
        return Answer(repr(error))


def is_served(site, port=PORT):
    answers = ask(site.ui_host, port=port), ask(site.data_host, SERVICE_CA, port=port)
    assert [each.body for each in answers] == [site.name] * 2, site.status("conditions")
    return True


class Traffic:
    """Asks each of a tenant's hosts every 20 ms."""

    def __init__(self, site, ui_cas=(PUBLIC_CA,), port=PORT):
        self.answers, self.failures = [], []
        self._name, self._port, self._stop = site.name, port, threading.Event()
        hosts = {site.ui_host: ui_cas, site.data_host: (SERVICE_CA,)}
        self._threads = [threading.Thread(target=self._keep_asking, args=each) for each in hosts.items()]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _keep_asking(self, host, cas):
        while not self._stop.is_set():
            started = time.monotonic()
            self.answers.append(body := ask(host, *cas, port=self._port).body)
            if body != self._name:
                self.failures.append((time.strftime("%X"), host, body))
            self._stop.wait(started + _EVERY_SECONDS - time.monotonic())
