"""Whether a set's generators gave the whole. A typo in a pattern or a selector gives nothing, and no error."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass, field

from kubebus_engine import Manifest


@dataclass
class Findings:
    """Each part of a generator is asked once for each set of a matrix's outer parameters. One match is enough.

    `polls` gathers how often each git or plugin generator wants another look.
    """

    polls: list[float] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _parts: dict[str, bool] = field(default_factory=dict)
    _selectors: dict[str, bool] = field(default_factory=dict)

    def part(self, complaint: str, *, matched: bool) -> None:
        self._parts[complaint] = matched or self._parts.get(complaint, False)

    def selector(self, spec: Manifest, *, matched: bool) -> None:
        text = json.dumps(spec, sort_keys=True)
        self._selectors[text] = matched or self._selectors.get(text, False)

    @property
    def complaints(self) -> list[str]:
        return [complaint for complaint, matched in self._parts.items() if not matched]

    def proven(self, earlier: Collection[str]) -> list[str]:
        """A digest of each selector that matches something, or did `earlier`, and so holds no typo."""
        found = ((_digest(text), matched) for text, matched in self._selectors.items())
        return sorted(digest for digest, matched in found if matched or digest in earlier)

    def gaps(self, earlier: Collection[str]) -> list[str]:
        """A selector that once matched may be left with nothing: taking a label off a cluster is how one opts out."""
        proven = self.proven(earlier)
        return [
            *self.complaints,
            *(f"the selector {text} has never matched" for text in self._selectors if _digest(text) not in proven),
        ]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]
