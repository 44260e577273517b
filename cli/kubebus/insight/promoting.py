"""Asks for Promotions, signs them and follows them. The worker decides; each refusal here is only the earlier one."""

import asyncio
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Self

from kubebus.insight.delivery import problem_of, valid
from kubebus_applicationset.inputs.admission import TEKTON_DRIVES, admitted_tags, require_autotests, tekton_drives
from kubebus_applicationset.inputs.feeds import Feeds, selector_of
from kubebus_applicationset.models import CDPipeline, Stage, Tag
from kubebus_applicationset.promotions.ledger import Deployed, Ledger, stable_tag
from kubebus_applicationset.promotions.promotion import (
    APPROVED_BY,
    REJECTED_BY,
    RESUMED_BY,
    Phase,
    Promotion,
    describe,
    in_order,
    new_promotion,
)
from kubebus_applicationset.promotions.queue import rollback_target
from kubebus_applicationset.promotions.syncing import OBSTACLES
from kubebus_applicationset.sets.elements import NEVER_DEPLOYED, elements_of, tag_of
from kubebus_engine import ApiError, Client, Conflict, Manifest, UnknownKind, dig
from kubebus_engine.core.argo_cd import APPLICATION_SET
from kubebus_runtime import Reader, Stalled

_POLL_SECONDS = (0.05, 1.0)
# How long a wait puts up with a Promotion that nothing takes up, or that lacks a project or a login.
_UNTAKEN_SECONDS, _OBSTACLE_SECONDS = 60, 10


def refusal(message: str) -> Stalled:
    return Stalled("Refused", message)


