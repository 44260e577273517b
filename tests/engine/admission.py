"""An admission webhook on loopback, for one namespace."""

import base64
import contextlib
import json
import ssl

from aiohttp import web

from kubebus_engine import Client, key_of
from tests.engine.apps import thing, with_metadata
from tests.support.waiting import until

_PROBE = "webhook-probe"


@contextlib.asynccontextmanager
async def admission(stack, namespace, sample, *, mutate=lambda _: [], refuse=None):
    """Sees the creation of each object of the sample's kind. `mutate` gives a JSON patch, and `refuse` a reason."""
    probed, files = [], stack.control_plane.certificates

    async def review(request):
        body = await request.json()
        manifest, response = body["request"]["object"], {"uid": body["request"]["uid"], "allowed": True}
        if key_of(manifest).name == _PROBE:
            probed.append(True)
        elif refuse and (reason := await refuse(manifest)):
            response |= {"allowed": False, "status": {"message": reason}}
        elif patch := mutate(manifest):
            response |= {"patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(patch).encode()).decode()}
        return web.json_response({"apiVersion": body["apiVersion"], "kind": body["kind"], "response": response})

    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(files.cert, files.key)
    runner = web.ServerRunner(web.Server(review, access_log=None), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    async with Client(stack.kubeconfig, manager="test") as client:
        resource = await client.discovery.resource(key_of(sample).group_kind)
        rule = {"apiGroups": [resource.kind.group], "apiVersions": ["*"], "resources": [resource.plural]}
        webhook = {
            "name": "test.example.com",
            "clientConfig": {
                "url": f"https://127.0.0.1:{runner.addresses[0][1]}",
                "caBundle": base64.b64encode(files.ca.read_bytes()).decode(),
            },
            "rules": [rule | {"operations": ["CREATE"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        kind = "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"
        configuration = await client.apply(thing(*kind, namespace, webhooks=[webhook]))

        async def is_called():
            await client.create(with_metadata(sample, name=_PROBE, namespace=namespace), dry_run=True)
            return probed

        try:
            await until(is_called)
            yield
        finally:
            await client.delete(configuration)
            await runner.cleanup()
