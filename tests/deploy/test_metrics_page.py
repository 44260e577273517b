"""docs/metrics.md against the code and the rules."""

import re

from prometheus_client.metrics import MetricWrapperBase

from kubebus_applicationset import metrics as delivery_metrics
from kubebus_engine import load_yaml
from kubebus_helm_template import metrics as helm_metrics
from kubebus_runtime.api.outcome import State
from kubebus_runtime.controller import metrics as worker_metrics
from kubebus_watcher import metrics as watcher_metrics
from kubebus_webhook import metrics as webhook_metrics
from tests.deploy.shipped import REPOSITORY

PAGE = (REPOSITORY / "docs" / "metrics.md").read_text()
RULES = load_yaml((REPOSITORY / "dashboards" / "alerts.yaml").read_text())["groups"][0]["rules"]
EXPORTED = {
    each._name + "_total" * (each._type == "counter"): (each._type, each._labelnames)
    for module in (worker_metrics, watcher_metrics, webhook_metrics, helm_metrics, delivery_metrics)
    for each in vars(module).values()
    if isinstance(each, MetricWrapperBase)
} | {delivery_metrics.INFO: ("gauge", delivery_metrics.INFO_LABELS)}


def rows(first_cell):
    lines = re.findall(rf"^\| `{first_cell}` \|.*", PAGE, re.MULTILINE)
    return [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines]


def test_every_metric_is_listed_with_its_type_and_labels():
    listed = {name: (kind, tuple(re.findall(r"\w+", labels))) for name, kind, labels, _ in rows(r"kubebus_\w+")}
    assert listed == EXPORTED


def test_no_label_can_grow_with_the_number_of_objects():
    bounded = {"worker", "kind", "outcome", "state", "reason", "cause", "type", "verb", "resource", "code", "field"}
    bounded.add("group")  # the watcher names only the largest groups
    # Delivery's are by Stage, and only for one that has had a Promotion.
    others = [labels for name, (_, labels) in EXPORTED.items() if not name.startswith("kubebus_promotion")]
    assert {label for labels in others for label in labels} <= bounded


def test_every_state_is_listed():
    assert [row[0] for row in rows("[a-z]+")] == [state.value for state in State]


def test_every_alert_is_listed_with_its_severity_and_delay():
    assert [row[:3] for row in rows(r"Kubebus\w+")] == [
        [rule["alert"], rule["labels"]["severity"], rule["for"]] for rule in RULES
    ]


def test_alerts_use_only_metrics_that_exist():
    used = {name.removesuffix("_bucket") for rule in RULES for name in re.findall(r"kubebus_\w+", rule["expr"])}
    assert used and used <= EXPORTED.keys()
