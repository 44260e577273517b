"""`kubebus install`, `crds`, `example` and `release`, on a cluster that starts empty."""

import json

import pytest

from kubebus.blocking import BlockingClient
from kubebus.crds import crds_of
from kubebus.workers import built_in_workers
from kubebus_applicationset.models import CDPipeline, Codebase, GitServer, Stage
from kubebus_engine import Kind, UnknownKind
from kubebus_engine.core.argo_cd import APPLICATION_SET
from kubebus_runtime.api.crds import CRD, stand_in_crd
from tests.deploy.shipped import OWN_NAMESPACE, REPOSITORY, kubectl
from tests.support.services import kubebus
from tests.support.waiting import live

SECRET = Kind("v1", "Secret")
OURS, THEIRS = "kubebus.dev/applicationset", "example.com/backup"


@pytest.fixture(scope="module")
def command(empty_plane):
    def run(*arguments):
        done = kubebus(*arguments, "--kubeconfig", empty_plane.kubeconfig())
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    return run


def test_install_upgrades_our_crds_and_replaces_nothing_else(command, empty_cluster, empty_plane):
    def their_crd(model):
        crd = stand_in_crd(model.KIND)
        return crd | {"metadata": {"name": crd["metadata"]["name"]}}

    (before_us,) = empty_cluster.apply(their_crd(GitServer))
    assert "gitservers.v2.edp.epam.com left alone" in (output := command("install"))
    credentials = empty_cluster.get(SECRET, "kubebus-nats", OWN_NAMESPACE)
    assert len(set(credentials["data"].values())) == 2
    assert not any(value in output for value in credentials["data"].values())
    with pytest.raises(UnknownKind):
        empty_cluster.list(APPLICATION_SET)

    kubectl(empty_plane.kubeconfig(), "apply", "-f", "-", input=json.dumps(their_crd(Codebase)))
    over_ours = empty_cluster.get(CRD, "codebases.v2.edp.epam.com")
    older = stand_in_crd(Stage.KIND)
    apply_as("kubebus", empty_plane, older)
    command("install")

    for theirs in (before_us, over_ours):
        assert empty_cluster.get(CRD, theirs["metadata"]["name"])["spec"] == theirs["spec"]
    assert empty_cluster.get(CRD, older["metadata"]["name"])["spec"]["versions"][0]["additionalPrinterColumns"]
    assert empty_cluster.get(SECRET, "kubebus-nats", OWN_NAMESPACE) == credentials


def test_release_takes_only_our_finalizers(command, empty_cluster):
    def pipeline(name, namespace, *finalizers):
        metadata = {"name": name, "namespace": namespace, "finalizers": finalizers}
        return {"apiVersion": CDPipeline.KIND.api_version, "kind": "CDPipeline", "metadata": metadata}

    def finalizers():
        return {
            each["metadata"]["name"]: each["metadata"].get("finalizers") for each in empty_cluster.list(CDPipeline.KIND)
        }

    command("install", "--only", "applicationset")
    empty_cluster.apply(
        pipeline("shared", "default", THEIRS, OURS),
        pipeline("stuck", "default", OURS),
        pipeline("elsewhere", OWN_NAMESPACE, OURS),
    )
    empty_cluster.delete(CDPipeline.KIND, "stuck", "default")
    before = finalizers()

    assert command("release", "--dry-run").count("would be released") == 3
    assert finalizers() == before
    assert "nothing holds" in command("release", "-l", "team=none")
    assert command("release", "-n", "default").count("released") == 2
    assert finalizers() == {"shared": [THEIRS], "elsewhere": [OURS]}
    assert command("release").count("released") == 1
    assert finalizers() == {"shared": [THEIRS], "elsewhere": None}


def test_release_leaves_a_shared_finalizer_where_only_the_upstream_operator_works(command, empty_cluster, empty_plane):
    def profile(name):
        metadata = {"name": name, "finalizers": ["clusterprofilefinalizer.projectsveltos.io"]}
        return {"apiVersion": "config.projectsveltos.io/v1beta1", "kind": "ClusterProfile", "metadata": metadata}

    command("install", "--only", "helm-template")
    empty_cluster.apply(profile("theirs"))
    apply_as("kubebus-helm-template", empty_plane, profile("ours"))
    command("release", "--only", "helm-template")
    held = [name for name in ("theirs", "ours") if "finalizers" in live(empty_cluster, profile(name))["metadata"]]
    assert held == ["theirs"]


def test_crds_and_examples_are_printed():
    assert json.loads(kubebus("crds", "-o", "json").stdout)["items"] == crds_of(built_in_workers(), stand_ins=False)
    assert kubebus("example", "pipeline").stdout == (REPOSITORY / "examples" / "pipeline.yaml").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["example", "nope"], "choose from"),
        (["install", "--only", "nope"], "there is no worker 'nope'"),
        (["release", "--only", ","], "names no worker"),
        (["release"], "no kubeconfig"),
    ],
)
def test_bad_usage_names_its_cause(arguments, cause):
    done = kubebus(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def apply_as(manager, plane, manifest):
    with BlockingClient(plane.kubeconfig(), manager) as cluster:
        cluster.apply(manifest)
