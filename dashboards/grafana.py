"""As much of Grafana's dashboard model as ours use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_COLUMNS = 24
_HEIGHTS = {"stat": 4, "timeseries": 8, "table": 8}


@dataclass(frozen=True)
class Panel:
    """`queries` maps a legend to its PromQL. A stat turns red at `bad_from`, or under `bad_below`."""

    title: str
    description: str
    queries: Mapping[str, str]
    unit: str = "short"
    type: str = "timeseries"
    bad_from: float | None = None
    bad_below: float | None = None


def variable(name: str, series: str, *, many: bool = False) -> dict[str, Any]:
    """A choice among the values that the label `name` has in `series`."""
    choice = {"multi": True, "includeAll": True, "allValue": ".*", "current": {"text": "All", "value": "$__all"}}
    return {
        "name": name,
        "type": "query",
        "datasource": _SOURCE,
        "query": f"label_values({series}, {name})",
        "refresh": 2,
        "sort": 1,
    } | (choice if many else {})


def dashboard(name: str, rows: Sequence[Sequence[Panel]], variables: Sequence[dict[str, Any]] = ()) -> dict[str, Any]:
    panels: list[dict[str, Any]] = []
    top = 0
    for row in rows:
        width, height = _COLUMNS // len(row), _HEIGHTS[row[0].type]
        for column, panel in enumerate(row):
            place = {"x": column * width, "y": top, "w": width, "h": height}
            panels.append({"id": len(panels) + 1, "gridPos": place} | _panel(panel))
        top += height
    return {
        "uid": f"kubebus-{name}",
        "title": f"kubebus / {name}",
        "tags": ["kubebus"],
        "schemaVersion": 39,
        "graphTooltip": 1,
        "refresh": "10s",
        "time": {"from": "now-30m", "to": "now"},
        "links": [{"type": "dashboards", "tags": ["kubebus"], "keepTime": True}],
        "templating": {"list": [{"name": "datasource", "type": "datasource", "query": "prometheus"}, *variables]},
        "panels": panels,
    }


def _panel(panel: Panel) -> dict[str, Any]:
    form: dict[str, Any] = {"range": True} if panel.type == "timeseries" else {"instant": True, "range": False}
    defaults: dict[str, Any] = {"unit": panel.unit, "min": 0}
    rest: dict[str, Any] = {}
    if panel.type == "stat":
        defaults["thresholds"] = {"mode": "absolute", "steps": _steps(panel)}
        rest["options"] = {"graphMode": "none", "reduceOptions": {"calcs": ["lastNotNull"]}}
    elif panel.type == "table":
        form["format"] = "table"
        rest["transformations"] = [{"id": "organize", "options": {"excludeByName": {"Time": True, "Value": True}}}]
    else:
        defaults["custom"] = {"fillOpacity": 10}
        rest["options"] = {"tooltip": {"mode": "multi", "sort": "desc"}}
    return {
        "type": panel.type,
        "title": panel.title,
        "description": panel.description,
        "datasource": _SOURCE,
        "targets": [
            {"refId": chr(ord("A") + number), "expr": query, "legendFormat": legend} | form
            for number, (legend, query) in enumerate(panel.queries.items())
        ],
        "fieldConfig": {"defaults": defaults, "overrides": []},
    } | rest


def _steps(panel: Panel) -> list[dict[str, Any]]:
    if panel.bad_below is not None:
        return [{"color": "red", "value": None}, {"color": "green", "value": panel.bad_below}]
    alarm = [] if panel.bad_from is None else [{"color": "red", "value": panel.bad_from}]
    return [{"color": "green", "value": None}, *alarm]
