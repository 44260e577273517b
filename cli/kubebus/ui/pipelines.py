"""The pipelines that the page shows. Where there are too many, those with something under way come first."""

from collections.abc import Sequence
from typing import Any

MAX_PIPELINES = 20


def shown_pipelines(pipelines: Sequence[dict[str, Any]], words: Sequence[str]) -> dict[str, Any]:
    """The page's filter narrows them, unless it matches none: it may be meant for other roots."""
    named = [each for each in pipelines if all(word in f"{each['namespace']}/{each['name']}" for word in words)]
    chosen = sorted(named or pipelines, key=_is_at_rest)
    return {"pipelines": chosen[:MAX_PIPELINES], "more": len(chosen[MAX_PIPELINES:])}


def _is_at_rest(pipeline: dict[str, Any]) -> bool:
    phases = {stage["promotion"]["phase"] for stage in pipeline["stages"] if stage["promotion"]}
    return phases <= {"Succeeded", "Recorded"} and not any(each["problem"] for each in (pipeline, *pipeline["stages"]))
