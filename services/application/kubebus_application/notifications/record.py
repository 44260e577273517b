"""What has been sent about an object. It is kept in Argo CD's annotation and form, so either can take over."""

import base64
import contextlib
import hashlib
import json
import time
from collections.abc import Collection

from pydantic import TypeAdapter, ValidationError

from kubebus_application.notifications.config import Rule
from kubebus_application.notifications.subscriptions import Subscription
from kubebus_engine import Manifest, annotation, key_of
from kubebus_runtime import On, Patch

NOTIFIED = "notified.notifications.argoproj.io"
_SEEN = "kubebus"  # the entry which says that old news has been set aside
_MOST_ENTRIES = 100
_ENTRIES = TypeAdapter(dict[str, int])


def entry_for(subscription: Subscription, index: int, rule: Rule, once_per: str = "") -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha1(rule.when.encode(), usedforsecurity=False).digest()).decode()
    parts = [subscription.trigger, f"[{index}].{digest.rstrip('=')}", subscription.service, subscription.recipient]
    return ":".join([once_per] * bool(once_per) + parts)


class Record:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._stored: dict[str, int] = {}
        with contextlib.suppress(ValidationError):
            self._stored = _ENTRIES.validate_json(annotation(manifest, NOTIFIED))
        self.is_new = _SEEN not in self._stored
        self._entries = {_SEEN: int(time.time())} | self._stored

    def __contains__(self, entry: str) -> bool:
        return entry in self._entries

    @property
    def has_changed(self) -> bool:
        return self._entries != self._stored

    def add(self, entry: str) -> None:
        self._entries.setdefault(entry, int(time.time()))

    def discard(self, entry: str) -> None:
        self._entries.pop(entry, None)

    def save(self, holding: Collection[str]) -> On:
        """The oldest entries make room, except those whose condition is `holding`.

        The write names no version, because a conflict after a message has gone would send it again. Only the pass that
        has the root's lease writes this annotation.
        """
        spare = sorted(self._entries.keys() - {_SEEN, *holding}, key=self._entries.__getitem__)
        for entry in spare[: max(0, len(self._entries) - _MOST_ENTRIES)]:
            del self._entries[entry]
        self._stored, key = dict(self._entries), key_of(self._manifest)
        target = self._manifest | {"metadata": {"name": key.name, "namespace": key.namespace}}
        text = json.dumps(self._entries, separators=(",", ":"), sort_keys=True)
        return On(None, Patch(target, {"metadata": {"annotations": {NOTIFIED: text}}}, shown=False))
