"""What differs between two renders of one input: generated passwords, certificates and the time.

Such a value is no drift, and never replaces a live one. It is found by rendering again and comparing, so nothing
has to be stored, and a value that the user sets later is no longer volatile and is applied.
"""

import base64
import contextlib
import copy
import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kubebus_engine.core.objects import Key, Manifest, dig, key_of, merge_patch

FieldPath = tuple[str | int, ...]
# The words and signs of a text, with None for each generated word. It is empty where the whole value is generated.
Pattern = tuple[str | None, ...]
VolatileFields = Mapping[FieldPath, Pattern]

CONFIG_DIGEST = "kubebus.dev/config-digest"
_HIDDEN = "(generated)"
_POD_ANNOTATIONS = ("template", "metadata", "annotations")
_FUNCTIONS = re.compile(
    r"(?<![\w.$])(?:rand(?:Alpha|AlphaNum|Ascii|Numeric|Bytes|Int)|uuidv4|shuffle|bcrypt|htpasswd|encryptAES|now|ago"
    r"|gen(?:PrivateKey|(?:CA|SelfSignedCert|SignedCert)(?:WithKey)?))\b"
)
_ACTION = re.compile(r"\{\{(?!-?\s*/\*)(?:[^{}]|\{(?!\{)|\}(?!\}))*")
# A PEM block, a time or a word, or else one sign.
_TOKEN = re.compile(
    r"-----BEGIN[ A-Z]+-----[^-]+-----END[ A-Z]+-----|\d{4}-\d\d-\d\d[T ][\d:.]+Z?|[\w+/$.-]+=*|.", re.DOTALL
)
_CONTEXT_TOKENS = 40


def can_be_volatile(template: str) -> bool:
    """Whether a Go template calls a random, key or clock function."""
    return bool(volatile_calls(template))


def volatile_calls(template: str) -> set[str]:
    actions = (re.sub(r'"[^"\n]*"', "", each) for each in _ACTION.findall(template))
    return {name for each in actions for name in _FUNCTIONS.findall(each)}


def volatile_fields(first: Any, *others: Any) -> dict[FieldPath, Pattern]:
    """Where renders of one JSON value differ."""
    return dict(_differences((), [first, *others]))


def keep_live(wanted: Any, live: Any, fields: VolatileFields) -> Any:
    """`wanted`, with each generated value that `live` has already."""
    result = copy.deepcopy(wanted)
    for path, pattern in fields.items():
        with contextlib.suppress(LookupError, TypeError):  # it is new
            result = _with(result, path, _kept(wanted, live, path, pattern))
    return result


def hide_volatile(value: Any, fields: VolatileFields, shown: str = _HIDDEN) -> Any:
    """The same for every render of one input."""
    result = copy.deepcopy(value)
    for path, pattern in fields.items():
        with contextlib.suppress(LookupError, TypeError):
            result = _with(result, path, "".join(each or shown for each in pattern or [None]))
    return result


@dataclass(frozen=True)
class Volatile:
    """The volatile fields of each object of a render. `config` is a digest of the rest of its configuration."""

    fields: Mapping[Key, VolatileFields] = field(default_factory=dict, repr=False)
    config: str = ""

    def paths(self, manifest: Manifest) -> list[FieldPath]:
        return list(self._fields_of(manifest))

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
        if live is None:
            return wanted
        if _is_secret(live):
            live = (live := _decoded(live)) | {"stringData": _as_text(live.get("data")) | live.get("stringData", {})}
        return _encoded(keep_live(_decoded(wanted), live, fields), wanted)

    def hide(self, manifest: Manifest) -> Manifest:
        """The object without its generated values, for showing a change."""
        if not (fields := self._fields_of(manifest)):
            return manifest
        hidden = hide_volatile(_decoded(manifest), fields)
        return _encoded(hide_volatile(hidden, _checksums(fields), f"(generated for {self.config})"), manifest)

    def then(self, manifests: Sequence[Manifest], later: "Volatile") -> "Volatile":
        """With a later source, whose objects replace those of the same name."""
        replaced = set(map(_identity, manifests)) if self.fields else set()
        fields = {key: each for key, each in self.fields.items() if key not in replaced}
        return Volatile({**fields, **later.fields}, self.config + later.config)

    def _fields_of(self, manifest: Manifest) -> VolatileFields:
        """The object may have been given a namespace since it was rendered, or have lost one."""
        if not self.fields:
            return {}
        key = _identity(manifest)
        if not (found := self.fields.get(key) or self.fields.get(key._replace(namespace=""))) and not key.namespace:
            found = next((each for other, each in self.fields.items() if other._replace(namespace="") == key), None)
        return found or {}


