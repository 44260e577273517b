"""What becomes of an object after the workers are done with it, for `render --expand` and `--workloads`."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kubebus_engine import Cluster, EngineError, Key, Manifest, dig, key_of
from kubebus_runtime.api.outcome import CLUSTER_ANNOTATION, Effect, Halt, Write
from kubebus_runtime.api.worker import Worker

# Gives what another controller would make of an object. It may read the cluster, and raise Halt.
Expander = Callable[[Manifest, Cluster], Awaitable[Sequence[Manifest]]]


class Place(NamedTuple):
    """One workload may go to many clusters. Ours has no name."""

    cluster: str
    key: Key

    @classmethod
    def of(cls, manifest: Manifest) -> "Place":
        key = key_of(manifest)
        key = key._replace(name=key.name or dig(manifest, "metadata", "generateName", default=""))
        return cls(dig(manifest, "metadata", "annotations", CLUSTER_ANNOTATION, default=""), key)


@dataclass
class Expansion:
    """An object that cannot be expanded gives None, and is named in `problems`."""

    workers: Sequence[Worker] = ()
    expander: Expander | None = None
    workloads: bool = False
    problems: list[str] = field(default_factory=list)

    async def of_object(self, manifest: Manifest, cluster: Cluster) -> list[Manifest] | None:
        try:
            found = [each for worker in self.workers if worker.expand for each in worker.expand(manifest)]
            return found + list(await self.expander(manifest, cluster) if self.expander else ())
        except (Halt, EngineError) as error:
            self._note(f"{key_of(manifest)}: {error}")
            return None

    async def of_effects(self, writes: Iterable[Write]) -> list[Manifest] | None:
        found: list[Manifest] = []
        for write in writes if self.workloads else ():
            if isinstance(write, Effect) and write.workloads:
                try:
                    found += await write.workloads()
                except (Halt, EngineError) as error:
                    self._note(f"{write.description}: {error}")
                    return None
        return found

    def _note(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.append(problem)
