"""A stand-in for OpenShift's router: of the Routes for one host it admits the oldest."""

import contextlib
import threading

from kubebus_engine import Conflict, NotFound, dig, key_of
from kubebus_routes.models import ROUTE

CANONICAL = "router.apps.example.com"


class Router:
    def __init__(self, cluster):
        self.ignored_hosts = set()
        self._cluster = cluster

    @contextlib.contextmanager
    def running(self):
        stop = threading.Event()

        def loop():
            while not stop.wait(0.1):
                self._judge()

        thread = threading.Thread(target=loop)
        thread.start()
        try:
            yield self
        finally:
            stop.set()
            thread.join()

    def _judge(self):
        winners = {}
        routes = self._cluster.list(ROUTE)
        for route in sorted(routes, key=lambda each: (each["metadata"]["creationTimestamp"], each["metadata"]["uid"])):
            host = route["spec"]["host"]
            winner = winners.setdefault(host, route)
            verdict = {"type": "Admitted", "status": "True"}
            if winner is not route:
                message = f"route {key_of(winner).name} is older"
                verdict |= {"status": "False", "reason": "HostAlreadyClaimed", "message": message}
            ingress = {"host": host, "routerName": "default", "routerCanonicalHostname": CANONICAL}
            status = {"ingress": [ingress | {"conditions": [verdict]}]}
            if host not in self.ignored_hosts and dig(route, "status") != status:
                patch = {"metadata": {"resourceVersion": route["metadata"]["resourceVersion"]}, "status": status}
                with contextlib.suppress(Conflict, NotFound):
                    self._cluster.run(self._cluster.client.patch(route, patch, subresource="status"))
