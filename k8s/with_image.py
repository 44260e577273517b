"""Writes a kustomization that is another one with our image replaced: with_image OVERLAY IMAGE FOLDER."""

import json
import os
import sys
from pathlib import Path


def write_kustomization(overlay: Path, image: str, folder: Path) -> None:
    # A patch takes the reference whole, where `images` would need it split into name, tag and digest.
    patch = [{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": image}]
    target = {"kind": "Deployment", "labelSelector": "app.kubernetes.io/name=kubebus"}
    kustomization = {
        "resources": [os.path.relpath(overlay.resolve(), folder.resolve())],
        "patches": [{"target": target, "patch": json.dumps(patch)}],
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "kustomization.yaml").write_text(json.dumps(kustomization, indent=2))


if __name__ == "__main__":
    write_kustomization(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
