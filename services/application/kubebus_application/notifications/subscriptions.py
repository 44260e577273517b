"""Who wants to hear of what."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kubebus_application.models import GoModel, InvalidSpec, naming, require_none
from kubebus_application.notifications.config import NAME, Config, parsed
from kubebus_application.notifications.coverage import NOTIFICATION_MARKS
from kubebus_engine import Manifest, Selector, dig, key_of

_SUBSCRIBE, _SUBSCRIPTIONS = "notifications.argoproj.io/subscribe.", "notifications.argoproj.io/subscriptions"


class Subscription(NamedTuple):
    trigger: str
    service: str
    recipient: str

    def __str__(self) -> str:
        return f"{self.trigger} to {self.service}" + f":{self.recipient}" * bool(self.recipient)


class _Destination(GoModel):
    service: str
    recipients: tuple[str, ...] = ("",)


class _Listed(GoModel):
    trigger: tuple[str, ...] = ()
    destinations: tuple[_Destination, ...]


def by_default(config: Config, manifest: Manifest) -> Iterator[Subscription]:
    for each in config.subscriptions():
        with naming(f"{NAME}: subscriptions"):
            if not Selector.parse(each.selector).matches(dig(manifest, "metadata", "labels", default={})):
                continue
        for service, _, recipient in (text.partition(":") for text in each.recipients):
            yield from _all(each.triggers or config.default_triggers(), service, [recipient])


def by_annotation(config: Config, holder: Manifest, name: str) -> Iterator[Subscription]:
    text, place = holder["metadata"]["annotations"][name], f"{key_of(holder)}: {name}"
    require_none(NOTIFICATION_MARKS.refusals({name: True}), str(key_of(holder)))
    if name.startswith(_SUBSCRIBE):
        trigger, _, service = name.removeprefix(_SUBSCRIBE).rpartition(".")
        recipients = [each.strip() for each in text.split(";") if each.strip()] or [""]
        yield from _all([trigger] if trigger else config.default_triggers(service), service, recipients)
    elif name.startswith(_SUBSCRIPTIONS):
        for each in parsed(list[_Listed], text, place) or ():
            for to in each.destinations:
                yield from _all(each.trigger or config.default_triggers(to.service), to.service, to.recipients)


def _all(triggers: Iterable[str], service: str, recipients: Iterable[str]) -> list[Subscription]:
    if not triggers:
        raise InvalidSpec(f"a subscription to {service} names no trigger; name one, or set defaultTriggers in {NAME}")
    return [Subscription(trigger, service, recipient) for trigger in triggers for recipient in recipients]
