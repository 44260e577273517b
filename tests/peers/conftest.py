"""`make test-peers`: the same Applications and sets go to a real Argo CD and to kubebus."""

import uuid

import pytest

from tests.peers.sides import ArgoCD, Kubebus


def pytest_addoption(parser):
    parser.addoption("--checkout", action="append", default=[], metavar="URL=DIR", help="A repository to compare too.")


def pytest_ignore_collect(collection_path, config):
    return (collection_path.name == "test_checkouts.py" and not config.getoption("--checkout")) or None


def pytest_generate_tests(metafunc):
    if "checkout" in metafunc.fixturenames:
        given = metafunc.config.getoption("--checkout")
        metafunc.parametrize("checkout", given, ids=[each.rpartition("=")[0].rpartition("/")[2] for each in given])


@pytest.fixture(scope="module")
def new_sides(stack, cluster, upstream_crds):
    """Gives Argo CD and kubebus, each in a new namespace of the one cluster."""
    upstream_crds("argocd-*")
    return lambda: [side(stack, cluster, f"peer-{uuid.uuid4().hex[:6]}") for side in (ArgoCD, Kubebus)]
