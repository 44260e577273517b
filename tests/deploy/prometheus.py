import json
import time
from urllib.parse import urlencode

from tests.support.services import fetch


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
