"""Decides which ignored fields a sync writes.

An ignored field never makes an object differ. By default a sync leaves it as it is live, so that it does not undo an
autoscaler, unless the files have changed that very field. An annotation holds a hash of what the files last said of
each. A Secret gets none, because the hash would let a reader test guesses. Without a hash, a field counts as changed
in the files if it differs and no other field manager has set it.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace

from kubebus_engine.core import fields
from kubebus_engine.core.annotations import annotation_items, with_metadata
from kubebus_engine.core.objects import Manifest, dig, key_of, same_json
from kubebus_engine.core.secrets import is_secret
from kubebus_engine.ssa.ignore import IgnoreRule, ignored_paths, with_live_values

_HASHES = "kubebus.dev/ignored-fields"
HASHES_RULE = IgnoreRule("*", "*", json_pointers=("/metadata/annotations/" + _HASHES.replace("/", "~1"),))


def with_hashes(target: Manifest, rules: Iterable[IgnoreRule]) -> Manifest:
    named = [each for each in _single_rules(rules, target) if _values(each, target)]
    if not named or is_secret(target):
        return target
    hashes = ",".join(sorted(f"{_hash_of_rule(each)}={_hash(_values(each, target))}" for each in named))
    return with_metadata(target, annotations=dig(target, "metadata", "annotations", default={}) | {_HASHES: hashes})


def changed_in_files(target: Manifest, live: Manifest, rules: Iterable[IgnoreRule], manager: str) -> set[IgnoreRule]:
    """A rule for each pointer or expression whose fields the sync is to write."""
    recorded = dict(item.partition("=")[::2] for item in annotation_items(live, _HASHES))

    def is_changed(rule: IgnoreRule) -> bool:
        if not (wanted := _values(rule, target)) or same_json(wanted, _values(rule, live)):
            return False
        if earlier := recorded.get(_hash_of_rule(rule)):
            return earlier != _hash(wanted)
        entries = dig(live, "metadata", "managedFields", default=())
        others = replace(
            rule, json_pointers=(), jq_paths=(), managers=tuple({each["manager"] for each in entries} - {manager})
        )
        return same_json(_values(rule, with_live_values(target, live, [others], add=True)), wanted)

    return set(filter(is_changed, _single_rules(rules, target)))


def without(rules: Iterable[IgnoreRule], changed: set[IgnoreRule], target: Manifest) -> tuple[IgnoreRule, ...]:
    """The rules for the fields that keep their live values."""
    rules = tuple(rules)
    by_manager = (replace(each, json_pointers=(), jq_paths=()) for each in rules if each.managers)
    return (*by_manager, *(each for each in _single_rules(rules, target) if each not in changed))


def _single_rules(rules: Iterable[IgnoreRule], target: Manifest) -> Iterator[IgnoreRule]:
    """One rule for each JSON pointer and jq expression that applies."""
    for rule in rules:
        if rule.covers(key_of(target)):
            yield from (IgnoreRule("*", "*", json_pointers=(each,)) for each in rule.json_pointers)
            yield from (IgnoreRule("*", "*", jq_paths=(each,)) for each in rule.jq_paths)


def _values(rule: IgnoreRule, manifest: Manifest) -> list[object]:
    found = (fields.lookup(manifest, path) for path in ignored_paths([rule], manifest))
    return [value for value in found if value is not fields.ABSENT]


def _hash_of_rule(rule: IgnoreRule) -> str:
    return _hash([*rule.json_pointers, *rule.jq_paths])


def _hash(value: object) -> str:
    return hashlib.blake2b(json.dumps(value, sort_keys=True, default=str).encode(), digest_size=6).hexdigest()
