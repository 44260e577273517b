"""Stand-ins for OpenShift's router, and for its controller that makes a Route of an Ingress."""

import base64
import contextlib
import functools
import json
import ssl
import subprocess
import tempfile
import threading
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from kubebus_engine import Conflict, Kind, NotFound, dig, key_of
from kubebus_routes.models import ROUTE, SECRET
from kubebus_runtime import owner_reference
from tests.support.waiting import eventually

CANONICAL = "router.apps.example.com"
INGRESS = Kind("networking.k8s.io/v1", "Ingress")


def judge(routes):
    """Each Route with its `Admitted` condition. The oldest has the host, even if it is then found to be invalid."""
    winners = {}
    for route in sorted(
        routes, key=lambda each: (each["metadata"].get("creationTimestamp", ""), each["metadata"]["uid"])
    ):
        winner, verdict = winners.setdefault(route["spec"]["host"], route), {"type": "Admitted", "status": "True"}
        if winner is not route:
            message = f"route {key_of(winner).name} is older"
            verdict |= {"status": "False", "reason": "HostAlreadyClaimed", "message": message}
        elif not _is_valid(**route["spec"].get("tls", {})):
            verdict |= {"status": "False", "reason": "ExtendedValidationFailed", "message": "spec.tls is invalid"}
        yield route, verdict


def status_of(route, verdict, router=CANONICAL):
    ingress = {"host": route["spec"]["host"], "routerName": "default", "routerCanonicalHostname": router}
    return {"ingress": [ingress | {"conditions": [verdict]}]}


@functools.cache
def _is_valid(termination="", certificate="", key="", destinationCACertificate="", **_):
    """Mostly OpenSSL's opinion, so that it shares no fault with the worker's checks."""
    if termination == "passthrough":
        return not (certificate or key or destinationCACertificate)
    if "CERTIFICATE" in key:
        return False
    # The router passes over a last certificate that is cut short, where OpenSSL refuses the whole chain.
    certificate = "".join(certificate.rpartition("-----END CERTIFICATE-----")[:2]) or certificate
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        if destinationCACertificate:
            context.load_verify_locations(cadata=destinationCACertificate)
        if certificate:
            with tempfile.NamedTemporaryFile("w") as file:
                print(certificate, key, sep="\n", file=file, flush=True)
                context.load_cert_chain(file.name, password="")
            return not isinstance(load_pem_private_key(key.encode(), None), Ed25519PrivateKey)
    except (ssl.SSLError, ValueError):
        return False
    return True


@contextlib.contextmanager
def repeating(work):
    stop = threading.Event()

    def loop():
        while not stop.wait(0.1):
            work()

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


class Router:
    def __init__(self, cluster):
        self.ignored_hosts = set()
        self._cluster = cluster

    @contextlib.contextmanager
    def running(self):
        with repeating(self._judge):
            yield self

    def _judge(self):
        for route, verdict in judge(self._cluster.list(ROUTE)):
            status = status_of(route, verdict)
            if route["spec"]["host"] not in self.ignored_hosts and dig(route, "status") != status:
                patch = {"metadata": {"resourceVersion": route["metadata"]["resourceVersion"]}, "status": status}
                with contextlib.suppress(Conflict, NotFound):
                    self._cluster.run(self._cluster.client.patch(route, patch, subresource="status"))


def convert_ingresses(cluster, namespace):
    """A Route has its Ingress's labels and annotations, and exists only while the Ingress and its Secrets do."""

    def texts(name):
        data = dig(cluster.get(SECRET, name, namespace), "data", default={})
        return {field: base64.b64decode(value or "").decode() for field, value in data.items()}

    wanted = {}
    for ingress in cluster.list(INGRESS, namespace):
        marks = {name: ingress["metadata"].get(name, {}) for name in ("labels", "annotations")}
        tls = {"termination": marks["annotations"]["route.openshift.io/termination"]}
        if tls["termination"] == "reencrypt":
            pair = texts(ingress["spec"]["tls"][0]["secretName"])
            ca = texts(marks["annotations"]["route.openshift.io/destination-ca-certificate-secret"])
            if not (pair and ca):
                continue
            tls |= {"certificate": pair["tls.crt"], "key": pair["tls.key"], "destinationCACertificate": ca["tls.crt"]}
        name = f"{key_of(ingress).name}-{ingress['metadata']['uid'][:5]}"
        owners = [owner_reference(ingress, controller=True)]
        target = {"to": {"kind": "Service", "name": "central"}, "port": {"targetPort": "https"}}
        wanted[name] = {
            "apiVersion": ROUTE.api_version,
            "kind": ROUTE.kind,
            "metadata": marks | {"name": name, "namespace": namespace, "ownerReferences": owners},
            "spec": target | {"host": ingress["spec"]["rules"][0]["host"], "tls": tls},
        }
    for route in cluster.list(ROUTE, namespace):
        name = key_of(route).name
        if name in wanted and wanted[name]["spec"]["tls"] == route["spec"]["tls"]:
            del wanted[name]
        elif name not in wanted and route["metadata"].get("ownerReferences"):
            cluster.delete(ROUTE, name, namespace)
    cluster.apply(*wanted.values())


@contextlib.contextmanager
def never_down(stack, site):
    """Replays every change to the Routes and to the Tenant afterwards, so that no gap is too short to be seen."""
    with _watched(stack, "routes", "-n", site.namespace) as routes, _watched(stack, "tenant", site.name) as tenants:
        eventually(lambda: len(routes()) >= 2 and tenants())
        yield
        history, statuses = routes(), [event["object"]["status"] for event in tenants()]
    live = {}
    for number, event in enumerate(history):
        live[key_of(event["object"])] = event["object"]
        if event["type"] == "DELETED":
            del live[key_of(event["object"])]
        served = {route["spec"]["host"] for route, verdict in judge(live.values()) if verdict["status"] == "True"}
        assert number == 0 or served >= {site.ui_host, site.data_host}, (event["type"], key_of(event["object"]))
    assert [status["conditions"] for status in statuses if len(status.get("routes", ())) != 2] == []


@contextlib.contextmanager
def _watched(stack, *what):
    kubectl = [stack.bin / "kubectl", "--kubeconfig", stack.kubeconfig, "--cache-dir", stack.folder]
    with tempfile.NamedTemporaryFile("r") as file:

        def events():
            file.seek(0)
            return [json.loads(line) for line in file.read().split("\n")[:-1]]

        with Path(file.name).open("w") as output:
            watch = subprocess.Popen([*kubectl, "get", *what, "-w", "--output-watch-events", "-ojson"], stdout=output)
        try:
            yield events
        finally:
            watch.kill()
            watch.wait()
