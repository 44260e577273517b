"""Flux artifacts, URLs, OCI registries and kustomizations, served on loopback."""

import base64
import gzip
import hashlib
import io
import json
import tarfile
import urllib.request

import pytest

from kubebus.crds import install_crds
from kubebus.demo.chart_server import SIGNPOST
from kubebus.demo.tour import example
from kubebus.stack.programs import program
from kubebus_engine import Kind, annotation, dig, dump_yaml
from kubebus_engine.manifests.files import parse_manifests
from kubebus_runtime import CLUSTER_ANNOTATION
from kubebus_runtime.api.crds import stand_in_crd
from tests.helm_template.registry import PASSWORD, USER, running_registry
from tests.helm_template.sites import CONFIG_MAP, VALUES_SECRET, entries
from tests.support.services import kubebus
from tests.support.waiting import eventually

GIT_REPOSITORY = Kind("source.toolkit.fluxcd.io/v1", "GitRepository")
FLUX = {"kind": "GitRepository", "name": "fleet"}


@pytest.fixture(scope="module", autouse=True)
def flux_crd(cluster):
    cluster.run(
        install_crds(cluster.client, [], [stand_in_crd(GIT_REPOSITORY, plural="gitrepositories", status=False)])
    )


def archive_of(files):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for path, content in files.items():
            text = (content if isinstance(content, str) else dump_yaml(content)).encode()
            entry = tarfile.TarInfo(path)
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text))
    return archive.getvalue()


