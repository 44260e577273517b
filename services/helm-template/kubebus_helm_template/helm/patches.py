"""Applies a profile's kustomize patches to what a chart or a policy has rendered."""

from collections import Counter, defaultdict
from pathlib import Path

from kubebus_engine import Key, Manifest, RunFailed, dig, dump_yaml, key_of, merge_patch, run_process, scratch
from kubebus_helm_template.helm import objects

_SECONDS = 120


async def patched(
    rendered: list[Manifest], patches: list[Manifest], kubectl: str, *, in_order: bool = False
) -> list[Manifest]:
    """Unless `in_order`, kustomize sorts the objects by kind."""
    kustomization: Manifest = {"patches": patches} | ({"sortOptions": {"order": "fifo"}} if in_order else {})
    result = []
    for batch in _batches([_with_name(each) for each in rendered]):
        with scratch() as folder:
            result += await _kustomize(batch, kustomization, kubectl, folder)
    return [_without_stand_in_name(each) for each in result]


def _batches(rendered: list[Manifest]) -> list[list[Manifest]]:
    """kustomize refuses two objects of one name, but a hook may share its name with another hook or an object."""
    seen, batches = Counter[Key](), defaultdict[int, list[Manifest]](list)
    for manifest in rendered:
        key = key_of(manifest)
        key = key._replace(namespace=key.namespace or "default")
        batches[seen[key]].append(manifest)
        seen[key] += 1
    return list(batches.values())


async def _kustomize(batch: list[Manifest], kustomization: Manifest, kubectl: str, folder: Path) -> list[Manifest]:
    (folder / "manifests.yaml").write_text(await objects.serialize(batch), encoding="utf-8")
    kustomization = {"resources": ["manifests.yaml"]} | kustomization
    (folder / "kustomization.yaml").write_text(dump_yaml(kustomization), encoding="utf-8")
    try:
        output = await run_process([kubectl, "kustomize", str(folder)], folder, {"HOME": str(folder)}, _SECONDS)
    except RunFailed as error:
        raise RunFailed(f"cannot apply the patches: {str(error).removeprefix('error: ')}") from None
    return await objects.parse(output.read_text(encoding="utf-8"))


def _with_name(manifest: Manifest) -> Manifest:
    """kustomize needs a name, so an object's `generateName` stands in for one."""
    prefix = dig(manifest, "metadata", "generateName")
    return merge_patch(manifest, {"metadata": {"name": prefix}}) if prefix and not key_of(manifest).name else manifest


def _without_stand_in_name(manifest: Manifest) -> Manifest:
    stands_in = key_of(manifest).name == dig(manifest, "metadata", "generateName")
    return merge_patch(manifest, {"metadata": {"name": None}}) if stands_in else manifest
