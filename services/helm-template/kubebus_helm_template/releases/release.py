"""The steps that bring one release in line, or let go of it."""

import contextlib
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from kubebus_engine import EngineError, Manifest
from kubebus_helm_template.checks.health import require_checks
from kubebus_helm_template.clusters.naming import release_mark
from kubebus_helm_template.fields.charts import Options, ReleaseId
from kubebus_helm_template.helm import releases
from kubebus_helm_template.helm.managed import ManagedCluster
from kubebus_helm_template.helm.preparation import Deployment
from kubebus_helm_template.helm.releases import Action, Release
from kubebus_helm_template.inputs import fields
from kubebus_helm_template.records.ownership import Ownership
from kubebus_helm_template.records.summary_status import SummaryStatus
from kubebus_helm_template.releases import offline, release_events
from kubebus_helm_template.releases.drift_repair import DriftRepair
from kubebus_helm_template.wanted.desired import Chart, Desired
from kubebus_runtime import Condition, Effect, Emit, Halt, On, Patch, Steps

_LONGEST_ERROR = 1500
_PENDING_POLL_SECONDS = 5.0
_PROGRESS_SECONDS = 5.0


@dataclass
class ReleaseReconciler:
    """One pass over one summary. helm's failures are gathered, so that the pass can record them."""

    cluster: ManagedCluster
    status: SummaryStatus
    wanted: Sequence[Desired] = ()
    failures: dict[ReleaseId, str] = field(default_factory=dict)
    conflicts: list[str] = field(default_factory=list)
    awaited: str | None = None  # a hand-over that cannot happen yet
    ran_helm: bool = False
    had_extras: bool = False
    must_recheck: bool = False  # whether the next periodic pass has work, even if nothing changes

    def __post_init__(self) -> None:
        self.scope = self.cluster.scope
        self.ownership = Ownership(self.scope, self.status)
        self._reserved: set[ReleaseId] = set()
        self._progress_due = time.monotonic() + _PROGRESS_SECONDS

    async def run_checks(self, field: str) -> None:
        await require_checks(self.cluster, field, "Helm", self.status.entry("Helm"))

    async def reserve(self, remaining: Sequence[Desired]) -> Steps:
        """If the next release is brand new, records with it all that are: each write costs the profile a pass."""
        recorded = self.status.entries
        new = [each.id for each in remaining if each.chart and each.id not in recorded]
        # Unless helm is about to run, the pass may stop short, and summaries that wait would wake each other for ever.
        if len(new) < 2 or new[0] != remaining[0].id or not await self._not_installed(new[:1]):
            return
        candidates = [new[0], *await self._not_installed(new[1:])]
        await self.ownership.claim(*candidates)
        for release in await self.ownership.unrecorded(candidates):
            self._reserved.add(release)
            self.status.mark_managed(release)
            self.status.set_state("Provisioning")
        yield self.status.save()

    async def _not_installed(self, candidates: list[ReleaseId]) -> list[ReleaseId]:
        # One that exists is left out: after a crash, the record would make it ours to uninstall.
        return [each for each in await self.ownership.unrecorded(candidates) if not await self.cluster.release(each)]

    def cancel_reservations(self) -> None:
        """For the releases that the pass did not get to."""
        while self._reserved:
            self.status.drop(self._reserved.pop())

    async def converge(self, desired: Desired) -> Steps:
        status, cluster = self.status, self.cluster
        if desired.id in self._reserved:
            if time.monotonic() > self._progress_due:
                self._progress_due = time.monotonic() + _PROGRESS_SECONDS
                yield status.save()
            release = await cluster.release(desired.id)
            yield self._perform(self.action(desired, release), desired, release)
            return
        repair, is_broken = None, False
        if status.manages(desired.id):
            release = await cluster.release(desired.id)
            self.had_extras |= bool(release and release.label(releases.HAS_EXTRAS))
            if self.action(desired, release) is Action.NONE and not self._needs_tests(desired, release):
                if desired.chart and release and self._detects_drift and not self.scope.reader.is_preview:
                    repair = DriftRepair(cluster, desired.id, release)
                    yield repair.check()
                    self.must_recheck |= repair.is_provisional
                is_broken = bool(repair and repair.is_needed) or await self._is_half_moved(desired, release)
                if not is_broken:
                    yield self._confirm(desired, release, repair)
                    return
        elif await self._is_denied(desired.id):
            return
        await self.ownership.claim(desired.id)
        if await self._is_denied(desired.id):
            return
        release = await cluster.release(desired.id)
        for weaker in await self.ownership.managers(desired.id):
            weaker.mark_conflict(desired.id, status.name)
            yield weaker.save()
        action = self.action(desired, release)
        action = Action.UPGRADE if is_broken and action is Action.NONE else action
        status.mark_managed(desired.id)
        if action is not Action.NONE:
            status.set_state("Provisioning")
        yield self._perform(action, desired, release, repair)

    async def _perform(
        self, action: Action, desired: Desired, release: Release | None, repair: DriftRepair | None = None
    ) -> Steps:
        cluster, recorded = self.cluster, self._entry(desired.id)
        if action is Action.DELETE:
            await self.run_checks("preDeleteChecks")
        if action is not Action.NONE:
            self.status.update_entry(desired.id, valuesHash=releases.void_receipt(recorded))
        if desired.id not in self._reserved:
            yield self.status.save()
        self._reserved.discard(desired.id)
        if action is not Action.NONE:
            _wait_while_pending(desired.id, release, desired.options)
            if release and not desired.chart:
                yield self._uninstall(desired.id, release, desired.options)
            else:
                deployment = await self.deployment(desired, release)
                run = partial(cluster.deploy, deployment, self.status.entry("Helm").get("consecutiveFailures", 0))
                yield self._helm(action, desired.id, run, partial(offline.deploy, cluster, deployment))
            if desired.id in self.failures:
                return
            yield (
                repair.after_upgrade() if repair else release_events.upgraded(self.scope, desired, release, recorded)
            )
        tests = desired.options.run_tests and desired.chart and action is not Action.NONE
        if tests or self._needs_tests(desired, release):
            yield self._helm("Test", desired.id, partial(cluster.test, desired))
        if desired.id not in self.failures:
            yield self._confirm(desired, release if action is Action.NONE else None, repair)

    async def relinquish(self, release: ReleaseId, options: Options | None, *, may_uninstall: bool) -> Steps:
        """Hands a release to whoever else wants it, or uninstalls it. Without `options`, those on the release apply."""
        status = self.status
        if not status.manages(release):
            status.drop(release)
            return
        await self.ownership.claim(release)
        if next_owner := await self.ownership.next_owner(release):
            next_owner.mark_managed(release)
            yield next_owner.save()
        elif expected := await self.ownership.expected(release):
            # A summary that is deleted under a profile that still wants the release is made again, and adopts it.
            if not (status.deleting and self.scope.profile in expected):
                self.awaited = f"waiting for {expected[0]} to take over the release {release}"
                return
        elif not may_uninstall:
            return
        else:
            if (found := await self.cluster.release(release)) and found.status != "uninstalled":
                await self.run_checks("preDeleteChecks")
                status.set_state("Removing" if status.deleting else "Provisioning")
                yield status.save()
                _wait_while_pending(release, found, options := options or found.uninstall_options)
                yield self._uninstall(release, found, options)
            if not (status.deleting or release in self.failures):  # a withdrawal checks once all releases have gone
                await self.run_checks("postDeleteChecks")
        if release not in self.failures:
            status.drop(release)
            yield status.save()

    def action(self, desired: Desired, release: Release | None) -> Action:
        """Without drift detection, an upgrade or a rollback by hand lasts until what we want changes."""
        recorded = self._entry(desired.id)
        if not self._detects_drift and releases.is_edited_by_hand(desired, release, recorded):
            return Action.NONE
        return releases.action_for(desired, release, recorded)

    async def deployment(self, desired: Desired, release: Release | None) -> Deployment:
        dropped = self.status.entries.keys() - {each.id for each in self.wanted if each.chart}
        predecessors = [
            each
            for each in sorted(filter(self.status.manages, dropped))
            if not (await self.ownership.next_owner(each) or await self.ownership.expected(each))
        ]
        options = desired.options.model_copy(update={"labels": desired.options.labels | self._labels(desired)})
        return Deployment(replace(desired, options=options), release, self.scope.spec.drift_exclusions, predecessors)

    @property
    def _detects_drift(self) -> bool:
        return self.scope.spec.sync_mode == "ContinuousWithDriftDetection"

    def _entry(self, release: ReleaseId) -> Manifest:
        return self.status.entries.get(release, {})

    async def _is_half_moved(self, desired: Desired, release: Release | None) -> bool:
        if desired.chart is None or self.status.entries.keys() <= {each.id for each in self.wanted}:
            return False
        return await self.cluster.has_lost_objects(await self.deployment(desired, release))

    def _labels(self, desired: Desired) -> dict[str, str]:
        """By these a release is found and uninstalled once its entry, or the summary's status, is gone."""
        mark = release_mark(self.scope.profile, self.scope.cluster.id)
        return {releases.PROFILE: mark, releases.UNINSTALL: releases.uninstall_label(desired.options)}

    def _stale_labels(self, desired: Desired, release: Release, *, is_new: bool) -> dict[str, str]:
        """A release from a kubebus that set no labels is spared the write, as long as the defaults are right."""
        implied = {} if is_new else self._labels(Desired(desired.id, Options()))
        labels = self._labels(desired)
        return labels if any((release.label(name) or implied.get(name)) != labels[name] for name in labels) else {}

    def _needs_tests(self, desired: Desired, release: Release | None) -> bool:
        """We deployed it, and its tests then failed or were cut short."""
        if not (desired.options.run_tests and desired.chart and release and release.fingerprint):
            return False
        entry, tested = self._entry(desired.id), self._as_deployed(desired.chart)
        if entry.get("valuesHash") == tested["valuesHash"]:
            return False
        # An entry that an older kubebus wrote has no receipt, so its other fields have to tell.
        return any(entry.get(name) != value for name, value in (tested | desired.chart.hashes).items())

    async def _is_denied(self, release: ReleaseId) -> bool:
        if owner := await self.ownership.blocking_owner(release):
            self.status.mark_conflict(release, owner.name)
            self.conflicts.append(f"cannot manage the release {release}: ClusterSummary {owner.name} managing it")
        return owner is not None

    async def _confirm(self, desired: Desired, untouched: Release | None, repair: DriftRepair | None) -> Steps:
        """Records what is deployed. `untouched` is the release, unless helm has just changed it."""
        recorded = self._entry(desired.id)
        if desired.chart is None:
            if "chartVersion" in recorded:
                await self.run_checks("postDeleteChecks")
            self.status.update_entry(desired.id, chartVersion=None, failureMessage=None)
            return
        deployed = self._as_deployed(desired.chart) | {"failureMessage": repair.complaint if repair else None}
        if untouched and releases.is_edited_by_hand(desired, untouched, recorded):
            deployed |= release_events.edited_by_hand(self.scope, desired.chart, untouched)
        if untouched and (labels := self._stale_labels(desired, untouched, is_new="valuesHash" not in recorded)):
            yield On(self.cluster.followed, Patch(untouched.secret, {"metadata": {"labels": labels}}))
        self.status.update_entry(desired.id, **deployed)
        if (message := deployed["failureMessage"]) and message != recorded.get("failureMessage"):
            yield Emit("DriftRemains" if repair else "EditedByHand", f"release {desired.id}: {message}", warning=True)
        if "valuesHash" not in recorded and (note := release_events.values_at_risk(self.scope, desired, untouched)):
            yield Emit("Adopted", f"release {desired.id}: {note}", warning=True)

    def _as_deployed(self, chart: Chart) -> dict[str, str | None]:
        source, shown = chart.source, self.scope.shown
        return chart.hashes | {
            "valuesHash": releases.receipt(chart),
            "repoURL": shown(source.url),
            "repositoryName": shown(chart.repository_name) or None,
            "chartName": shown(source.name),
            "chartVersion": shown(source.version),
            "failureMessage": None,
        }

    def _uninstall(self, release: ReleaseId, found: Release, options: Options) -> Steps:
        run = partial(self.cluster.uninstall, release, options)
        return self._helm("Uninstall", release, run, partial(offline.uninstall, self.cluster, release, found))

    async def _helm(
        self,
        verb: str,
        release: ReleaseId,
        live: Callable[[], Awaitable[list[Emit] | None]],
        in_memory: Callable[[], Steps] | None = None,
    ) -> Steps:
        events: list[Emit] = []

        async def run() -> None:
            with self._noting_failure(release):
                events.extend(await live() or ())

        async def simulate() -> Steps:
            with self._noting_failure(release):
                if in_memory:
                    yield in_memory()

        yield Effect(f"{verb}: the release {release} on {self.scope.cluster.id}", run, offline=simulate)
        for each in events:
            yield replace(each, message=self.scope.redact(f"release {release}: {each.message}"))

    @contextlib.contextmanager
    def _noting_failure(self, release: ReleaseId) -> Iterator[None]:
        self.ran_helm = True
        try:
            yield
        except (EngineError, OSError) as error:
            self.failures[release] = self.scope.redact(str(error))[:_LONGEST_ERROR]
            self.status.update_entry(release, failureMessage=self.failures[release])


def _wait_while_pending(release: ReleaseId, found: Release | None, options: Options) -> None:
    """Someone's helm may still be at work, until the timeout has passed."""
    if found and found.pending and (left := found.started + fields.seconds(options.timeout) - time.time()) > 0:
        message = f"the release {release} is {found.status}; it is taken as interrupted after {options.timeout}"
        raise Halt(Condition.progressing("ReleasePending", message), min(left, _PENDING_POLL_SECONDS))
