"""Whole passes on files: what a tenant gets, and what is refused."""

import json
from importlib.resources import files

import pytest

from kubebus_engine import InputError, dig, key_of
from kubebus_engine.core.secrets import MASK
from kubebus_engine.manifests.files import Document
from kubebus_routes import build_worker
from kubebus_runtime.offline.render import render
from tests.routes.tenants import DATA, DELEGATED, DIRECT, OURS, UI, Site, config, named, public_secret, route
from tests.support.services import kubebus

SITE = Site(name="t1")
OWN = "kubebus-system"
ROUTER = "haproxy.router.openshift.io"


async def rendered(*extra, values=DIRECT, **changes):
    inputs = [config(values, namespace=OWN), public_secret(namespace=OWN), SITE.ca_secret(), SITE.tenant(**changes)]
    result = await render([build_worker()], [Document(each, "file", 1) for each in (*inputs, *extra)])
    return {(key_of(each).kind, key_of(each).name): each for each in result.objects}, result


async def test_direct_mode():
    objects, result = await rendered(expiredAt="2027-01-31T12:00:00Z", instanceName="Not a label!")
    assert not result.problems
    assert list(objects) == [("Namespace", "tenant-t1"), ("Application", "tenant-t1"), ("Route", UI), ("Route", DATA)]
    namespace, application, ui, data = objects.values()
    assert namespace["metadata"]["labels"] == OURS | {
        "rhacs.redhat.com/tenant": "t1",
        "rhacs.redhat.com/org-id": "17",
        "argocd.argoproj.io/managed-by": "openshift-gitops",
    }
    assert application["spec"]["syncPolicy"] == {"automated": {"prune": True, "selfHeal": True}}
    assert dig(application, "spec", "source", "helm", "valuesObject", "expiredAt") == "2027-01-31T12:00:00Z"
    target = {"to": {"kind": "Service", "name": "central"}, "port": {"targetPort": "https"}}
    pem = dict.fromkeys(("certificate", "key", "destinationCACertificate"), MASK)
    assert ui["spec"] == target | {"host": SITE.ui_host, "tls": {"termination": "reencrypt"} | pem}
    assert data["spec"] == target | {"host": SITE.data_host, "tls": {"termination": "passthrough"}}
    limits = {f"{ROUTER}/rate-limit-connections.{n}": "131072" for n in ("concurrent-tcp", "rate-http", "rate-tcp")}
    common = limits | {f"{ROUTER}/rate-limit-connections": "true", "kubebus.dev/root": "kubebus.dev/Tenant//t1"}
    assert data["metadata"]["annotations"] == common
    assert ui["metadata"]["annotations"] == common | {f"{ROUTER}/timeout": "10m"}


async def test_the_config_chooses_the_chart_but_cannot_change_forced_values():
    values = "instanceId: other\nargoCd: {sourceRepoUrl: 'file:///charts', sourcePath: '', sourceTargetRevision: 7}"
    source = (await rendered(values=values))[0]["Application", "tenant-t1"]["spec"]["source"]
    helm = source.pop("helm")["valuesObject"]
    assert source == {"repoURL": "file:///charts", "path": "tenant-resources", "targetRevision": "HEAD"}
    assert (helm["instanceId"], helm["argoCd"]["sourceTargetRevision"]) == ("t1", 7)
    assert helm["centralIngressEnabled"] is helm["centralIngressManageSecrets"] is False


async def test_another_product_sets_its_own_names(monkeypatch):
    settings = {
        "SERVICE": "web",
        "PORT": "8443",
        "UI_ROUTE": "front",
        "DATA_ROUTE": "back",
        "CA_SECRET": "web-ca",
        "CA_KEY": "ca.crt",
        "CHART_CA_SECRET": "chart-ca",
        "CHART_TLS_SECRET": "chart-tls",
        "ARGOCD_NAMESPACE": "argocd",
        "SOURCE_PATH": "web",
        "ENABLE_THROTTLING": "false",
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"KUBEBUS_ROUTES_{name}", value)
    ca = named("v1", "Secret", "web-ca", SITE.namespace) | {"stringData": {"ca.crt": "ca"}}
    objects, _ = await rendered(ca)
    application, front = objects["Application", "tenant-t1"], objects["Route", "front"]
    assert (application["metadata"]["namespace"], application["spec"]["source"]["path"]) == ("argocd", "web")
    assert (front["spec"]["to"]["name"], front["spec"]["port"]) == ("web", {"targetPort": 8443})
    annotations = objects["Route", "back"]["metadata"]["annotations"]
    assert [value for name, value in annotations.items() if "rate-limit" in name] == ["false", *["131072"] * 3]
    objects, _ = await rendered(ca, values=DELEGATED)
    assert list(objects)[2:] == [("Secret", "chart-ca"), ("Secret", "chart-tls")]


