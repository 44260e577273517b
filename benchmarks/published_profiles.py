"""How many of the profiles in some checkouts the worker accepts as they are written.

python -m benchmarks.published_profiles sveltos addon-controller demos
"""

import asyncio
import contextlib
import json
import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

from kubebus_engine import InputError, Manifest, dig, load_yaml
from kubebus_engine.manifests.files import Document
from kubebus_helm_template import build_worker
from kubebus_helm_template.models import ClusterProfile
from kubebus_runtime.offline.render import render

_FENCE = re.compile(r"^[ \t]*```[^\n]*\n(.*?)^[ \t]*```", re.MULTILINE | re.DOTALL)


def profiles_in(file: Path) -> Iterator[Manifest]:
    """Those of the version that Sveltos serves, in a YAML file or in a page's code blocks."""
    text = file.read_text(errors="replace")
    for block in map(textwrap.dedent, _FENCE.findall(text)) if file.suffix == ".md" else [text]:
        for part in re.split(r"(?m)^---.*$", block):
            with contextlib.suppress(InputError):
                found = load_yaml(part)
                is_profile = dig(found, "kind") in ("ClusterProfile", "Profile") and dig(found, "metadata", "name")
                if is_profile and dig(found, "apiVersion") == ClusterProfile.KIND.api_version:
                    yield found


async def main(folders: list[str]) -> None:
    files = sorted(
        file for each in folders for file in Path(each).rglob("*") if file.suffix in (".yaml", ".yml", ".md")
    )
    by_spec = {
        json.dumps(each.get("spec"), sort_keys=True): (file, each) for file in files for each in profiles_in(file)
    }
    accepted = 0
    for file, profile in by_spec.values():
        problems = (await render([build_worker()], [Document(profile, str(file), 1)])).problems
        accepted += not problems
        for problem in problems:
            print(problem)
    print(f"{accepted} of {len(by_spec)} distinct profiles are accepted")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
