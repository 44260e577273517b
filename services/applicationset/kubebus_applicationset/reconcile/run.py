"""Takes one Promotion as far as it can go: write the tags, sync, wait for health, pass the gates, record.

All progress is in its status, and each step may be repeated, so any replica can go on from any point.
"""

import time
from collections.abc import Mapping, Sequence
from datetime import datetime

from kubebus_applicationset import metrics
from kubebus_applicationset.inputs.deployed import stage_applications
from kubebus_applicationset.inputs.feeds import Feeds
from kubebus_applicationset.models import Stage, Tag
from kubebus_applicationset.promotions import gates, syncing
from kubebus_applicationset.promotions.automation import after_promotion
from kubebus_applicationset.promotions.ledger import Ledger, stable_annotations, stable_tag
from kubebus_applicationset.promotions.promotion import (
    APPROVED_BY,
    RECORD,
    REJECTED_BY,
    Phase,
    Promotion,
    PromotionStatus,
    describe,
)
from kubebus_applicationset.promotions.queue import settled_tags
from kubebus_applicationset.promotions.syncing import Progress, Step
from kubebus_applicationset.reconcile import records
from kubebus_applicationset.sets.elements import NEVER_DEPLOYED, Slot, elements_of, tag_of, with_elements, with_tag
from kubebus_applicationset.sets.owners import belongs_to, owners_of
from kubebus_applicationset.settings import Settings
from kubebus_engine import dig
from kubebus_engine.core.argo_cd import APPLICATION_SET
from kubebus_engine.core.wording import listed
from kubebus_runtime import (
    Attempt,
    Condition,
    Create,
    Emit,
    Manifest,
    Patch,
    Steps,
    Update,
    owner_reference,
    timestamp,
)

# How long a set may be without a status before we conclude that no controller serves its namespace.
_SET_CONTROLLER_SECONDS = 15
_LONGEST_MESSAGE = 2000
_REJECTED = "Rejected"
_now = time.time


