"""A pytest plugin with a real local stack. Put `pytest_plugins = ["kubebus.testing"]` in your conftest.py."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

import pytest

from kubebus.blocking import BlockingClient, wait_for
from kubebus.crds import crds_of, install_crds
from kubebus.stack.stack import Stack, StackOptions
from kubebus.workers import load_worker

__all__ = ["LocalStack", "kubebus_stack"]

T = TypeVar("T")


class LocalStack:
    """An API server, NATS and the watcher, on loopback. `cluster` has `apply`, `get`, `list`, `patch` and `delete`."""

    def __init__(self, stack: Stack, cluster: BlockingClient) -> None:
        self.cluster = cluster
        self.kubeconfig: Path = stack.kubeconfig
        self.env: Mapping[str, str] = stack.env
        self._stack = stack

    @contextlib.contextmanager
    def worker(self, name: str, env: Mapping[str, str] | None = None) -> Iterator[None]:
        """Installs the CRDs of the worker `module:attribute`, and runs it as a process until the block ends."""
        self.cluster.run(install_crds(self.cluster.client, crds_of([load_worker(name)], stand_ins=False)))
        # The process must find the module where the tests have found it.
        process = self._stack.service(name, {"PYTHONPATH": os.pathsep.join(sys.path), **(env or {})})
        try:
            self._stack.supervisor.start(process)
            yield
        except BaseException as error:
            error.add_note(f"The end of the worker's log:\n{process.log_tail()}")
            raise
        finally:
            self._stack.supervisor.stop(process)

    def eventually(self, check: Callable[[], T | None], seconds: float = 30) -> T:
        """The first true answer of `check`."""
        if (answer := wait_for(check, seconds)) is None:
            raise AssertionError(f"it did not become true within {seconds:g} s")
        return answer


@pytest.fixture(scope="session")
def kubebus_stack(tmp_path_factory: pytest.TempPathFactory) -> Iterator[LocalStack]:
    """One stack for the whole run. The first use on a machine downloads its programs."""
    folder, options = tmp_path_factory.mktemp("kubebus"), StackOptions(workers=(), throwaway=True)
    with Stack(folder, options) as stack, BlockingClient(stack.kubeconfig, manager="test") as cluster:
        yield LocalStack(stack, cluster)