def find_volatile(renders: Sequence[Sequence[Manifest]]) -> tuple[list[Manifest], Volatile]:
    """The first render, and how the others differ. A generated name is replaced with one that follows the content."""
    first, volatile = list(renders[0]), _compared(renders)
    if any(len(each) != len(first) for each in renders):
        return first, volatile
    versions = ([key_of(each).name for each in same] for same in zip(*renders, strict=True))
    if not (names := [each for each in versions if len(set(each)) > 1]):
        return first, volatile
    masked = _renamed(renders, names, "")
    renders = _renamed(renders, names, _digest(list(map(_compared(masked).hide, masked[0]))))
    return renders[0], _compared(renders)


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


def _differences(path: FieldPath, values: list[Any]) -> Iterator[tuple[FieldPath, Pattern]]:
    first = values[0]
    if all(each == first for each in values):
        return
    if all(isinstance(each, dict) and each.keys() == first.keys() for each in values):
        for name in first:
            yield from _differences((*path, name), [each[name] for each in values])
    elif all(isinstance(each, list) and len(each) == len(first) for each in values):
        for index in range(len(first)):
            yield from _differences((*path, index), [each[index] for each in values])
    else:
        yield path, _pattern(values) if all(isinstance(each, str) for each in values) else ()


def _pattern(texts: list[str]) -> Pattern:
    """A text such as a configuration file has a pattern, so that an edit beside its password is still applied."""
    tokens = list(map(_TOKEN.findall, texts))
    if len(set(map(len, tokens))) > 1:
        return ()
    columns = list(map(set, zip(*tokens, strict=True)))
    pattern = tuple(min(each) if len(each) == 1 else None for each in columns)
    only_words_differ = all(_is_word(token) for each in columns if len(each) > 1 for token in each)
    return pattern if only_words_differ and any(len(each or "") > 2 and _is_word(each) for each in pattern) else ()


def _kept(wanted: Any, live: Any, path: FieldPath, pattern: Pattern) -> Any:
    for depth, step in enumerate(path, 1):
        wanted = wanted[step]
        if isinstance(step, int) and pattern and depth == len(path):
            live = "\n".join(live)  # an argument may have moved
        elif isinstance(step, int) and (named := [each for each in live if _is_namesake(each, wanted)]):
            live = named[0]
        elif isinstance(step, int) and dig(wanted, "name") and path[depth:] != ("name",):
            raise LookupError(step)
        else:
            live = live[step]
    if not pattern:
        return live
    fresh, present = _TOKEN.findall(wanted), _TOKEN.findall(live)
    return "".join(token or _live_word(pattern, at, present, fresh[at]) for at, token in enumerate(pattern))


def _live_word(pattern: Pattern, at: int, live: list[str], fresh: str) -> str:
    """What the live text has where its surroundings agree best with those of a generated word."""

    def agreeing(place: int, step: int) -> list[str | None]:
        found = []
        for distance in range(step, step * _CONTEXT_TOKENS, step):
            ours, theirs = at + distance, place + distance
            if not (0 <= ours < len(pattern) and 0 <= theirs < len(live) and pattern[ours] in (None, live[theirs])):
                break
            found.append(pattern[ours])
        return found

    best, kept = 0, fresh
    for place, token in enumerate(live):
        before, after = agreeing(place, -1), agreeing(place, 1)
        fits = any(map(_is_word, before)) or (len(token) == len(fresh) and any(map(_is_word, after)))
        if fits and len(before) + len(after) > best:
            # A password that was once set by hand may hold signs, so it runs to whatever follows it in the pattern.
            stops = {"\n", *pattern[at + 1 : at + 2]}
            end = next((each for each in range(place, len(live)) if live[each] in stops), len(live))
            best, kept = len(before) + len(after), "".join(live[place:end]) or fresh
    return kept


def _with(value: Any, path: FieldPath, new: Any) -> Any:
    if path:
        value[path[0]] = _with(value[path[0]], path[1:], new)
    return value if path else new


def _checksums(fields: VolatileFields) -> VolatileFields:
    return {path: pattern for path, pattern in fields.items() if path[-4:-1] == _POD_ANNOTATIONS}


def _decoded(manifest: Manifest) -> Manifest:
    """With one character for each byte of a Secret's data."""
    if _is_secret(manifest) and isinstance(data := manifest.get("data"), dict):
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


def _is_secret(manifest: Manifest) -> bool:
    return (manifest.get("apiVersion"), manifest.get("kind")) == ("v1", "Secret")


def _is_namesake(item: Any, other: Any) -> bool:
    return bool(dig(item, "name")) and dig(item, "name") == dig(other, "name")


def _is_word(token: str | None) -> bool:
    return any(map(str.isalnum, token or ""))


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
