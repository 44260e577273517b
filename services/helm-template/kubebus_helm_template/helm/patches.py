"""Applies a profile's kustomize patches to what a chart has rendered."""

from kubebus_engine import Manifest, Sources, SourceSettings


async def patched(rendered: list[Manifest], patches: list[Manifest], kubectl: str) -> list[Manifest]:
    return await Sources(SourceSettings(kubectl=kubectl)).patched(rendered, patches)
