import json
import re
import time
from urllib.parse import urlencode

from tests.deploy.shipped import REPOSITORY
from tests.support.services import fetch
from tests.support.waiting import eventually


def ask(url, path, **parameters):
    return json.loads(fetch(f"{url}/api/v1/{path}?{urlencode(parameters)}"))["data"]


def values(url, query):
    """Every number that a graph of the last five minutes would show."""
    now = time.time()
    result = ask(url, "query_range", query=query, start=now - 300, end=now, step=1)["result"]
    return [float(value) for series in result for _, value in series["values"] if value != "NaN"]


def scraped(url, label):
    """That label's values, among the targets whose last scrape worked."""
    return {each["labels"].get(label) for each in ask(url, "targets")["activeTargets"] if each["health"] == "up"}


def assert_has_data(url, name, /, **choices):
    def filled(text):
        return re.sub(r"\$(\w+)", lambda match: (choices | {"__rate_interval": "1m"})[match[1]], text)

    dashboard = json.loads((REPOSITORY / "dashboards" / f"{name}.json").read_text())
    queries = [filled(target["expr"]) for panel in dashboard["panels"] for target in panel["targets"]]

    def none_is_empty():
        assert [query for query in queries if not values(url, query)] == []
        return queries

    eventually(none_is_empty, 20)
    for variable in dashboard["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", filled(variable["query"])).groups()
        assert choices[label] in ask(url, f"label/{label}/values", **{"match[]": series})
