"""What differs between two renders of one input: generated passwords, certificates and the time.

Such a value is no drift, and never replaces a live one. It is found by rendering again and comparing, so nothing
has to be stored, and a value that the user sets later is no longer volatile and is applied.
"""

import base64
import contextlib
import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kubebus_engine.core.objects import Key, Manifest, dig, key_of, merge_patch
from kubebus_engine.core.secrets import is_secret
from kubebus_engine.manifests import derived
from kubebus_engine.manifests.generated import (
    FieldPath,
    Slot,
    VolatileFields,
    generated_values,
    hide_volatile,
    live_values,
    volatile_fields,
    with_values,
)

CONFIG_DIGEST = "kubebus.dev/config-digest"
_POD_ANNOTATIONS = ("template", "metadata", "annotations")


@dataclass(frozen=True)
class Volatile:
    """The volatile fields of each object of a render. `config` is a digest of the rest of its configuration."""

    fields: Mapping[Key, VolatileFields] = field(default_factory=dict, repr=False)
    config: str = ""
    passwords: Mapping[str, str] = field(default_factory=dict, repr=False)  # that the user has set, by their hash
    shared: Mapping[str, str] = field(default_factory=dict, repr=False)  # live values, by their generated twin

    def paths(self, manifest: Manifest) -> list[FieldPath]:
        return list(self._fields_of(manifest))

    def among(self, pairs: Iterable[tuple[Manifest, Manifest | None]]) -> "Volatile":
        """Ready to `keep` these wanted and live objects, whose generated values may belong together.

        A new object gets the password that the others have already. A certificate that is missing, or lacks a host,
        is made again, and so are its key and each copy of its issuer.
        """
        found = [(wanted, *self._values(wanted, live)) for wanted, live in pairs if self._fields_of(wanted)]
        due = [
            certificate
            for _, fresh, live in found
            for slot, value in fresh.items()
            if derived.hosts_in(value) - derived.hosts_in(live.get(slot))
            for certificate in derived.certificates_in(value)
        ]
        # A live certificate is kept while it can be, so whatever shares an issuer with a new one has to follow.
        everyone = [
            each for _, fresh, _ in found for value in fresh.values() for each in derived.certificates_in(value)
        ]
        issuers = [each for each in everyone if any(derived.is_issued_by(one, each) for one in due)] + due
        fields, shared = dict(self.fields), dict[str, str]()
        for wanted, fresh, live in found:
            held = (each for value in fresh.values() for each in derived.certificates_in(value))
            if any(each in issuers or any(derived.is_issued_by(each, one) for one in issuers) for each in held):
                renewed = {path for (path, _), value in fresh.items() if derived.pem_in(value)}
                fields[_identity(wanted)] = {k: v for k, v in self._fields_of(wanted).items() if k not in renewed}
            shared |= _twins(fresh, live)
        return replace(self, fields=fields, shared=shared)

    def keep(self, wanted: Manifest, live: Manifest | None) -> Manifest:
        """The object to compare and to apply.

        A chart restarts its Pods through an annotation with a checksum of its configuration. If a generated password
        is in there, the checksum is new each time. So the object records a digest of the rest of the configuration,
        and its Pods get a new checksum only when that digest changes.
        """
        if not (fields := self._fields_of(wanted)):
            return wanted
        if checksums := _checksums(fields):
            wanted = merge_patch(wanted, {"metadata": {"annotations": {CONFIG_DIGEST: self.config}}})
            if dig(live, "metadata", "annotations", CONFIG_DIGEST, default=self.config) != self.config:
                fields = {path: pattern for path, pattern in fields.items() if path not in checksums}
        fresh, kept = self._values(wanted, live)
        shared = {**self.shared, **_twins(fresh, kept)}
        kept = {slot: shared[each] for slot, each in fresh.items() if isinstance(each, str) and each in shared} | kept
        kept = {(path, at): each for (path, at), each in kept.items() if path in fields}
        return _encoded(with_values(_decoded(wanted), fields, kept), wanted)

    def hide(self, manifest: Manifest) -> Manifest:
        """The object without its generated values, for showing a change."""
        if not (fields := self._fields_of(manifest)):
            return manifest
        values = [str(each) for _, each in generated_values(_decoded(manifest), fields)]
        given = sorted(each for value in values for each in (*derived.hosts_in(value), *self._passwords_of(value)))
        hidden = hide_volatile(_decoded(manifest), fields, f"(generated{f' for {_digest(given)[:4]}' * bool(given)})")
        return _encoded(hide_volatile(hidden, _checksums(fields), f"(generated for {self.config})"), manifest)

    def then(self, manifests: Sequence[Manifest], later: "Volatile") -> "Volatile":
        """With a later source, whose objects replace those of the same name."""
        replaced = set(map(_identity, manifests)) if self.fields else set()
        fields = {key: each for key, each in self.fields.items() if key not in replaced}
        return Volatile({**fields, **later.fields}, self.config + later.config, {**self.passwords, **later.passwords})

    def _values(self, wanted: Manifest, live: Manifest | None) -> tuple[dict[Slot, Any], dict[Slot, Any]]:
        """The generated values, and the live ones that can stay."""
        fields, wanted, live = self._fields_of(wanted), _decoded(wanted), _decoded(live or {})
        if is_secret(live):
            live = live | {"stringData": _as_text(live.get("data")) | (live.get("stringData") or {})}
        fresh = dict(generated_values(wanted, fields))
        kept = {
            slot: value
            for slot, value in live_values(wanted, live, fields).items()
            if all(
                any(derived.is_hash_of(password, each) for each in derived.HASH.findall(str(value)))
                for password in self._passwords_of(str(fresh[slot]))
            )
        }
        return fresh, kept

    def _passwords_of(self, text: str) -> list[str]:
        return [self.passwords[each] for each in derived.HASH.findall(text) if each in self.passwords]

    def _fields_of(self, manifest: Manifest) -> VolatileFields:
        """The object may have been given a namespace since it was rendered, or have lost one."""
        if not self.fields:
            return {}
        key = _identity(manifest)
        found = self.fields.get(key, self.fields.get(key._replace(namespace="")))
        if found is None and not key.namespace:
            found = next((each for other, each in self.fields.items() if other._replace(namespace="") == key), None)
        return found or {}


