"""Compares our health with what Argo CD's fixtures expect, with its scripts and without.

Usage: python -m benchmarks.health_fixtures ARGO_CD/resource_customizations
"""

import sys
import time
from collections import Counter
from pathlib import Path

from kubebus_engine import HealthScripts, health_of, load_yaml
from kubebus_engine.manifests.files import read_documents


def fixtures(folder):
    """Each object, with the status that Argo CD expects of it."""
    for listing in sorted(folder.rglob("health_test.yaml")):
        for case in load_yaml(listing.read_text())["tests"]:
            if "inputPath" in case:
                document = read_documents([listing.parent / case["inputPath"]], need_names=False)[0]
                yield document.manifest, case["healthStatus"]["status"]


def main(folder):
    cases = list(fixtures(folder))
    for title, scripts in (("With its scripts", HealthScripts.from_folder(folder)), ("Without scripts", {})):
        started = time.perf_counter()
        found = [health_of(manifest, scripts) for manifest, _ in cases]
        milliseconds = (time.perf_counter() - started) * 1000 / len(cases)
        pairs = Counter(
            (expected, health.status if health else "no health")
            for (_, expected), health in zip(cases, found, strict=True)
        )
        agreed = sum(count for (expected, ours), count in pairs.items() if expected == ours)
        print(f"{title}: {agreed} of {len(cases)} agree ({agreed / len(cases):.1%}), {milliseconds:.2f} ms each")
        for (expected, ours), count in sorted(pairs.items()):
            if expected != ours:
                print(f"  {count:4} {expected} called {ours}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
