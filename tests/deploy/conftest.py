import contextlib

import pytest

from kubebus.blocking import BlockingClient
from kubebus.stack.control_plane import ControlPlane
from kubebus.stack.state import State
from kubebus.stack.supervisor import Supervisor


@pytest.fixture
def supervisor():
    with contextlib.closing(Supervisor()) as supervisor:
        yield supervisor
        supervisor.stop(*supervisor.processes)


@pytest.fixture(scope="module")
def empty_plane(tmp_path_factory):
    """An API server that has never heard of kubebus."""
    folder = tmp_path_factory.mktemp("empty")
    plane = ControlPlane(folder, State(folder), throwaway=True)
    with contextlib.closing(Supervisor()) as supervisor:
        supervisor.start(plane.etcd())
        supervisor.start(plane.api_server())
        yield plane


@pytest.fixture(scope="module")
def empty_cluster(empty_plane):
    with BlockingClient(empty_plane.kubeconfig(), manager="test") as cluster:
        yield cluster
