"""A pass over an Application or a Promotion: see which triggers hold, send what is new, and record that."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from cachetools import TTLCache

from kubebus_application.inputs.home import config_map_data, running
from kubebus_application.inputs.parameters import read_parameters
from kubebus_application.models import SECRET, AppProject, InvalidSpec
from kubebus_application.notifications.config import NAME, SECRET_NAME, Config, Rule
from kubebus_application.notifications.expressions import evaluate
from kubebus_application.notifications.messages import compose
from kubebus_application.notifications.record import Record, entry_for
from kubebus_application.notifications.sending import SECONDS, Mail, Request, Undelivered, Unreachable
from kubebus_application.notifications.subscriptions import Subscription, by_annotation, by_default
from kubebus_application.sets.templating import as_go_prints
from kubebus_application.settings import Settings
from kubebus_engine import Manifest, UnknownKind, dig, with_metadata
from kubebus_engine.core.argo_cd import project_of
from kubebus_engine.core.objects import epoch
from kubebus_runtime import Condition, Effect, Halt, Kind, Outcome, Reader, Resource, State, Steps, mounted_files

_ARGO_CDS = "app.kubernetes.io/part-of=argocd,app.kubernetes.io/component=notifications-controller"
_SELF_SERVICE = "notificationscontroller.selfservice.enabled"
_DEPLOYMENT = Kind("apps/v1", "Deployment")
_STAGE, _PIPELINE = (Kind("v2.edp.epam.com/v1", kind) for kind in ("Stage", "CDPipeline"))
_PROMOTION_TRIGGERS = "on-promotion-"
_NEWS_SECONDS = 300
_CLOCK_SECONDS = 60.0
_MOST_PROBLEMS = 5
# By a word in a condition, the fields that say when it came to hold.
_TIMES = {
    "": ["metadata.creationTimestamp"],
    "deletionTimestamp": ["metadata.deletionTimestamp"],
    "operationState": ["status.operationState.startedAt", "status.operationState.finishedAt"],
    "health": ["status.health.lastTransitionTime"],
    "promotion": ["status.stepStarted", "status.finished"],
}


class Notifier:
    """What the passes of one replica share. `started` is when its process did, in Unix time."""

    def __init__(self, settings: Settings, started: float) -> None:
        self.settings, self.started = settings, int(started)
        self.unreachable: dict[str, str] = {}  # by service, the last fault
        self._resting: TTLCache[str, bool] = TTLCache(1024, SECONDS)

    async def deliver(self, service: str, message: Request | Mail) -> None:
        """A service that does not answer gets one attempt at a time, so that it cannot fill the slots."""
        if fault := self.unreachable.get(service):
            if service in self._resting:
                raise Unreachable(fault)
            self._resting[service] = True
        try:
            await message.send()
        except Undelivered as error:
            self.unreachable.pop(service, None)
            if isinstance(error, Unreachable):
                self.unreachable[service] = str(error)
            raise
        self.unreachable.pop(service, None)


class _Due(NamedTuple):
    to: Subscription
    rule: Rule


async def reconcile(_: Resource, reader: Reader, *, notifier: Notifier) -> Steps:
    if reader.root.kind == "Promotion" and not reader.root_manifest.get("status"):
        return  # until its Stage has given it a number, a write could change its place in the queue
    one = _Pass(reader, notifier)
    await one.decide()
    if one.subscriptions and (one.due or one.record.has_changed):
        await _require_no_argo_cd(reader, notifier.settings)
        yield one.act()
    yield one.outcome()


class _Pass:
    def __init__(self, reader: Reader, notifier: Notifier) -> None:
        self._reader, self._notifier, self._settings = reader, notifier, notifier.settings
        self._manifest = with_metadata(reader.root_manifest, managedFields=None)
        self._is_promotion = reader.root.kind == "Promotion"
        self._variables = {"promotion" if self._is_promotion else "app": self._manifest}
        self._config = Config({})
        self.record = Record(self._manifest)
        self.subscriptions: list[Subscription] = []
        self.due: dict[str, _Due] = {}  # by entry in the record
        self._holding: set[str] = set()
        self._problems: list[str] = []
        self._failures: list[str] = []
        self._again: float | None = None

    async def decide(self) -> None:
        with self._noting():
            self._config = Config(await config_map_data(self._reader, NAME, self._settings))
            self._problems += self._config.refusals()
            self._variables["context"] = self._config.context()
            self.subscriptions += by_default(self._config, self._manifest)
        for holder in filter(None, [self._manifest, *await self._parents()]):
            for name in dig(holder, "metadata", "annotations", default={}):
                with self._noting():
                    self.subscriptions += by_annotation(self._config, holder, name)
        self.subscriptions = [
            each
            for each in dict.fromkeys(self.subscriptions)
            if each.trigger.startswith(_PROMOTION_TRIGGERS) == self._is_promotion
        ]
        if self.subscriptions and not self._is_promotion and self._reader.root.namespace != self._settings.namespace:
            with self._noting():
                if (await read_parameters(self._reader, self._settings)).is_on(_SELF_SERVICE):
                    raise InvalidSpec(f"{_SELF_SERVICE} is not supported: only the {NAME} beside Argo CD's is read")
        for subscription in self.subscriptions:
            with self._noting(subscription):
                self._config.service_key(subscription.service)
                for index, rule in enumerate(self._config.trigger(subscription.trigger)):
                    self._judge(subscription, index, rule)

    async def act(self) -> Steps:
        if self.record.has_changed:  # first, so that nothing is sent that could not be recorded
            yield self._save()
        secret = await self._reader.get(SECRET, SECRET_NAME, self._settings.namespace) if self.due else None
        secrets = {key: value.decode(errors="replace") for key, value in mounted_files(secret or {}).items()}
        for entry, due in sorted(self.due.items(), key=lambda item: item[1].to.service in self._notifier.unreachable):
            message, failures = None, len(self._failures)
            with self._noting(due.to):
                message = await compose(self._config, secrets, due.to, due.rule.send, self._variables)
            if message:
                yield Effect(f"notify: {due.to}", partial(self._deliver, due.to, message))
                if len(self._failures) == failures:
                    self.record.add(entry)
                    yield self._save()

    def outcome(self) -> Outcome:
        faults = list(dict.fromkeys([*self._failures, *self._problems]))
        text = self._reader.redact("; ".join(faults[:_MOST_PROBLEMS]))
        if self._failures:
            return Outcome((), Condition.failed("NotificationFailed", text))
        condition = Condition.stalled("NotificationRefused", text) if faults else Condition.ready()
        return Outcome((), condition, requeue_after=self._again)

    async def _parents(self) -> Sequence[Manifest | None]:
        """The objects whose subscriptions count for the root too."""
        spec = self._manifest.get("spec") or {}
        if not self._is_promotion:
            project = await self._reader.get(AppProject.KIND, project_of(spec), self._settings.namespace)
            self._variables["appProject"] = project or {}
            return [project]
        stage = spec.get("stageObject") or f"{spec['pipeline']}-{spec['stage']}"
        with contextlib.suppress(UnknownKind):
            return [await self._reader.get(_STAGE, stage), await self._reader.get(_PIPELINE, spec["pipeline"])]
        return []

    def _judge(self, subscription: Subscription, index: int, rule: Rule) -> None:
        once_per = as_go_prints(evaluate(rule.once_per, self._variables)) if rule.once_per else ""
        if "time.Now" in rule.when:
            self._again = _CLOCK_SECONDS
        if evaluate(rule.when, self._variables) is not True:
            self.record.discard(entry_for(subscription, index, rule))
            return
        self._holding.add(entry := entry_for(subscription, index, rule, once_per))
        if self.record.is_new and self._is_old_news(rule):
            self.record.add(entry)
        elif entry not in self.record:
            self.due[entry] = _Due(subscription, rule)

    def _is_old_news(self, rule: Rule) -> bool:
        paths = (path.split(".") for word, paths in _TIMES.items() if word in rule.when for path in paths)
        latest = max(epoch(dig(self._manifest, *path)) for path in paths)
        return latest < max(self._notifier.started, time.time() - _NEWS_SECONDS)

    def _save(self) -> Outcome:
        self._again = 0  # this write hides any change that others have made since the root was read
        return Outcome([self.record.save(self._holding)])

    async def _deliver(self, to: Subscription, message: Request | Mail) -> None:
        try:
            await self._notifier.deliver(to.service, message)
        except Undelivered as error:
            self._failures.append(f"{to}: {error}")

    @contextlib.contextmanager
    def _noting(self, subscription: Subscription | None = None) -> Iterator[None]:
        """A mistake stops only the subscriptions that it concerns."""
        try:
            yield
        except InvalidSpec as error:
            self._problems.append(f"{subscription}: {error}" if subscription else str(error))


async def _require_no_argo_cd(reader: Reader, settings: Settings) -> None:
    if workload := await running(reader, _DEPLOYMENT, _ARGO_CDS, settings):
        message = f"{workload} sends the notifications; scale it to zero for kubebus to send them"
        raise Halt(Condition(State.PAUSED, "ArgoCDIsNotifying", message))
