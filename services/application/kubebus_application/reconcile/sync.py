"""Takes an Application's operation one step further."""

from dataclasses import replace

from kubebus_application.metrics import SYNCS
from kubebus_application.models import HasSources, InvalidSpec, Request, SyncRequest, revisions_in
from kubebus_application.reconcile.deployment import Deployment, with_approval
from kubebus_application.reconcile.operation_state import OperationState
from kubebus_application.reconcile.status import Draft
from kubebus_engine import (
    ApiError,
    Cluster,
    Comparison,
    Conflict,
    InputError,
    Key,
    Kind,
    Operation,
    Phase,
    Rendered,
    SourceError,
    SyncOptions,
    SyncState,
    apply_object,
    dig,
    kind_of,
)

_NAMESPACE = Kind("v1", "Namespace")
_WINDOW_POLL_SECONDS = 20.0


class Sync:
    """After `step`, `wait` is the longest that the operation can do without another pass, if that is known."""

    def __init__(self, deployment: Deployment, draft: Draft, home: Cluster) -> None:
        self.wait: float | None = None
        self._deployment, self._setup = deployment, deployment.setup
        self._draft, self._home = draft, home
        self._state = OperationState(draft)
        self._saved_hooks: list[tuple[Key, Phase]] | None = None

    async def step(self, wanted: Rendered | None) -> None:
        """`wanted` is what the spec asks for now, unless that cannot be rendered."""
        self._state.start()
        try:
            await self._step(self._state.request, wanted)
        except Conflict:
            raise
        except (InvalidSpec, SourceError, InputError, ApiError) as error:
            self._end(Phase.ERROR, str(error))

    async def _step(self, request: Request, wanted: Rendered | None) -> None:
        state = self._state
        if request.sync.manifests:
            raise InvalidSpec("operation.sync.manifests is not supported; commit the files, or use `kubebus sync`")
        if state.is_terminating and (state.awaits_retry or "syncResult" not in state.fields):
            self._end(Phase.FAILED, "Operation terminated")
            return
        if state.awaits_retry:
            if self._is_superseded(request, wanted):
                self._end(Phase.FAILED, "superseded by a newer revision or spec", may_retry=False)
                return
            if (wait := state.seconds_until_retry()) > 0:
                self.wait = wait
                return
            state.retry()
            request = state.request
        is_manual = not request.initiated_by.automated
        if not state.is_terminating and (window := self._setup.blocking_window(is_manual=is_manual)):
            state.fields["message"], self.wait = window, _WINDOW_POLL_SECONDS
            return
        await self._run(request, await self._render(request.sync), wanted)

    async def _render(self, sync: SyncRequest) -> Rendered:
        result = self._state.fields.get("syncResult")
        choices = (HasSources.of(self._state.fields, "syncResult"), sync, self._setup.spec)
        sources = next((each for each in choices if each.blocks), self._setup.spec)
        revisions = revisions_in(result) or list(sync.revisions or filter(None, [sync.revision]))
        try:
            rendered = await self._deployment.render(sources, revisions)
        except (InvalidSpec, SourceError):
            self._state.pin(sources, revisions)  # so that automation knows what has failed
            raise
        self._state.pin(sources, rendered.revisions)
        return rendered

    async def _run(self, request: Request, rendered: Rendered, wanted: Rendered | None) -> None:
        sync, progress = request.sync, self._state.for_engine()
        comparison = await self._deployment.compare(rendered.manifests, self._options(sync))
        if sync.resources:
            comparison.pairs = [pair for pair in comparison.pairs if _is_selected(pair.key, sync)]
        with_hooks = not sync.resources and "apply" not in sync.sync_strategy
        operation = Operation(self._deployment.live, comparison, progress, with_hooks=with_hooks, save=self._save)
        # A wave that will never be healthy must not hold up its own fix. A hook is left to finish.
        runs_a_hook = any(each.hook and each.phase == Phase.RUNNING for each in progress.results)
        is_outdated = wanted is not None and wanted.digest != rendered.digest and self._is_superseded(request, wanted)
        if self._state.is_terminating or (is_outdated and not runs_a_hook):
            await operation.terminate()
            self._state.record(progress)
            reason = "Operation terminated" if self._state.is_terminating else "superseded by a newer revision or spec"
            self._end(Phase.FAILED, reason, may_retry=False)
            return
        if not sync.dry_run:
            self._draft.list_objects({pair.key: kind_of(pair.target) for pair in comparison.pairs if pair.target})
            self._draft.list_objects(operation.unfinished, hook=True)
            if not progress.results:
                await self._manage_namespace(comparison)
        await operation.step()
        self._state.record(progress)
        if progress.finished:
            self._end(progress.phase, progress.message)
            if progress.succeeded and not (sync.dry_run or sync.resources):
                self._state.add_to_history(self._setup.spec.revision_history_limit)

    def _options(self, sync: SyncRequest) -> SyncOptions:
        options = self._deployment.options(sync.sync_options, prune=sync.prune)
        forced = {"Force": "true"} if any(dig(each, "force") for each in sync.sync_strategy.values()) else {}
        options = replace(options, dry_run=sync.dry_run, settings={**options.settings, **forced})
        return with_approval(options, self._draft.manifest, self._state.fields["startedAt"])

    async def _save(self, progress: SyncState) -> None:
        """Only hooks need a record. For the other objects, comparing again shows what is left to do."""
        hooks = [(each.key, each.phase) for each in progress.results if each.hook]
        if hooks != self._saved_hooks and not progress.finished:
            self._saved_hooks = hooks
            self._state.record(progress)
            await self._draft.store(self._home)

    async def _manage_namespace(self, comparison: Comparison) -> None:
        metadata, name = self._setup.spec.sync_policy.managed_namespace_metadata, comparison.app.namespace
        key, cluster = _NAMESPACE.key(name), self._deployment.cluster
        is_declared = any(pair.key == key and pair.target for pair in comparison.pairs)
        if metadata is None or not name or is_declared or not comparison.options.is_on("CreateNamespace"):
            return
        if refusal := comparison.app.refusal(key) or self._setup.cluster.refusal(key):
            raise InvalidSpec(f"{key}: {refusal}")
        given = {field: metadata[field] for field in ("labels", "annotations") if metadata.get(field)}
        target = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name} | given}
        live = await apply_object(cluster, target, await cluster.get(_NAMESPACE, name))
        self._deployment.live.remember(key, live)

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


def _is_selected(key: Key, sync: SyncRequest) -> bool:
    return any(
        (each.group, each.kind, each.name) == (key.group, key.kind, key.name) and each.namespace in ("", key.namespace)
        for each in sync.resources
    )