class Run:
    """`promotion` has the status that has been decided, which `save` stores. `wait` is when to look again."""

    def __init__(self, manifest: Manifest, promotion: Promotion, feeds: Feeds, settings: Settings) -> None:
        self.manifest = manifest
        self.promotion = promotion
        self.wait: float | None = None
        self._feeds, self._settings = feeds, settings
        self._reader, self._stage = feeds.reader, feeds.stage

    @property
    def status(self) -> PromotionStatus:
        return self.promotion.status

    def set(self, **fields: object) -> None:
        self.promotion = self.promotion.model_copy(update={"status": self.status.model_copy(update=fields)})

    def save(self) -> Patch:
        status = self.status.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        cleared = dict.fromkeys(PromotionStatus().model_dump(by_alias=True))
        return Patch(self.manifest, {"status": cleared | status | {"phase": self.status.phase.value}}, "status")

    async def advance(self, all_runs: Sequence["Run"]) -> Steps:
        steps = {Phase.PENDING: self._start, Phase.DEPLOYING: self._deploy}
        before = None
        while not self.status.phase.is_final and before != (before := self._position):
            if self.status.phase in steps or self.status.gate < len(self.status.gates):
                yield steps.get(self.status.phase, self._pass_gate)()
            else:
                yield self._succeed([each.promotion for each in all_runs])
        yield self.save()

    async def finish(self, phase: Phase, reason: str, message: str, verified: Mapping[str, Tag] = {}) -> Steps:
        """The Stage is written first. If the pass stops there, the next one comes to the same end."""
        status = self.status
        left = {name: tag.name for name, tag in (status.tags | status.restoring).items()} if status.started else {}
        stage = self._reader.root_manifest
        ledger = after_promotion(Ledger.of(Stage.parse(stage).metadata), self.promotion, phase, left)
        yield Patch(
            stage, {"metadata": {"annotations": stable_annotations(verified) | ledger.annotations()}}, shown=False
        )
        self.set(phase=phase, reason=reason, message=message[:_LONGEST_MESSAGE], finished=timestamp(), step_started="")
        yield self.save()
        if not self._reader.offline:
            metrics.count_end(self.promotion)
        if self.promotion.spec.trigger != "ByHand":
            yield Emit(f"Promotion{phase}", f"{self.promotion.name}: {message}", warning=phase is Phase.FAILED)

    def keep_record(self) -> Patch:
        record = self.promotion.metadata.annotations.get(RECORD)
        record = record or self.status.model_dump_json(by_alias=True, exclude_defaults=True)
        owners = owners_of(self.manifest) or [owner_reference(self._reader.root_manifest)]  # a restore drops them
        metadata = {"annotations": {RECORD: record}, "ownerReferences": owners}
        return Patch(self.manifest, {"metadata": metadata}, shown=False)

    @property
    def _position(self) -> tuple[Phase, int, bool]:
        return self.status.phase, self.status.gate, self.status.is_written

    def _begin_step(self, phase: Phase, **fields: object) -> None:
        self.set(phase=phase, step_started=timestamp(), **fields)

    def _seconds_in_step(self) -> float:
        return _now() - datetime.fromisoformat(self.status.step_started or timestamp()).timestamp()

    def _has_time(self, limit: float) -> bool:
        self.wait = limit - self._seconds_in_step()
        return self.wait > 0

    async def _read_set(self) -> tuple[Manifest, dict[str, Manifest]]:
        """With this Stage's elements, by application."""
        name = self.promotion.spec.pipeline
        found = await self._reader.get(APPLICATION_SET, name)
        found = found if found and belongs_to(found, name) else {}
        return found, {
            slot.codebase: each for slot, each in elements_of(found).items() if slot.stage == self._stage.spec.name
        }

    def _with_tags(self, application_set: Manifest, tags: Mapping[str, Tag]) -> Update:
        elements = elements_of(application_set)
        slots = {Slot(self._stage.spec.name, name): tag for name, tag in tags.items()}
        tagged = {slot: with_tag(elements[slot], tag) for slot, tag in slots.items()}
        return Update(with_elements(application_set, elements | tagged))

    async def _start(self) -> Steps:
        _, elements = await self._read_set()
        if absent := sorted(self.status.tags.keys() - elements.keys()):
            yield self._await_elements(absent)
            return
        before = {name: tag_of(elements[name]) for name in self.status.tags}
        has_gates = not self.promotion.spec.rollback_to
        self._begin_step(
            Phase.DEPLOYING,
            started=timestamp(),
            replaced=before | self.status.replaced,
            gates=self._stage.spec.quality_gates if has_gates else (),
            reason="",
            message="writing the tags",
        )
        yield self.save()
        if not self._reader.offline:
            metrics.count_start(self.promotion)

    async def _await_elements(self, absent: Sequence[str]) -> Steps:
        problem = f"ApplicationSet {self.promotion.spec.pipeline} has no element for {absent[0]} in this Stage"
        self.set(message=f"{problem}; see the Stage's status", step_started=self.status.step_started or timestamp())
        has_left = absent[0] not in self._feeds.pipeline.spec.applications
        if has_left or not self._has_time(self._settings.promotion_seconds):
            yield self.finish(Phase.FAILED, "NotInSet", problem)

    async def _deploy(self) -> Steps:
        application_set, elements = await self._read_set()
        tags = self.status.restoring or self.status.tags
        if self.status.restoring and self.status.reason != _REJECTED:
            yield self._take_back()
        elif absent := sorted(tags.keys() - elements.keys()):
            yield self._await_elements(absent)
        elif not self.status.is_written:
            yield self._with_tags(application_set, tags)
            self.set(is_written=True)
        elif problem := _overwritten(tags, elements):
            yield self.finish(Phase.SUPERSEDED, "Overwritten", problem)
        else:
            yield self._sync(application_set, tags)

    async def _sync(self, application_set: Manifest, tags: Mapping[str, Tag]) -> Steps:
        applications = await stage_applications(self._stage, tags, self._reader)
        token = self.promotion.name + " (rejected)" * bool(self.status.restoring)
        progress = {name: syncing.progress_of(applications.get(name), tag, token) for name, tag in tags.items()}
        for name, each in progress.items():
            if each.step is Step.ASK and not self._reader.is_preview:  # a preview syncs every Application anyway
                yield Patch(applications[name], syncing.sync_request(applications[name], token, self.promotion.by))
            elif each.step is Step.INTERRUPT:
                yield Patch(applications[name], syncing.TERMINATE)
        unfinished = {name: each for name, each in progress.items() if each.step is not Step.DONE}
        failed = {name: each for name, each in unfinished.items() if each.step in (Step.FAILED, Step.UNTOUCHED)}
        is_syncing = any(each.step in (Step.ASK, Step.SYNC) for each in unfinished.values())
        reason, message = self._summary(failed or unfinished, application_set)
        if unfinished and (is_syncing or not failed) and self._has_time(self._settings.promotion_seconds):
            if not self.status.restoring:
                self.set(reason=reason, message=message[:_LONGEST_MESSAGE])
            if "status" not in application_set and self._seconds_in_step() < _SET_CONTROLLER_SECONDS:
                self.wait = _SET_CONTROLLER_SECONDS
            return
        if unfinished:
            for name, each in unfinished.items():
                if each.step is Step.SYNC and dig(applications[name], "status", "operationState", "phase") == "Running":
                    yield Patch(applications[name], syncing.TERMINATE)
            message = message if failed else f"not done after {self._settings.promotion_seconds:g} s; {message}"
            untouched = [name for name, each in unfinished.items() if each.step in (Step.GENERATE, Step.UNTOUCHED)]
            yield self._fail(reason or ("DeployFailed" if failed else "TimedOut"), message, untouched)
        elif self.status.restoring:
            yield self.finish(Phase.FAILED, _REJECTED, self.status.message.replace("putting back", "put back"))
        else:
            self._begin_step(Phase.VERIFYING, reason="", message="")

    def _summary(self, progress: Mapping[str, Progress], application_set: Manifest) -> tuple[str, str]:
        obstacle: Condition | None = next((each.obstacle for each in progress.values() if each.obstacle), None)
        if not obstacle and any(each.step is Step.GENERATE for each in progress.values()):
            obstacle = syncing.obstacle_of(application_set)
            if "status" not in application_set and self._seconds_in_step() >= _SET_CONTROLLER_SECONDS:
                obstacle = syncing.unserved(self._stage.metadata.namespace)
        if obstacle:
            return obstacle.reason, obstacle.message
        lines = [f"{name}: {each.message}" for name, each in sorted(progress.items())]
        return "", listed(lines, 3, "; ")

    async def _fail(self, reason: str, message: str, untouched: Sequence[str]) -> Steps:
        if self.status.restoring:
            yield self.finish(Phase.FAILED, _REJECTED, f"{self.status.message}, which failed: {message}")
        elif untouched:
            restoring = {name: self.status.replaced[name] for name in untouched}
            self.set(restoring=restoring, reason=reason, message=message[:_LONGEST_MESSAGE])
            yield self.save()  # first, or a later pass would take our own write to the set for someone else's
            yield self._take_back()
        else:
            yield self.finish(Phase.FAILED, reason, message)

    async def _take_back(self) -> Steps:
        """A tag that never reached the cluster is taken out of the set, so that no later sync deploys it unasked."""
        status = self.status
        application_set, elements = await self._read_set()
        still_ours = {
            name: earlier
            for name, earlier in status.restoring.items()
            if name in elements and tag_of(elements[name]).name == status.tags[name].name
        }
        if still_ours:
            yield self._with_tags(application_set, still_ours)
        yield self.finish(Phase.FAILED, status.reason, status.message)

    async def _pass_gate(self) -> Steps:
        gate = self.status.gates[self.status.gate]
        _, elements = await self._read_set()
        if elements and (problem := _overwritten(self.status.tags, elements)):
            yield self.finish(Phase.SUPERSEDED, "Overwritten", problem)
        else:
            attend = self._await_approval if gate.quality_gate_type == gates.MANUAL else self._run_job
            yield attend(gates.title(gate))

    async def _await_approval(self, gate: str) -> Steps:
        annotations, status = self.promotion.metadata.annotations, self.status
        # A signature counts only for a gate that was already waiting. The admission policy sees to the same.
        is_open = dig(self.manifest, "status", "phase") == Phase.AWAITING_APPROVAL
        if is_open and (user := annotations.get(REJECTED_BY)):
            message = f"{user} rejected it at the gate {gate}"
            changed = {name: tag for name, tag in status.replaced.items() if tag.name != status.tags[name].name}
            # A first tag has nothing to go back to, and NaN over a running workload would be untrue.
            if earlier := {name: tag for name, tag in changed.items() if tag.name != NEVER_DEPLOYED}:
                message += f"; putting back {describe({name: tag.name for name, tag in earlier.items()})}"
                rejected = {"reason": _REJECTED, "message": message}
                self._begin_step(Phase.DEPLOYING, restoring=earlier, is_written=False, **rejected)
                yield self.save()
            else:
                yield self.finish(Phase.FAILED, _REJECTED, message)
        elif is_open and (user := annotations.get(f"{APPROVED_BY}{status.gate}")):
            self._begin_step(Phase.VERIFYING, gate=status.gate + 1, approved_by=(*status.approved_by, user))
        elif self._has_time(limit := self._settings.approval_seconds):
            self.set(phase=Phase.AWAITING_APPROVAL, message=f"the gate {gate} waits for an approval")
        else:
            yield self.finish(Phase.FAILED, "TimedOut", f"nobody approved the gate {gate} within {limit:g} s")

    async def _run_job(self, gate: str) -> Steps:
        name, problems = gates.job_name(self.promotion), list[str]()
        source = self.status.gates[self.status.gate].autotest_name
        job = await self._reader.get(gates.JOB, name)
        if job is None and (cron_job := await self._reader.get(gates.CRON_JOB, source)):
            self.set(message=f"the gate {gate} runs Job {name}")
            yield self.save()  # from here on, no replica goes back to deploying
            yield Attempt(Create(gates.job_for(self.promotion, self.manifest, cron_job, self._stage)), problems.append)
        elif job is None:
            problems.append(f"CronJob {source} does not exist")
        if dig(ending := gates.ending_of(job), "type") == "Complete":
            self._begin_step(Phase.VERIFYING, gate=self.status.gate + 1)
            return
        if ending:
            logs = f"kubectl logs -n {self._stage.metadata.namespace} job/{name}"
            problems.append(f"{ending.get('message') or 'its Job failed'}; see `{logs}`")
        elif not self._has_time(self._settings.promotion_seconds):
            problems.append(f"Job {name} is not done after {self._settings.promotion_seconds:g} s")
        if problems:
            yield self.finish(Phase.FAILED, "GateFailed", f"the gate {gate} failed: {problems[0]}")

    async def _succeed(self, promotions: Sequence[Promotion]) -> Steps:
        tags = self.status.tags
        if self.promotion.spec.rollback_to:  # it has run no gate, so it verifies nothing that had not passed them
            passed = await records.passed_tags(self._feeds, tags)
            tags = {
                name: tag for name, tag in tags.items() if name in passed or stable_tag(self._stage, name) == tag.name
            }
        yield records.verify(self._feeds, tags)
        self.set(settled=settled_tags(promotions) | self.status.tags)
        message = f"{describe(self.promotion.tags)} in {self._stage.spec.name}"
        yield self.finish(Phase.SUCCEEDED, "", message, tags)


def _overwritten(tags: Mapping[str, Tag], elements: Mapping[str, Manifest]) -> str | None:
    for name, tag in sorted(tags.items()):
        if (found := tag_of(elements.get(name, {})).name) != tag.name:
            return f"someone has written {name}={found} into the ApplicationSet"
    return None
