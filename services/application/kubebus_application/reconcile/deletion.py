"""An Application's finalizers, which are Argo CD's own: delete hooks before and after, and the objects between."""

from collections.abc import Sequence
from dataclasses import replace

from kubebus_application.models import RESOURCES_FINALIZER, InvalidSpec, epoch
from kubebus_application.reconcile.deployment import Deployment, with_approval
from kubebus_application.reconcile.status import Draft
from kubebus_engine import (
    Cluster,
    Manifest,
    Operation,
    SourceError,
    SyncOptions,
    SyncPhase,
    SyncState,
    Teardown,
    finalizers_of,
    hook_phases,
)

_HOOK_FINALIZERS = {
    phase: (f"{name}.argocd.argoproj.io", f"{name}.argocd.argoproj.io/cleanup")
    for phase, name in (
        (SyncPhase.PRE_DELETE, "pre-delete-finalizer"),
        (SyncPhase.POST_DELETE, "post-delete-finalizer"),
    )
}
_RESOURCE_FINALIZERS = tuple(RESOURCES_FINALIZER + suffix for suffix in ("", "/foreground", "/background"))
FINALIZERS = (*_RESOURCE_FINALIZERS, *(name for names in _HOOK_FINALIZERS.values() for name in names))


class DeletionFailed(Exception):
    pass


def follow_delete_hooks(draft: Draft, manifests: Sequence[Manifest]) -> None:
    """An Application has a hook finalizer for as long as it renders such a hook."""
    phases = {phase for each in manifests for phase in hook_phases(each)}
    for phase, names in _HOOK_FINALIZERS.items():
        draft.set_finalizers(add=names if phase in phases else (), remove=() if phase in phases else names)


class Deletion:
    def __init__(self, deployment: Deployment, draft: Draft, home: Cluster) -> None:
        self._deployment, self._draft, self._home = deployment, draft, home
        self._since = draft.manifest["metadata"]["deletionTimestamp"]

    async def step(self) -> str | None:
        """Returns what it is waiting for, or None once the finalizers are off. Raises DeletionFailed."""
        manifests = await self._manifests()
        teardown = self._teardown(manifests)
        if waiting := await self._run_hooks(SyncPhase.PRE_DELETE, manifests):
            return waiting
        deletes = self._is_held(*_RESOURCE_FINALIZERS)
        if deletes and not await teardown.run():
            return self._obstacle(teardown)
        if waiting := await self._run_hooks(SyncPhase.POST_DELETE, manifests):
            return waiting
        if deletes:
            await teardown.delete_what_hooks_needed()
            if not teardown.report.complete:
                return self._obstacle(teardown)
        self._draft.set_finalizers(remove=FINALIZERS)
        return None

    async def _manifests(self) -> list[Manifest]:
        """They are needed for hooks, and to find the objects of an Application that was restored without status."""
        has_hooks = self._is_held(*(names[0] for names in _HOOK_FINALIZERS.values()))
        if self._deployment.inventory and not has_hooks:
            return []
        try:
            manifests = (await self._deployment.render_spec()).manifests
        except (InvalidSpec, SourceError) as error:
            if has_hooks:
                raise DeletionFailed(f"its delete hooks cannot be rendered: {error}") from None
            return []
        await self._deployment.compare(manifests, self._deployment.options())  # reads each of them
        return manifests

    def _teardown(self, manifests: list[Manifest]) -> Teardown:
        setup, options = self._deployment.setup, self._deployment.options()
        propagation = "background" if self._is_held(f"{RESOURCES_FINALIZER}/background") else "foreground"
        options = replace(options, timeout=0, settings={**options.settings, "PrunePropagationPolicy": propagation})
        # An Application can be among its own objects.
        app = replace(setup.app, is_managed=lambda entry: entry.key != setup.key and setup.app.manages(entry))
        return Teardown(
            self._deployment.live, app, with_approval(options, self._draft.manifest, self._since), manifests
        )

    async def _run_hooks(self, phase: SyncPhase, manifests: list[Manifest]) -> str | None:
        """Nothing records their progress but the hooks themselves, so every pass uses the same id and names."""
        if not self._is_held(_HOOK_FINALIZERS[phase][0]):
            return None
        hooks = [each for each in manifests if phase in hook_phases(each)]
        comparison = await self._deployment.compare(hooks, SyncOptions(timeout=float("inf")))
        comparison.live_hooks = []  # the sync's own are not this operation's to release
        uid = self._draft.manifest["metadata"]["uid"]
        state = SyncState("deleted", started=int(epoch(self._since)), id=uid[:12])

        async def save(_: SyncState) -> None:
            await self._draft.store(self._home)

        operation = Operation(self._deployment.live, comparison, state, phases=[phase], save=save)
        if phase == SyncPhase.PRE_DELETE:
            self._draft.list_objects(operation.unfinished, hook=True)
        await operation.step()
        if not state.finished:
            return state.message
        if not state.succeeded:
            raise DeletionFailed(f"a {phase} hook failed: {state.message}")
        self._draft.set_finalizers(remove=_HOOK_FINALIZERS[phase])
        if self._is_held(*FINALIZERS):
            await self._draft.store(self._home)
        return None

    def _obstacle(self, teardown: Teardown) -> str:
        if teardown.report.errors:
            raise DeletionFailed("; ".join(teardown.report.errors))
        return f"waiting for {teardown.report.remaining[0]} to go"

    def _is_held(self, *names: str) -> bool:
        return any(name in names for name in finalizers_of(self._draft.manifest))
