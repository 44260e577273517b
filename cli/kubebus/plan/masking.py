"""Keeps Secret values out of diffs and messages, in Secrets and wherever else they have been copied."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from kubebus_engine import Manifest, dig, key_of
from kubebus_engine.core.pods import containers_of, pod_template
from kubebus_engine.core.redaction import MASK, redact
from kubebus_engine.core.secrets import is_secret, mask_secret, secret_values

CHANGED = f"{MASK} (changed)"
_SHORTEST_COPY = 6  # a shorter value is in most objects by chance, where a mask would give it away
_LONG_WORD = re.compile(r"^\s*(\S{16,})\s*$", re.MULTILINE)  # a line of a key or a certificate


def masked(manifest: Manifest, earlier: Manifest | None, sensitive: Collection[Sequence[str]] = ()) -> Manifest:
    """A value that differs from the one in `earlier` gets another mask, so that a diff shows the change."""
    paths = set(map(tuple, sensitive))

    def mask(value: Any, shown: Any, old: Any, path: tuple[str, ...]) -> Any:
        is_key = isinstance(value, str) and "PRIVATE KEY-----" in value
        if shown == MASK or is_key or path in paths:
            return MASK if old is None or old == value else CHANGED
        if isinstance(value, dict):
            return {name: mask(each, shown[name], dig(old, name), (*path, name)) for name, each in value.items()}
        if isinstance(value, list):
            olds = dict(enumerate(old)) if isinstance(old, list) else {}
            return [mask(each, each, olds.get(index), path) for index, each in enumerate(value)]
        return value

    result: Manifest = mask(manifest, mask_secret(manifest), earlier, ())
    return result


class Secrets:
    """The values of the Secrets among some objects. An Application's inline values, say, may hold them too."""

    def __init__(self, manifests: Iterable[Manifest] = ()) -> None:
        self._values: set[str] = set()
        public: set[str] = set()
        for manifest in manifests:
            public.update(key_of(manifest), (str(each.get("image")) for each in containers_of(pod_template(manifest))))
            if is_secret(manifest):
                self._values |= secret_values(manifest)
        # A database's name is often in a Secret, and also in the names and images that a report has to show.
        names = "\n".join(public)
        self._values -= {each for each in self._values if len(each) >= _SHORTEST_COPY and each.strip() in names}
        self._values -= public
        copies = {each for value in self._values for each in _spellings(value.strip()) if len(each) >= _SHORTEST_COPY}
        self._copies = sorted(copies, key=lambda each: (-len(each), each))

    def hide_copies(self, text: str) -> str:
        for copy in (each for each in self._copies if each in text):
            if copy.isalpha() or copy.isdigit():  # it may also be a field's name, or part of a longer word
                text = re.sub(rf"(?<![^\W_]){copy}(?![^\W_]|:\s)", MASK, text)
            else:
                text = text.replace(copy, MASK)
        return text

    def redact(self, message: str) -> str:
        return redact(message, self._values)


def _spellings(value: str) -> set[str]:
    """As YAML writes it, with either kind of quotes or none."""
    lines = set(_LONG_WORD.findall(value)) if "\n" in value else {value, value.replace("'", "''")}
    return lines | {json.dumps(value, ensure_ascii=False)[1:-1]}