def digest_of(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def commit(site, files, digest=None):
    """Plays Flux's source-controller. Returns the artifact's file name."""
    content = archive_of(files)
    site.charts.files[name := f"{digest_of(content)[7:]}.tar.gz"] = content
    status = {"artifact": {"url": f"{site.charts.url}/{name}", "digest": digest or digest_of(content)}}
    metadata = {"name": "fleet", "namespace": site.namespace}
    site.cluster.apply(
        {"apiVersion": GIT_REPOSITORY.api_version, "kind": "GitRepository", "metadata": metadata, "status": status}
    )
    return name


def test_policies_follow_a_flux_source_and_a_bad_artifact_changes_nothing(site):
    site.add_cluster(), site.add_cluster("two")
    files = {f"clusters/{each}/deep/a.txt": site.note(each, v="1") for each in ("one", "two")} | {
        "README.md": "# Hello"
    }
    name = commit(site, files)
    patch = {"patch": "- {op: add, path: /data/patched, value: 'yes'}", "target": {"kind": "ConfigMap"}}
    site.profile(policyRefs=[FLUX | {"path": "./clusters/{{ .Cluster.metadata.name }}"}], patches=[patch])
    site.holds("one", patched="yes"), site.holds("two", v="1")
    assert sum(count for path, count in site.charts.requests.items() if name in path) == 1
    changed = files | {"clusters/one/deep/a.txt": site.note("renamed")}
    commit(site, changed, digest=digest_of(b"another"))
    site.shows("Failed", "the download has the digest")
    commit(site, changed | {"../outside.yaml": site.note("outside")})
    site.shows("Failed", "leaves its folder")
    commit(site, {"elsewhere/a.yaml": site.note("renamed")})
    site.shows("FailedNonRetriable", "there is no manifest file below ./clusters/one")
    assert site.made("one") and not site.made("renamed")
    commit(site, changed)
    site.holds("renamed"), site.gone("one")


def test_a_chart_in_a_flux_source_follows_its_folder(site):
    site.add_cluster()
    chart = {f"charts/web/{each.relative_to(SIGNPOST)}": each.read_text() for each in SIGNPOST.rglob("*.yaml")}
    chart["charts/web/Chart.yaml"] = {"apiVersion": "v2", "name": "web", "version": "0.3.0"}
    commit(site, chart)
    url = f"GitRepository://{site.namespace}/fleet/charts/web"
    site.profile(
        {"repositoryURL": url, "releaseName": "app", "releaseNamespace": site.namespace},
        policyRefs=[FLUX | {"path": "p"}],
    )
    site.runs("0.3.0")
    assert entries(site.shows(feature_id="Helm"))["app"]["chartVersion"] == "0.3.0"
    commit(site, chart | {"p/a.yaml": site.note("elsewhere")})
    site.holds("elsewhere"), site.shows(feature_id="Resources")
    commit(site, chart | {"p/a.yaml": site.note("elsewhere"), "charts/web/templates/new.yaml": site.note("new")})
    site.holds("new")
    eventually(lambda: site.revisions() == {1: "superseded", 2: "deployed"})


def test_a_kustomization_with_components_variables_and_drift(site):
    site.add_cluster(region="north")
    base = site.note("built", region="{{ .Region }}", size="{{ .Size }}", text="{{ .Text }}")
    component = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", "resources": ["extra.yaml"]}
    files = {
        "base/kustomization.yaml": {"resources": ["note.yaml"]},
        "base/note.yaml": base | {"metadata": {"name": "built", "namespace": "elsewhere"}},
        "north/kustomization.yaml": {"resources": ["../base"]},
        "extra/kustomization.yaml": component,
        "extra/extra.yaml": site.note("extra"),
        "remote/kustomization.yaml": {"resources": ["github.com/example/base?ref=v1"]},
    }
    packed = {"binaryData": {"kustomize.tar.gz": base64.b64encode(archive_of(files)).decode()}}
    site.store("ConfigMap", "archive", {}, **packed)
    site.store("ConfigMap", "plain", {"Size": "plain", "Text": "a: 'b'\n- c"})
    site.store("ConfigMap", "templated", {"Size": "templated"}, template=True)
    entry = {"kind": "ConfigMap", "name": "archive", "path": "{{ .Cluster.metadata.labels.region }}"}
    entry |= {"components": ["../extra"], "targetNamespace": site.namespace}
    entry |= {"values": {"Region": "{{ .Cluster.metadata.labels.region }}", "Size": "inline"}}
    entry |= {"valuesFrom": [{"kind": "ConfigMap", "name": name} for name in ("plain", "templated")]}
    site.profile(kustomizationRefs=[entry], syncMode="ContinuousWithDriftDetection")
    made = site.holds("built", region="north", size="plain", text="a: 'b'\n- c")
    assert made["metadata"]["labels"] == {"projectsveltos.io/reason": "Kustomize"}
    site.shows(feature_id="Kustomize")
    site.managed.delete(CONFIG_MAP, "extra", site.namespace)
    site.holds("extra")
    site.profile(kustomizationRefs=[entry | {"valuesFrom": []}])
    site.shows("FailedNonRetriable", "Text")
    site.profile(kustomizationRefs=[entry | {"path": "remote"}])
    site.shows("FailedNonRetriable", "remote bases are not supported")
    site.profile(policyRefs=[site.policy("p", site.note("extra", moved="yes"))])
    uid = site.made("extra")["metadata"]["uid"]
    site.gone("built")
    assert site.holds("extra", moved="yes")["metadata"]["uid"] == uid


def test_a_url_is_read_again_and_no_answer_of_its_server_prunes(site):
    site.add_cluster()
    files, name = site.charts.files, site.name("download")
    files[name] = gzip.compress(dump_yaml(site.note("fetched", by="{{ .Cluster.metadata.name }}")).encode())
    remote = {"url": f"{site.charts.url}/{name}", "interval": "300ms", "template": True}
    site.profile(policyRefs=[{"remoteURL": remote, "optional": True}])
    site.holds("fetched", by="one")
    files[name] = archive_of({"a/b.yml": site.note("fetched", by="tar"), "a/._b.yml": "junk", "a/notes.txt": "junk"})
    site.holds("fetched", by="tar")
    files[name] = b""
    site.shows("Failed", "the download is empty")
    assert site.made("fetched")
    del files[name]
    site.shows("FailedNonRetriable", "answers 404")
    site.profile(policyRefs=[{"remoteURL": remote | {"url": remote["url"] + "-typo"}, "optional": True}])
    site.shows("FailedNonRetriable", "-typo does not exist")
    assert site.made("fetched")
    site.profile()
    site.gone("fetched")


def push(registry, *layers):
    base = registry.replace("oci://", "http://").replace("/charts", "/v2/policies")
    login = {"Authorization": "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()}

    def send(method, url, content=b"", kind="application/octet-stream"):
        with urllib.request.urlopen(
            urllib.request.Request(url, content, login | {"Content-Type": kind}, method=method)
        ) as answer:
            return answer.headers["Location"]

    def upload(content):
        send("PUT", f"{send('POST', f'{base}/blobs/uploads/')}&digest={digest_of(content)}", content)
        return {"mediaType": "application/octet-stream", "digest": digest_of(content), "size": len(content)}

    kind = "application/vnd.oci.image.manifest.v1+json"
    manifest = {"schemaVersion": 2, "mediaType": kind, "config": upload(b"{}"), "layers": list(map(upload, layers))}
    send("PUT", f"{base}/manifests/v1", json.dumps(manifest).encode(), kind)
    return registry.replace("/charts", "/policies:v1")


def test_every_layer_of_an_oci_artifact_is_deployed(site, tmp_path):
    site.add_cluster()
    with running_registry(tmp_path) as registry:
        url = push(registry, archive_of({"a.yaml": site.note("first")}), dump_yaml(site.note("second")).encode())
        remote = {"url": url, "plainHTTP": True}
        site.profile(policyRefs=[{"remoteURL": remote}])
        site.shows("Failed", "answered 401")
        site.store("Secret", "login", {"username": USER, "password": PASSWORD}, type=VALUES_SECRET)
        site.profile(policyRefs=[{"remoteURL": remote | {"secretRef": {"name": "login"}}}])
        site.holds("first"), site.holds("second")


def test_render_downloads_only_for_workloads(charts, tmp_path):
    namespace, cluster, profile = example("profile.yaml")
    note = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "fetched"}}
    charts.files["policy.yaml"] = dump_yaml(note).encode()
    profile["spec"]["policyRefs"] = [{"remoteURL": {"url": f"{charts.url}/policy.yaml"}}]
    from_secret = [{"kind": "Secret", "name": "values"}]
    profile["spec"]["helmCharts"][0] |= {
        "repositoryURL": charts.url,
        "chartVersion": "2.0.0",
        "valuesFrom": from_secret,
    }
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "values", "namespace": "clusters"}}
    secret |= {"type": VALUES_SECRET, "stringData": {"values": "password: hunter2-of-the-chart"}}
    (tmp_path / "fleet.yaml").write_text("---\n".join(map(dump_yaml, (namespace, cluster, profile, secret))))
    assert "name: fetched" not in kubebus("render", tmp_path).stdout
    result = kubebus("render", tmp_path, "--workloads", env={"KUBEBUS_HELM_TEMPLATE_HELM": str(program("helm"))})
    assert result.returncode == 0, result.stderr
    output = result.stdout
    workloads = [each for each in parse_manifests(output) if annotation(each, CLUSTER_ANNOTATION) == "clusters/harbour"]
    assert {dig(each, "data", "version") for each in workloads if each["kind"] == "ConfigMap"} == {None, "2.0.0"}
    assert "hunter2" not in output