class Promoter:
    """For one Stage. Its methods raise Halt to refuse."""

    def __init__(self, client: Client, manifest: Manifest) -> None:
        self.stage = Stage.parse(manifest)
        self._client, self._manifest = client, manifest
        self._namespace, self._pipeline = self.stage.metadata.namespace, self.stage.spec.cd_pipeline

    @classmethod
    async def open(cls, client: Client, namespace: str, pipeline: str, stage: str) -> Self:
        def is_it(manifest: Manifest | None) -> bool:
            return (dig(manifest, "spec", "cdPipeline"), dig(manifest, "spec", "name")) == (pipeline, stage)

        # By its usual name first, which needs no right to list.
        if (usual := await client.get(Stage.KIND, f"{pipeline}-{stage}", namespace)) and is_it(usual):
            return cls(client, usual)
        stages = await client.list(Stage.KIND, namespace)
        if found := next(filter(is_it, stages), None):
            return cls(client, found)
        if others := [dig(each, "spec", "name") for each in stages if dig(each, "spec", "cdPipeline") == pipeline]:
            raise refusal(f"CDPipeline {pipeline} has no Stage {stage}; it has {', '.join(others)}")
        raise refusal(f"there is no Stage {stage} of a CDPipeline {pipeline} in the namespace {namespace}; check -n")

    async def history(self) -> list[Promotion]:
        found = await self._client.list(Promotion.KIND, self._namespace, selector=selector_of(self.stage))
        return valid(Promotion, in_order(found))

    async def deploy(
        self, tags: Mapping[str, str], *, reason: str, force: bool = False, back_to: str = ""
    ) -> Promotion:
        spec = {"requestedBy": await self._client.username(), "reason": reason, "force": force, "rollbackTo": back_to}
        wanted = {name: Tag(name=tag) for name, tag in tags.items()}
        manifest = new_promotion(self._manifest, secrets.token_hex(3), wanted, **spec)
        try:
            await self._client.create(manifest, dry_run=True)  # so that a user who may not ask hears that first
        except UnknownKind:
            raise refusal("the cluster has no Promotion CRD; run `kubebus install`") from None
        try:
            wanted = await self._admitted(Promotion.parse(manifest))
        except ApiError as error:
            if error.status != 403:  # the worker has the rights to check
                raise
        manifest["spec"] = new_promotion(self._manifest, "", wanted, **spec)["spec"]
        return Promotion.parse(await self._client.create(manifest))

    async def previous_tags(self, applications: Sequence[str]) -> dict[str, str]:
        """The stable tags of the Stage before this one."""
        spec, order = (await self._reader().require(CDPipeline, self._pipeline)).spec, self.stage.spec.order - 1
        stages = valid(Stage, await self._client.list(Stage.KIND, self._namespace))
        before = [each for each in stages if (each.spec.cd_pipeline, each.spec.order) == (self._pipeline, order)]
        if len(before) != 1:
            problem = (
                "is the first Stage" if order < 0 else f"needs exactly one Stage with spec.order {order} before it"
            )
            raise refusal(f"{self.stage.spec.name} {problem}; name the tags with `kubebus pipeline deploy`")
        promoted = [name for name in spec.applications if name in spec.applications_to_promote]
        tags = {name: stable_tag(before[0], name) for name in applications or promoted or spec.applications}
        if unknown := [name for name in applications if name not in spec.applications]:
            raise refusal(f"CDPipeline {self._pipeline} has no application {unknown[0]}")
        lacking = [name for name, tag in tags.items() if tag is None]
        if lacking and (applications or len(lacking) == len(tags)):
            raise refusal(f"no tag of {', '.join(lacking)} has passed the Stage {before[0].spec.name} yet")
        return {name: tag for name, tag in tags.items() if tag}

    async def roll_back(self, to: str | None, reason: str) -> Promotion:
        try:
            elements = elements_of(await self._client.get(APPLICATION_SET, self._pipeline, self._namespace))
            here = {slot.codebase: each for slot, each in elements.items() if slot.stage == self.stage.spec.name}
        except ApiError as error:
            if error.status != 403:
                raise
            here = Deployed.in_stage(self.stage)
        deployed = {name: tag for name, each in here.items() if (tag := tag_of(each).name) != NEVER_DEPLOYED}
        target, tags = rollback_target(await self.history(), deployed, to)
        return await self.deploy({name: tag.name for name, tag in tags.items()}, reason=reason, back_to=target.name)

    async def decide(self, named: str | None, *, approve: bool) -> Promotion:
        """Signs the gate that waits. The signature holds only for the Promotion as it was read."""
        while True:
            waiting = [each for each in await self.history() if awaits_decision(each)]
            if not waiting:
                raise refusal(f"no Promotion awaits an approval in {self.stage.spec.name}")
            if named not in (None, (promotion := waiting[0]).name):
                raise refusal(f"it is Promotion {promotion.name}, of {describe(promotion.tags)}, that waits now")
            if signed := await self._sign(
                promotion, f"{APPROVED_BY}{promotion.status.gate}" if approve else REJECTED_BY
            ):
                return signed

    async def resume(self) -> dict[str, str] | None:
        """Returns the tags that were rolled back, or None if nothing holds the Stage."""
        if (hold := Ledger.of(self.stage.metadata).hold) is None:
            return None
        while (holder := await self._read(hold.promotion)) and RESUMED_BY not in holder.metadata.annotations:
            await self._sign(holder, RESUMED_BY)
        if holder is None:
            raise refusal(f"Promotion {hold.promotion} has been deleted; deploy the tags that it rolled back, or newer")
        return {name: tag.name for name, tag in hold.tags.items()}

    async def follow(self, promotion: Promotion, seconds: float, show: Callable[[Promotion], None]) -> Promotion:
        """Until it has ended, or awaits an approval. Raises Halt if the wait ends first."""
        started = changed = time.monotonic()
        while not (promotion.status.phase.is_final or awaits_decision(promotion)):
            now, status = time.monotonic(), promotion.status
            goes_on = f"Promotion {promotion.name} stays, and goes on by itself"
            if status.reason in OBSTACLES and now - changed > _OBSTACLE_SECONDS:
                raise refusal(f"{status.message}. {goes_on} once that is mended")
            if not status.number and now - started > min(seconds, _UNTAKEN_SECONDS):
                problem = problem_of(await self._client.get(Stage.KIND, self.stage.metadata.name, self._namespace))
                raise refusal(
                    f"{problem or 'nothing has taken it up; is the applicationset worker running?'} {goes_on}"
                )
            if now - started > seconds:
                raise refusal(f"it is still {status.phase} after {seconds:g} s. {goes_on}")
            await asyncio.sleep(min(max(_POLL_SECONDS[0], (now - changed) / 10), _POLL_SECONDS[1]))
            if (latest := await self._read(promotion.name)) is None:
                raise refusal(f"Promotion {promotion.name} has been deleted")
            if (latest.status.phase, latest.status.message) != (status.phase, status.message):
                changed = time.monotonic()
                show(latest)
            promotion = latest
        return promotion

    def _reader(self) -> Reader:
        return Reader(self._client, self.stage.key)

    async def _admitted(self, promotion: Promotion) -> dict[str, Tag]:
        reader, spec = self._reader(), promotion.spec
        if await tekton_drives(reader):
            raise refusal(TEKTON_DRIVES)
        feeds = Feeds(self.stage, await reader.require(CDPipeline, self._pipeline), reader)
        tags = await admitted_tags(spec, feeds, await self.history() if spec.rollback_to else ())
        if not spec.rollback_to:
            await require_autotests(self.stage, reader)
        return tags

    async def _read(self, name: str) -> Promotion | None:
        found = await self._client.get(Promotion.KIND, name, self._namespace)
        return Promotion.parse(found) if found else None

    async def _sign(self, promotion: Promotion, annotation: str) -> Promotion | None:
        """None if it has moved on meanwhile."""
        live = await self._client.get(Promotion.KIND, promotion.name, self._namespace)
        if live is None or Promotion.parse(live) != promotion:
            return None
        metadata = {
            "resourceVersion": live["metadata"]["resourceVersion"],
            "annotations": {annotation: await self._client.username()},
        }
        try:
            return Promotion.parse(await self._client.patch(live, {"metadata": metadata}))
        except Conflict:
            return None


def awaits_decision(promotion: Promotion) -> bool:
    signatures = {REJECTED_BY, f"{APPROVED_BY}{promotion.status.gate}"}
    return promotion.status.phase is Phase.AWAITING_APPROVAL and signatures.isdisjoint(promotion.metadata.annotations)
