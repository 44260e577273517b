"""Small manifests, and the parts that the stack has no controller for."""

import uuid

from kubebus_engine import Kind, dig, key_of, kind_of
from tests.support.waiting import until

A = "argocd.argoproj.io/"
CONFIG_MAP = Kind("v1", "ConfigMap")


def thing(api_version, kind, name, namespace=None, *, wave=None, hook=None, options=None, notes=None, **fields):
    given = {"sync-wave": wave, "hook": hook, "sync-options": options}
    annotations = {A + key: str(value) for key, value in given.items() if value is not None} | (notes or {})
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    metadata |= {"annotations": annotations} if annotations else {}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata} | fields


def config_map(name, namespace=None, **fields):
    return thing("v1", "ConfigMap", name, namespace, **{"data": {"a": "1"}} | fields)


def pods(name, **container):
    spec = {"containers": [{"name": "main", "image": "example.com/main"} | container]}
    return {
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": spec},
    }


def deployment(name, namespace=None, replicas=0, container=None, **fields):
    return thing(
        "apps/v1", "Deployment", name, namespace, spec=pods(name, **container or {}) | {"replicas": replicas}, **fields
    )


def job(name, hook, spec=None, **fields):
    """It has no Pod to run, so the Job controller completes it at once."""
    template = {"spec": pods(name)["template"]["spec"] | {"restartPolicy": "Never"}}
    return thing(
        "batch/v1", "Job", name, hook=hook, spec={"completions": 0, "template": template} | (spec or {}), **fields
    )


def claim(name, namespace=None, **fields):
    """Pending until a test says otherwise: no controller binds it."""
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return thing("v1", "PersistentVolumeClaim", name, namespace, spec=spec, **fields)


def pod(name, hook=None, **fields):
    """Pending until a test plays the kubelet."""
    return thing(
        "v1", "Pod", name, hook=hook, spec=pods(name)["template"]["spec"] | {"restartPolicy": "Never"}, **fields
    )


def service(name, *ports, namespace=None):
    return thing(
        "v1", "Service", name, namespace, spec={"ports": [{"name": f"p{port}", "port": port} for port in ports]}
    )


def crd(kind="Widget", group=None, scope="Namespaced", version="v1", **fields):
    group, plural = group or f"g{uuid.uuid4().hex[:8]}.example.com", kind.lower() + "s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}]
    spec = {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": versions}
    return thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", spec=spec, **fields)


def instance(definition, name, namespace=None, **fields):
    spec = definition["spec"]
    return thing(f"{spec['group']}/{spec['versions'][0]['name']}", spec["names"]["kind"], name, namespace, **fields)


def project(**spec):
    everywhere = {"destinations": [{"server": "*", "namespace": "*"}]}
    return thing("argoproj.io/v1alpha1", "AppProject", "team", spec=everywhere | spec)


def with_metadata(manifest, **fields):
    return manifest | {"metadata": manifest["metadata"] | fields}


def owned_by(manifest, *owners):
    references = [
        {"apiVersion": each["apiVersion"], "kind": each["kind"]} | {k: each["metadata"][k] for k in ("name", "uid")}
        for each in owners
    ]
    return with_metadata(manifest, ownerReferences=references)


async def read(client, manifest, namespace=""):
    key = key_of(manifest)
    return await client.get(kind_of(manifest), key.name, key.namespace or namespace)


async def names(client, namespace, kind=CONFIG_MAP):
    return sorted(each["metadata"]["name"] for each in await client.list(kind, namespace))


async def set_status(client, manifest, namespace, **status):
    live = await until(lambda: read(client, manifest, namespace))
    return await client.patch(live, {"status": status}, subresource="status")


async def install(client, definition):
    await client.apply(definition)

    async def is_served():
        conditions = dig(await read(client, definition), "status", "conditions", default=[])
        established = any((each["type"], each["status"]) == ("Established", "True") for each in conditions)
        kind = kind_of(instance(definition, "any"))
        return established and kind in [each.kind for each in (await client.discovery.all())[0]]

    await until(is_served)
    return definition


def writes_of(client):
    """A list that grows with each real write."""
    writes = []
    reads = ("get", "list", "watch")
    client.on_request(lambda each: each.verb in reads or each.dry_run or writes.append((each.verb, each.resource)))
    return writes
