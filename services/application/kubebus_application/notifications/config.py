"""argocd-notifications-cm. A key is read only when it is used, so that a wrong one stops only those who use it."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field, TypeAdapter

from kubebus_application.models import GoModel, InvalidSpec, naming, require_none
from kubebus_application.notifications.coverage import NOTIFICATIONS
from kubebus_engine import Manifest, load_yaml
from kubebus_engine.core.objects import with_texts

NAME, SECRET_NAME = "argocd-notifications-cm", "argocd-notifications-secret"
_REFERENCE = re.compile(r"(^|\s)?\$([\w-]+)")
T = TypeVar("T")


class Rule(GoModel):
    """One of a trigger's conditions."""

    when: str = "false"
    once_per: str = ""
    send: tuple[str, ...] = ()


class DefaultSubscription(GoModel):
    recipients: tuple[str, ...] = ()
    triggers: tuple[str, ...] = ()
    selector: str = ""


class SlackParts(GoModel):
    username: str = ""
    icon: str = ""
    attachments: str = ""
    blocks: str = ""
    grouping_key: str = ""
    delivery_policy: str = ""


class MailParts(GoModel):
    subject: str = ""
    body: str = ""


class WebhookParts(GoModel):
    method: str = ""
    path: str = ""
    body: str = ""


class Template(GoModel):
    message: str = ""
    slack: SlackParts = Field(default_factory=SlackParts)
    email: MailParts = Field(default_factory=MailParts)
    webhook: dict[str, WebhookParts] = {}


class Config:
    """Each method raises InvalidSpec for a key that is missing, malformed or refused."""

    def __init__(self, data: Mapping[str, str]) -> None:
        self._data = _defaults() | dict(data)

    def refusals(self) -> list[str]:
        """Those of services are left to `service`."""
        others = {key: value for key, value in self._data.items() if not key.startswith("service.")}
        return [f"{NAME}: {each}" for each in NOTIFICATIONS.refusals(others)]

    def context(self) -> Manifest:
        return self._value(dict[str, Any], "context", {})

    def subscriptions(self) -> list[DefaultSubscription]:
        return self._value(list[DefaultSubscription], "subscriptions", [])

    def default_triggers(self, service: str = "") -> list[str]:
        key = f"defaultTriggers.{service}"
        return self._value(list[str], key if key in self._data else "defaultTriggers", [])

    def trigger(self, name: str) -> list[Rule]:
        return self._value(list[Rule], f"trigger.{name}")

    def template(self, name: str) -> Template:
        return self._value(Template, f"template.{name}")

    def service_key(self, name: str) -> str:
        """`service.TYPE.NAME`, or `service.TYPE` for one that is named as its type."""
        keys = (key for key in self._data if key.startswith("service.") and key.rpartition(".")[2] == name)
        if (key := next(keys, None)) is None:
            raise InvalidSpec(f"{NAME} has no service {name!r}; add service.TYPE.{name}")
        require_none(NOTIFICATIONS.refusals({key: True}), NAME)
        return key

    def service(self, key: str, secrets: Mapping[str, str]) -> Any:
        """Its options, with the Secret's values in place of each `$name`."""

        def value_of(found: re.Match[str]) -> str:
            if found[2] in secrets:
                return (found[1] or "") + secrets[found[2]].strip()
            if found[1] is None:  # a dollar inside a word is only a dollar
                return found[0]
            raise InvalidSpec(f"{NAME}: {key} uses ${found[2]}; add that key to the Secret {SECRET_NAME}")

        return with_texts(self._value(dict[str, Any], key), partial(_REFERENCE.sub, value_of))

    def _value(self, shape: type[T], key: str, default: T | None = None) -> T:
        if default is None and key not in self._data:
            raise InvalidSpec(f"{NAME} has no key {key}")
        found: T | None = parsed(shape, self._data.get(key, ""), f"{NAME}: {key}")  # type: ignore[arg-type]
        if (value := default if found is None else found) is None:
            raise InvalidSpec(f"{NAME}: {key} is empty")
        return value


@lru_cache(maxsize=256)
def parsed(shape: Any, text: str, place: str) -> Any:
    """YAML in this shape, or None if it is empty. The result is shared, and must not be changed."""
    with naming(place):
        value = load_yaml(text, "its YAML")
        return None if value is None else TypeAdapter(shape).validate_python(value)


@cache
def _defaults() -> dict[str, str]:
    return dict(load_yaml(Path(__file__).with_name("defaults.yaml").read_text(encoding="utf-8")))
