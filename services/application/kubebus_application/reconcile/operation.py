"""Takes an Application's operation one step further."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

from kubebus_application.metrics import SYNCS
from kubebus_application.models import HasSources, InvalidSpec, Request, SyncRequest, revisions_in
from kubebus_application.reconcile.deployment import FIELD_MANAGER, Deployment, with_approval
from kubebus_application.reconcile.operation_state import OperationState
from kubebus_application.reconcile.status import Draft
from kubebus_engine import ApiError, InputError, Key, Manifest, Phase, SourceError, SyncOptions, dig
from kubebus_engine.sources.rendered import Rendered
from kubebus_runtime import Journal, Steps, Sync

_WINDOW_POLL_SECONDS = 20.0
_SUPERSEDED = "superseded by a newer revision or spec"


class OperationStep:
    """After `take`, `wait` is the longest that the operation can do without another pass, if that is known."""

    def __init__(self, deployment: Deployment, draft: Draft) -> None:
        self.wait: float | None = None
        self.is_held = False  # by the obstacle
        self._deployment, self._setup, self._draft = deployment, deployment.setup, draft
        self._state = OperationState(draft)

    async def take(self, wanted: Rendered | None, obstacle: str = "") -> Steps:
        """`wanted` is what the spec asks for now, unless that cannot be rendered. An `obstacle` keeps a sync from
        starting, and lets one go on that has."""
        self._state.start()
        try:
            if self._may_go_on(wanted, obstacle):
                yield self._sync(self._state.request, wanted)
        except (InvalidSpec, SourceError, InputError, ApiError) as error:
            self._end(Phase.ERROR, str(error))

    def _may_go_on(self, wanted: Rendered | None, obstacle: str) -> bool:
        state, request = self._state, self._state.request
        if request.sync.manifests:
            raise InvalidSpec("operation.sync.manifests is not supported; commit the files, or use `kubebus sync`")
        if state.is_terminating and (state.awaits_retry or "syncResult" not in state.fields):
            self._end(Phase.FAILED, "Operation terminated")
            return False
        if state.awaits_retry:
            if self._is_superseded(request, wanted):
                self._end(Phase.FAILED, _SUPERSEDED, may_retry=False)
                return False
            if (wait := state.seconds_until_retry()) > 0:
                self.wait = wait
                return False
            state.retry()
        is_manual = not request.initiated_by.automated
        if not state.is_terminating and (window := self._setup.blocking_window(is_manual=is_manual)):
            state.fields["message"], self.wait = window, _WINDOW_POLL_SECONDS
            return False
        if obstacle and "syncResult" not in state.fields and not request.sync.dry_run:
            state.fields["message"], self.is_held = obstacle, True
            return False
        return True

    async def _sync(self, request: Request, wanted: Rendered | None) -> Steps:
        state, deployment = self._state, self._deployment
        rendered = await self._render(request.sync, wanted)
        progress = state.for_engine()
        # A wave that will never be healthy must not hold up its own fix. A hook is left to finish.
        runs_a_hook = any(each.hook and each.phase == Phase.RUNNING for each in progress.results)
        is_outdated = wanted is not None and wanted.digest != rendered.digest and self._is_superseded(request, wanted)
        if is_ending := state.is_terminating or (is_outdated and not runs_a_hook):
            progress.phase = Phase.TERMINATING
        saved_hooks: list[tuple[Key, Phase]] | None = None

        async def save(upcoming: Sequence[Manifest]) -> Steps:
            """Only hooks need their progress stored. For the other objects, comparing again shows what is left."""
            nonlocal saved_hooks
            hooks = [(each.key, each.phase) for each in progress.results if each.hook]
            if hooks != saved_hooks and not progress.finished:
                saved_hooks = hooks
                self._draft.list_upcoming(upcoming)
                state.record(progress)
                yield self._draft.save()

        journal = Journal(progress, deployment.objects, save)
        targets, app = await deployment.targets(rendered), deployment.app(rendered)
        options = self._options(request.sync)
        yield Sync(targets, app, options, cluster=deployment.remote, manager=FIELD_MANAGER, journal=journal)
        if journal.error:
            raise journal.error
        state.record(progress)
        if is_ending:
            self._end(Phase.FAILED, progress.message if state.is_terminating else _SUPERSEDED, may_retry=False)
        elif not progress.finished:
            self.wait = min(options.wave_delay or math.inf, max(1, progress.started + options.timeout - time.time()))
        else:
            self._end(progress.phase, progress.message)
            if progress.succeeded and not (request.sync.dry_run or request.sync.resources):
                state.add_to_history(self._setup.spec.revision_history_limit)

    async def _render(self, sync: SyncRequest, wanted: Rendered | None) -> Rendered:
        result = self._state.fields.get("syncResult")
        choices = (HasSources.of(self._state.fields, "syncResult"), sync, self._setup.spec)
        sources = next((each for each in choices if each.blocks), self._setup.spec)
        revisions = revisions_in(result) or list(sync.revisions or filter(None, [sync.revision]))
        is_wanted = wanted and (sources.blocks, revisions) == (self._setup.spec.blocks, wanted.revisions)
        try:
            rendered = wanted if wanted and is_wanted else await self._deployment.render(sources, revisions)
        except (InvalidSpec, SourceError):
            self._state.pin(sources, revisions)  # so that automation knows what has failed
            raise
        self._state.pin(sources, rendered.revisions)
        return rendered

    def _options(self, sync: SyncRequest) -> SyncOptions:
        options = self._setup.sync_options(sync.sync_options, prune=sync.prune)
        forced = {"Force": "true"} if any(dig(each, "force") for each in sync.sync_strategy.values()) else {}
        selected = {Key(each.group, each.kind, each.namespace, each.name) for each in sync.resources}
        options = replace(
            options,
            dry_run=sync.dry_run,
            settings={**options.settings, **forced},
            selects=(lambda key: key in selected or key._replace(namespace="") in selected) if selected else None,
            hooks=not selected and "apply" not in sync.sync_strategy,
        )
        return with_approval(options, self._draft.manifest, self._state.fields["startedAt"])

    def _is_superseded(self, request: Request, wanted: Rendered | None) -> bool:
        tried = self._state.fields.get("syncResult")
        if not (request.initiated_by.automated and wanted and tried):
            return False
        sources = HasSources.of(self._state.fields, "syncResult").blocks
        return (revisions_in(tried), sources) != (wanted.revisions, self._setup.spec.blocks)

    def _end(self, phase: Phase, message: str, *, may_retry: bool = True) -> None:
        if not self._state.end(phase, message, may_retry=may_retry):
            self.wait = max(0.0, self._state.seconds_until_retry())
            return
        setup, dry_run = self._setup, bool(dig(self._state.fields, "operation", "sync", "dryRun"))
        labels = (setup.key.namespace, setup.key.name, setup.rules.name, setup.cluster.server)
        SYNCS.labels(*labels, phase, str(dry_run).lower()).inc()
