"""Delivery in a Stage's pass. That pass has the Stage's lease, so its Promotions run one at a time."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace

from kubebus_applicationset.inputs.admission import (
    TEKTON_DRIVES,
    admitted_tags,
    check_stage,
    require_autotests,
    tekton_drives,
)
from kubebus_applicationset.inputs.deployed import stage_applications
from kubebus_applicationset.inputs.feeds import Feed, Feeds
from kubebus_applicationset.inputs.promotions import stage_promotions
from kubebus_applicationset.metrics import promotion_info
from kubebus_applicationset.models import Stage, Tag
from kubebus_applicationset.promotions import queue
from kubebus_applicationset.promotions.automation import Standing, after_hold, next_tags
from kubebus_applicationset.promotions.ledger import Deployed, Ledger, stable_tag
from kubebus_applicationset.promotions.promotion import (
    RESUMED_BY,
    Phase,
    Promotion,
    describe,
    new_promotion,
)
from kubebus_applicationset.promotions.syncing import OBSTACLES
from kubebus_applicationset.reconcile import records
from kubebus_applicationset.reconcile.run import Run
from kubebus_applicationset.sets.elements import NEVER_DEPLOYED, elements_of, last_writer, tag_of
from kubebus_applicationset.settings import Settings
from kubebus_engine import Cause, Evidence
from kubebus_engine.core.argo_cd import APPLICATION_SET
from kubebus_runtime import (
    Attempt,
    Condition,
    Create,
    Delete,
    Halt,
    Outcome,
    Patch,
    Stalled,
    State,
    Steps,
    Waiting,
    timestamp,
)

_LONGEST_WAIT = 600.0


class Delivery:
    def __init__(self, feeds: Feeds, settings: Settings) -> None:
        self._feeds, self._settings = feeds, settings
        self._stage, self._reader = feeds.stage, feeds.reader
        self._is_automatic = feeds.stage.spec.trigger_type != "Manual"
        self._deployed = {name: tag_of(keys) for name, keys in Deployed.in_stage(feeds.stage).items()}
        self._runs: list[Run] = []
        self._problem: Condition | None = None

    async def steps(self, condition: Condition) -> Steps:
        """`condition` is the Stage's so far. Trouble elsewhere in the pipeline must not stand in a rollback's way."""
        is_tektons = await tekton_drives(self._reader)
        promotions = await stage_promotions(self._stage, self._reader)
        if promotions is not None:
            self._runs = [Run(manifest, each, self._feeds, self._settings) for manifest, each in promotions]
            yield self._work(is_tektons)
            yield self._guard_applications()
        try:
            uid = self._stage.metadata.uid
            yield records.prepare(self._feeds, for_all=is_tektons, adopt=self._ledger.uid != uid)
            yield self._store(uid=uid)
            feed = await self._feeds.feed() if self._is_automatic else Feed({}, {}, None)
            yield self._label_triggers(feed)
            if is_tektons:  # if we take over one day, the tags that are there by then are no news
                yield self._store(is_inherited=self._is_automatic)
            else:
                check_stage(self._stage, self._feeds.pipeline)
                if self._is_automatic and promotions is None:
                    raise Waiting("KindNotServed", "automation needs the Promotion CRD; run `kubebus install`")
                yield self._automate(feed)
            if feed.gap:
                raise feed.gap
        except (Waiting, Stalled) as halt:
            self._problem = halt.condition
        yield self._outcome(condition)

    @property
    def _promotions(self) -> list[Promotion]:
        return [each.promotion for each in self._runs]

    @property
    def _unfinished(self) -> list[Run]:
        return [each for each in self._runs if not each.status.phase.is_final]

    @property
    def _ledger(self) -> Ledger:
        return Ledger.of(Stage.parse(self._reader.root_manifest).metadata)

    @property
    def _next_number(self) -> int:
        return max([self._ledger.number, *(each.status.number for each in self._runs)]) + 1

    def _store(self, **changes: object) -> Patch:
        ledger = self._ledger.model_copy(update=changes)
        return Patch(self._reader.root_manifest, {"metadata": {"annotations": ledger.annotations()}}, shown=False)

    async def _work(self, is_tektons: bool) -> Steps:
        # Automation numbers each as it makes it. One with no number is from a backup or a crash, and may be stale.
        for run in self._unfinished:
            if run.promotion.spec.trigger == "Automation" and not run.status.number:
                run.set(number=self._next_number)
                yield run.finish(Phase.SUPERSEDED, "", "it is made again if it is still due")
        if not (is_tektons or self._reader.is_preview):
            yield self._record_hand_written()
        for run in self._unfinished[:1]:
            if run.status.phase is Phase.AWAITING_APPROVAL:  # a decision that was made counts before any newcomer
                yield run.advance(self._runs)
        for run in self._unfinished:
            yield self._admit(run, is_tektons)
        for run in self._unfinished:
            if (first := self._unfinished[0]) is run:
                yield run.advance(self._runs)
            else:
                run.set(message=f"waiting for Promotion {first.promotion.name}")
                yield run.save()
        yield self._tidy()

    async def _admit(self, run: Run, is_tektons: bool) -> Steps:
        """Gives a new Promotion its place, and lets it take over from those that it makes pointless."""
        spec, earlier = run.promotion.spec, self._runs[: self._runs.index(run)]
        if not run.status.number:
            run.set(number=self._next_number)
            try:
                if is_tektons:
                    raise Stalled("TektonDrives", TEKTON_DRIVES)
                if spec.trigger == "ByHand":
                    tags = {name: Tag(name=tag, digest=spec.digests.get(name, "")) for name, tag in spec.tags.items()}
                    run.set(tags=tags, started=timestamp(), settled=queue.settled_tags(self._promotions) | tags)
                    raise Halt(Condition.ready(f"{describe(spec.tags)} {spec.reason}; no gate was run", "ByHand"))
                await self._reader.claim(f"promotions/{self._stage.key.path}")  # a refusal must rest on live reads
                run.set(tags=await admitted_tags(spec, self._feeds, [each.promotion for each in earlier]))
                if not spec.rollback_to:
                    await require_autotests(self._stage, self._reader)
            except Halt as halt:
                phase = Phase.RECORDED if halt.condition.state is State.READY else Phase.FAILED
                yield run.finish(phase, halt.condition.reason, halt.condition.message)
                return
        for older in (each for each in earlier if not each.status.phase.is_final):
            if queue.supersedes(run.promotion, older.promotion):
                if older.status.started and not spec.rollback_to:  # its tags are deployed, and still need the gates
                    run.set(tags=older.status.tags | run.status.tags, replaced=older.status.replaced)
                yield run.save()
                yield older.finish(Phase.SUPERSEDED, "", f"Promotion {run.promotion.name} took its place")

    async def _create(self, tags: Mapping[str, Tag], **spec: object) -> Steps:
        number = self._next_number
        manifest = new_promotion(self._reader.root_manifest, str(number), tags, **spec)
        while await self._reader.get(Promotion.KIND, manifest["metadata"]["name"]):
            manifest = new_promotion(self._reader.root_manifest, str(number := number + 1), tags, **spec)
        yield Create(manifest)
        made = await self._reader.require(Promotion.KIND, manifest["metadata"]["name"])
        run = Run(made, Promotion.parse(made), self._feeds, self._settings)
        # Ahead of any that is not yet in the queue: tags that were found in the set were there before it.
        self._runs.insert(sum(bool(each.status.number) for each in self._runs), run)
        yield self._admit(run, is_tektons=False)

    async def _record_hand_written(self) -> Steps:
        """The Stage's copy of its elements says when to look. Only the set itself says what to record."""
        recorded = self._ledger.recorded
        expected = {(name, tag) for run in self._unfinished for name, tag in run.promotion.tags.items()}
        expected |= {(name, tag.name) for run in self._unfinished for name, tag in run.status.replaced.items()}

        def unexplained(tags: Mapping[str, Tag]) -> dict[str, Tag]:
            known = {*expected, *recorded.items()}
            return {
                name: tag for name, tag in tags.items() if tag.name != NEVER_DEPLOYED and (name, tag.name) not in known
            }

        if not unexplained(self._deployed):
            return
        application_set = await self._reader.get(APPLICATION_SET, self._stage.spec.cd_pipeline)
        elements = elements_of(application_set).items()
        if tags := unexplained(
            {slot.codebase: tag_of(each) for slot, each in elements if slot.stage == self._stage.spec.name}
        ):
            writer = last_writer(application_set)
            reason = f"written into the ApplicationSet by {writer}" if writer else "found in the ApplicationSet"
            yield self._create(tags, trigger="ByHand", reason=reason)

    async def _automate(self, feed: Feed) -> Steps:
        if self._ledger.is_inherited:
            # An earlier release or another operator had this Stage. Only what arrives from now on is deployed.
            if not feed.gap:
                yield self._store(seen=self._ledger.seen | feed.latest, is_inherited=False)
            return
        if self._unfinished:
            return
        hold = self._ledger.hold
        is_resumed = any(
            hold and each.name == hold.promotion and RESUMED_BY in each.metadata.annotations
            for each in self._promotions
        )
        ledger = after_hold(self._ledger, feed.latest, is_resumed=is_resumed)
        stage = Stage.parse(self._reader.root_manifest)  # with the stable tags that this pass has written
        stable = {name: tag for name in self._feeds.pipeline.spec.applications if (tag := stable_tag(stage, name))}
        deployed = {name: tag.name for name, tag in self._deployed.items()} | ledger.recorded
        tags, ledger = next_tags(self._stage.spec.trigger_type, Standing(feed.latest, deployed, stable), ledger)
        yield self._store(**dict(ledger))
        if tags:
            # What is wrong here is the Stage's to report. As a Promotion it would be refused again and again.
            wanted = Promotion.parse(new_promotion(self._reader.root_manifest, "0", tags)).spec
            await admitted_tags(wanted, self._feeds, ())
            await require_autotests(self._stage, self._reader)
            yield self._create(tags, trigger="Automation")
            for run in self._unfinished:
                yield run.advance(self._runs)

    async def _label_triggers(self, feed: Feed) -> Steps:
        """The ledger says whether there may be labels, which saves every Manual Stage a list."""
        if self._is_automatic:
            yield self._store(has_trigger_labels=True)
        if self._ledger.has_trigger_labels:
            spec = self._stage.spec
            yield Outcome(
                await records.trigger_labels(spec.cd_pipeline, spec.name, feed.streams.values(), self._reader)
            )
            yield self._store(has_trigger_labels=self._is_automatic)

    async def _guard_applications(self) -> Steps:
        """Makes the pipeline a second owner of each deployed Application, which then outlives a deleted set."""
        digest = hashlib.blake2b(
            repr((self._feeds.pipeline.metadata.uid, self._deployed)).encode(), digest_size=6
        ).hexdigest()
        if not self._deployed or digest == self._ledger.guarded or self._reader.is_preview:
            return
        pipeline = await self._reader.require(self._feeds.pipeline.KIND, self._stage.spec.cd_pipeline)
        applications = await stage_applications(self._stage, self._deployed, self._reader)
        for application in applications.values():
            if patch := records.second_owner(application, pipeline):
                yield Patch(application, patch, shown=False)
        if applications.keys() == self._deployed.keys():
            yield self._store(guarded=digest)

    async def _tidy(self) -> Steps:
        hold = self._ledger.hold
        expired = {each.name for each in queue.expired(self._promotions, hold.promotion if hold else None)}
        for run in self._runs:
            if run.promotion.name in expired:
                yield Attempt(Delete(run.manifest, Evidence.naming(run.manifest, Cause.SPENT)), lambda _: None)
            elif run.status.phase.is_final and not self._reader.is_preview:
                yield run.keep_record()

    def _outcome(self, condition: Condition) -> Outcome:
        started = [each for each in self._runs if each.status.started]
        last = started[-1].status if started else None
        problem = self._problem or (
            Condition.waiting(last.reason, last.message) if last and last.reason in OBSTACLES else None
        )
        if condition.state is State.READY and problem:
            condition = problem
        elif condition.state is State.READY and self._is_automatic and (hold := self._ledger.hold):
            held = f"Promotion {hold.promotion} holds its automation until `kubebus pipeline resume`, or a newer tag"
            condition = replace(condition, message=f"{condition.message}; {held}")
        if not self._unfinished:
            return Outcome(condition=condition)
        first = self._unfinished[0]
        wait = min(max(first.wait or 0, 0.2), _LONGEST_WAIT) if first.wait is not None else None
        return Outcome(condition=condition, requeue_after=wait, info=promotion_info(first.promotion))
