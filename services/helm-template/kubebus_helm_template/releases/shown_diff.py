"""Makes the diff of an upgrade fit for a ClusterReport, which more people can read than a Secret."""

from collections.abc import Iterator, Mapping
from typing import Any

from kubebus_engine import Key, redact
from kubebus_engine.core.redaction import MASK
from kubebus_engine.core.wording import listed
from kubebus_helm_template.helm.releases import Release
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.wanted.desired import Chart


def shown_diff(scope: Scope, chart: Chart, release: Release, diffs: Mapping[Key, str], limit: int) -> str:
    """Objects whose diff does not fit in `limit` characters are only named."""
    secrets = {*_private(chart.values, chart.shown_values), *_private(release.values, chart.shown_values)}
    # What such a patch held before is unknown, so it could not be masked.
    limit = limit if chart.patches == chart.shown_patches else 0
    shown, named = "", []
    for key, diff in diffs.items():
        if len(shown) + len(diff) > limit:
            named.append(str(key))
        else:
            shown += _masked(diff, scope, secrets)
    return shown + (scope.redact(f"these objects change too: {listed(named)}") if named else "")


def _masked(diff: str, scope: Scope, secrets: set[str]) -> str:
    """The first column is kept apart, so that no mask covers it."""
    lines = diff.removesuffix("\n").split("\n")
    texts = redact(scope.redact_manifest("\n".join(line[1:] for line in lines)), secrets).split("\n")
    if len(texts) != len(lines):  # a value of several lines became one mask
        texts = [redact(scope.redact_manifest(line[1:]), secrets) for line in lines]
    return "".join(f"{line[:1]}{text}\n" for line, text in zip(lines, texts, strict=True))


def _private(value: Any, public: Any) -> Iterator[str]:
    """The values that the profile does not set openly. A deployed one may be from a Secret that has since changed."""
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _private(each, public.get(name) if isinstance(public, dict) else None)
    elif isinstance(value, list):
        # Items may have moved, so only one that is still there as it was is known to be public.
        for item in value:
            yield from _private(item, item if isinstance(public, list) and item in public else None)
    elif public in (None, MASK) and not isinstance(value, bool | None):
        yield str(value)