@pytest.mark.parametrize(("name", "value"), [("DATA_ROUTE", UI), ("CHART_CA_SECRET", "central-tls"), ("TIMEOUT", "x")])
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"KUBEBUS_ROUTES_{name}", value)
    with pytest.raises(InputError, match=f"KUBEBUS_ROUTES_{name}"):
        build_worker()


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"uiEndpoint": {"host": ""}}, "spec.uiEndpoint.host must not be empty"),
        ({"uiEndpoint": {"host": "UI.example.com"}}, "lower-case"),
        ({"uiEndpoint": {"host": "https://a.example.com"}}, "no scheme or port"),
        ({"uiEndpoint": {"host": "a..example.com"}}, "must be a DNS name"),
        ({"uiEndpoint": {"host": "a.example.com\n"}}, "must be a DNS name"),
        ({"uiEndpoint": {"host": "a." * 126 + "bc"}}, "has 254 characters"),
        ({"dataEndpoint": {"host": SITE.ui_host}}, "different hosts"),
        ({"dataEndpoint": None}, "spec.dataEndpoint is required"),
        ({"namespace": "a.b"}, "spec.namespace must be"),
        ({"organization": {"name": f"x\n{DELEGATED}"}}, "spec.organization.name must be one line"),
        ({"expiredAt": "2027-02-31T00:00:00Z"}, "spec.expiredAt must be a time"),
    ],
)
async def test_a_bad_spec_gets_nothing(changes, problem):
    objects, result = await rendered(**changes)
    assert not objects
    assert problem in result.problems[0]


async def test_the_longest_host_is_accepted():
    host = ".".join(["a" * 63] * 3 + ["b" * 61])
    assert (await rendered(uiEndpoint={"host": host}))[0]["Route", UI]["spec"]["host"] == host


@pytest.mark.parametrize("values", [DIRECT, DELEGATED])
@pytest.mark.parametrize(
    ("secret", "problem"),
    [
        (SITE.ca_secret(" \n"), "has an empty ca.pem"),
        (SITE.ca_secret() | {"stringData": {}, "data": {"ca.pem": "/w=="}}, "does not hold PEM text in ca.pem"),
        (public_secret(key="", namespace=OWN), "has an empty tls.key"),
    ],
)
async def test_a_useless_secret_leaves_only_the_application(secret, problem, values):
    objects, result = await rendered(secret, values=values)
    assert [kind for kind, _ in objects] == ["Namespace", "Application"]
    assert result.problems[0].endswith(problem)


async def test_a_chart_that_manages_its_secrets_needs_none_of_ours():
    objects, result = await rendered(SITE.ca_secret(""), values=f"{DELEGATED}\ncentralIngressManageSecrets: true")
    assert ([kind for kind, _ in objects], result.problems) == (["Namespace", "Application"], [])


async def test_what_others_made_is_not_overwritten():
    objects, result = await rendered(route(UI, SITE.namespace, "theirs.example.com"))
    assert (("Route", UI) in objects, ("Route", DATA) in objects) == (False, True)
    assert "belongs to someone else" in result.problems[0]

    owner = {"apiVersion": "external-secrets.io/v1", "kind": "ExternalSecret", "name": "tls", "controller": True}
    objects, result = await rendered(
        named("v1", "Secret", UI, SITE.namespace, ownerReferences=[owner]), values=DELEGATED
    )
    assert [kind for kind, _ in objects] == ["Namespace", "Application"]
    assert "belongs to ExternalSecret tls" in result.problems[0]

    objects, result = await rendered(named("argoproj.io/v1alpha1", "Application", SITE.namespace, "openshift-gitops"))
    assert not objects
    assert "is not ours" in result.problems[0]


async def test_without_status_the_application_shows_who_has_a_namespace():
    application = (await rendered())[0]["Application", "tenant-t1"]
    _, result = await rendered(application, Site(name="earlier-by-name").tenant(namespace=SITE.namespace))
    assert result.problems == ["file:1: Tenant earlier-by-name: the namespace tenant-t1 belongs to Tenant t1"]


def test_the_command_previews_a_flip_of_the_packaged_example():
    text = (files("kubebus") / "examples" / "tenant.yaml").read_text().replace("[canary]", "[globex]")
    done = kubebus("render", "-", "-o", "json", input=text + "status: {mode: direct}\n")
    assert done.returncode == 0, done.stderr
    assert "Tenant globex: flips from direct to delegated" in done.stderr
    application, *secrets = json.loads(done.stdout)["items"]
    assert dig(application, "spec", "source", "helm", "valuesObject", "centralIngressEnabled") is True
    assert [each["data"] for each in secrets] == [{"tls.crt": MASK, "tls.key": MASK}] * 2
