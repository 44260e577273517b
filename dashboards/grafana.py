"""Builds dashboards with Grafana's own SDK, whose classes are generated from Grafana's schemas."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from grafana_foundation_sdk.builders import common, prometheus, stat, table, timeseries
from grafana_foundation_sdk.builders import dashboard as build
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.common import BigValueGraphMode, DataSourceRef, SortOrder, TooltipDisplayMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

_SOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")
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


def variable(name: str, series: str, *, many: bool = False) -> build.QueryVariable:
    """A choice among the values that the label `name` has in `series`."""
    choice = (
        build.QueryVariable(name)
        .datasource(_SOURCE)
        .query(f"label_values({series}, {name})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(model.VariableSort.ALPHABETICAL_ASC)
    )
    if many:
        choice.multi(True).include_all(True).all_value(".*").current(model.VariableOption(text="All", value="$__all"))
    return choice


def dashboard(name: str, rows: Sequence[Sequence[Panel]], variables: Sequence[build.QueryVariable] = ()) -> str:
    """The dashboard's JSON. The panels of a row share its width."""
    siblings = build.DashboardLink("kubebus").type(model.DashboardLinkType.DASHBOARDS).tags(["kubebus"]).keep_time(True)
    siblings.build().placement = None  # above the panels; the SDK's default hides them in a menu
    board = (
        build.Dashboard(f"kubebus / {name}")
        .uid(f"kubebus-{name}")
        .tags(["kubebus"])
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .refresh("10s")
        .time("now-30m", "now")
        .link(siblings)
        .variables([build.DatasourceVariable("datasource").type("prometheus"), *variables])
    )
    number = top = 0
    for row in rows:
        width, height = _COLUMNS // len(row), _HEIGHTS[row[0].type]
        for column, panel in enumerate(row):
            number += 1
            board.with_panel(
                _visualization(panel)
                .id(number)
                .grid_pos(model.GridPos(x=column * width, y=top, w=width, h=height))
                .title(panel.title)
                .description(panel.description)
                .datasource(_SOURCE)
                .targets([*_queries(panel)])
                .unit(panel.unit)
                .min(0)
            )
        top += height
    return JSONEncoder(indent=2).encode(board.build()) + "\n"


def _visualization(panel: Panel) -> stat.Panel | table.Panel | timeseries.Panel:
    if panel.type == "stat":
        return (
            stat.Panel()
            .graph_mode(BigValueGraphMode.NONE)
            .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
            .thresholds(build.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(_thresholds(panel)))
        )
    if panel.type == "table":
        hidden = {"excludeByName": {"Time": True, "Value": True}}
        return table.Panel().with_transformation(model.DataTransformerConfig("organize", options=hidden))
    return (
        timeseries.Panel()
        .fill_opacity(10)
        .legend(common.VizLegendOptions().show_legend(True))
        .tooltip(common.VizTooltipOptions().mode(TooltipDisplayMode.MULTI).sort(SortOrder.DESCENDING))
    )


def _queries(panel: Panel) -> list[prometheus.Dataquery]:
    queries = []
    for number, (legend, expression) in enumerate(panel.queries.items()):
        query = prometheus.Dataquery().ref_id(chr(ord("A") + number)).expr(expression).legend_format(legend)
        if panel.type == "table":
            query.format(PromQueryFormat.TABLE)
        queries.append(query.range() if panel.type == "timeseries" else query.instant())
    return queries


def _thresholds(panel: Panel) -> list[model.Threshold]:
    if panel.bad_below is not None:
        return [model.Threshold(None, "red"), model.Threshold(panel.bad_below, "green")]
    alarm = [] if panel.bad_from is None else [model.Threshold(panel.bad_from, "red")]
    return [model.Threshold(None, "green"), *alarm]
