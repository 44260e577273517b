"""All there is to know of an operation. With fresh live objects, it is enough for another process to go on."""

import time
import uuid
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Self

from kubebus_engine.core.hooks import SyncPhase
from kubebus_engine.core.objects import Key

_MOST_FAILURES = 100


class Phase(StrEnum):
    RUNNING = "Running"
    TERMINATING = "Terminating"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    ERROR = "Error"


class Code(StrEnum):
    SYNCED = "Synced"
    SYNC_FAILED = "SyncFailed"
    PRUNED = "Pruned"
    PRUNE_SKIPPED = "PruneSkipped"


@dataclass(slots=True)
class Result:
    """`code` is how the write went. `phase` is how the object has fared since."""

    key: Key
    version: str
    sync_phase: SyncPhase
    wave: int
    hook: bool
    code: Code
    phase: Phase
    message: str

    @property
    def failed(self) -> bool:
        return self.phase in (Phase.FAILED, Phase.ERROR)

    def as_json(self) -> dict[str, Any]:
        place = {"version": self.version, "syncPhase": self.sync_phase, "wave": self.wave, "hook": self.hook}
        return self.key.as_json() | place | {"code": self.code, "phase": self.phase, "message": self.message}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        place = data["version"], SyncPhase(data["syncPhase"]), data["wave"], data["hook"]
        key = Key(*(data[name] for name in Key._fields))
        return cls(key, *place, Code(data["code"]), Phase(data["phase"]), data["message"])


@dataclass
class SyncState:
    revision: str = ""
    phase: Phase = Phase.RUNNING
    message: str = ""
    started: int = field(default_factory=lambda: int(time.time()))
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:12])
    results: list[Result] = field(default_factory=list)  # in the order in which they came about
    warnings: list[str] = field(default_factory=list)

    @property
    def finished(self) -> bool:
        return self.phase not in (Phase.RUNNING, Phase.TERMINATING)

    @property
    def succeeded(self) -> bool:
        return self.phase == Phase.SUCCEEDED

    def condensed(self) -> Self:
        """Only hooks and failures need a record. For the other objects, comparing again shows what is left to do."""
        failures = [each for each in self.results if each.failed and not each.hook][:_MOST_FAILURES]
        hooks = [each for each in self.results if each.hook]
        return replace(self, results=hooks + failures, warnings=self.warnings[:_MOST_FAILURES])

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"results": [result.as_json() for result in self.results]}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        results = [Result.from_json(result) for result in data["results"]]
        return cls(data["revision"], Phase(data["phase"]), data["message"], data["started"], data["id"], results)
