"""Writes to one cluster whose refusals the pass deals with itself, object by object."""

from dataclasses import dataclass

from kubebus_engine import Cluster, Conflict, EngineError, Manifest
from kubebus_runtime import Attempt, Create, Delete, On, Patch, Put, Reader


class Refused(EngineError):
    """By the API server, or by the gate for deletions."""


@dataclass
class Writes:
    """Yield an `attempt`, and then ask for its `result`. `remote` is None for the management cluster."""

    reader: Reader
    remote: Cluster | None = None
    manager: str = ""
    _answer: Manifest | Exception | None = None

    @property
    def view(self) -> Cluster:
        """For reads and dry runs."""
        cluster = self.remote or self.reader.cluster
        return cluster.as_manager(self.manager) if self.manager else cluster

    def attempt(self, write: Put | Create | Patch | Delete) -> Attempt:
        self._answer = None
        return Attempt(
            On(self.remote, write, manager=self.manager, done=self._keep),
            lambda why: self._keep(Refused(why)),
            lambda: self._keep(Conflict(409, "Conflict", "it has changed since it was read")),
        )

    def result(self) -> Manifest | None:
        """The object now, or None if it is gone or the worker only logs its writes. Raises Refused or Conflict."""
        if isinstance(self._answer, Exception):
            raise self._answer
        return self._answer

    def _keep(self, answer: Manifest | Exception | None) -> None:
        self._answer = answer