def find_volatile(renders: Sequence[Sequence[Manifest]], values: Any = None) -> tuple[list[Manifest], Volatile]:
    """The first render, and how the others differ. A generated name is replaced with one that follows the content.

    `values` are what it was rendered from. A password that is hashed is looked for there, and in the Secrets.
    """
    same_objects = zip(*renders, strict=True) if len(set(map(len, renders))) == 1 else ()
    versions = ([key_of(each).name for each in same] for same in same_objects)
    if names := [each for each in versions if len(set(each)) > 1]:
        masked = _renamed(renders, names, "")
        renders = _renamed(renders, names, _digest(list(map(_compared(masked).hide, masked[0]))))
    first, volatile = list(renders[0]), _compared(renders)
    generated = [
        str(value) for each in first if volatile.paths(each) for value in volatile._values(each, None)[0].values()
    ]
    if hashes := derived.HASH.findall("\n".join(generated)):
        secrets = [[each.get("data"), each.get("stringData")] for each in map(_decoded, filter(is_secret, first))]
        guesses = [each for each in derived.passwords_in([values, secrets]) if each not in generated]
        found = {each: derived.password_of(each, guesses) for each in hashes}
        volatile = replace(volatile, passwords={hashed: each for hashed, each in found.items() if each})
    return first, volatile


def _compared(renders: Sequence[Sequence[Manifest]]) -> Volatile:
    first, *others = ({_identity(each): each for each in render} for render in renders)
    fields = {
        key: volatile_fields(*map(_decoded, [manifest, *differing]))
        for key, manifest in first.items()
        if (differing := [each[key] for each in others if each.get(key, manifest) != manifest])
    }
    if not fields:
        return Volatile()
    config = [key for key in first if key.kind in ("ConfigMap", "Secret")]
    stable = [Volatile(fields).hide(first[key]) for key in [key for key in config if key in fields] or config]
    # It is short, so that it cannot confirm a guess at a password.
    return Volatile(fields, _digest([[each.get(part) for part in ("data", "stringData")] for each in stable])[:4])


def _renamed(renders: Sequence[Sequence[Manifest]], names: list[list[str]], content: str) -> list[list[Manifest]]:
    """Wherever it is mentioned. A name keeps its length, and what comes before the generated part."""
    texts = list(map(json.dumps, renders))
    for number, versions in enumerate(names):
        parts = zip(*(name.split("-") for name in versions), strict=False)
        filler = _digest([content, number]) * 4
        stable = "-".join(part[0] if len(set(part)) == 1 else filler[: len(part[0])] for part in parts)
        texts = [text.replace(name, stable) for text, name in zip(texts, versions, strict=True)]
    return list(map(json.loads, texts))


def _twins(fresh: Mapping[Slot, Any], live: Mapping[Slot, Any]) -> dict[str, str]:
    """Short values may be equal by chance, and keys and certificates only work with their own."""
    pairs = ((fresh[slot], each) for slot, each in live.items() if isinstance(each, str))
    return {new: old for new, old in pairs if isinstance(new, str) and len(new) > 7 and not derived.pem_in(new)}


def _checksums(fields: VolatileFields) -> VolatileFields:
    return {path: pattern for path, pattern in fields.items() if path[-4:-1] == _POD_ANNOTATIONS}


def _decoded(manifest: Manifest) -> Manifest:
    """With one character for each byte of a Secret's data."""
    if is_secret(manifest) and isinstance(data := manifest.get("data"), dict):
        with contextlib.suppress(ValueError, TypeError):  # the API server names the fault
            return manifest | {"data": {k: base64.b64decode(v or "").decode("latin-1") for k, v in data.items()}}
    return manifest


def _encoded(decoded: Manifest, original: Manifest) -> Manifest:
    if _decoded(original) is original:
        return decoded
    data = {name: base64.b64encode(text.encode("latin-1")).decode() for name, text in decoded["data"].items()}
    return decoded | {"data": data}


def _as_text(data: Mapping[str, str] | None) -> dict[str, str]:
    return {name: text.encode("latin-1").decode(errors="surrogateescape") for name, text in (data or {}).items()}


def _identity(manifest: Manifest) -> Key:
    key = key_of(manifest)
    return key._replace(name=key.name or dig(manifest, "metadata", "generateName", default=""))


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
