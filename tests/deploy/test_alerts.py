"""Each alert, under promtool: it fires on trouble once that has lasted, and stays silent otherwise."""

import json

import pytest

from kubebus_engine import load_yaml
from tests.deploy.shipped import REPOSITORY, run, tool

FILE = REPOSITORY / "dashboards" / "alerts.yaml"
RULES = {rule["alert"]: rule for group in load_yaml(FILE.read_text())["groups"] for rule in group["rules"]}
REQUESTS = 'kubebus_api_requests_total{service="routes", verb="get", resource="secrets", code="%s"}'
BUCKET = 'kubebus_change_to_write_seconds_bucket{worker="routes", le="%s"}'

# Alert: the minutes after which it fires, then each series with its values when well and in trouble.
# "a+b" starts at a and grows by b each minute.
CASES = {
    "KubebusNoActiveWatcher": (
        3,
        {
            'kubebus_watcher_leader{instance="a"}': ("1+0", "0+0"),
            'kubebus_watcher_leader{instance="b"}': ("0+0", "0+0"),
        },
    ),
    "KubebusWorkerAbsent": (5, {'kubebus_worker_replicas{worker="routes"}': ("1+0", "0+0")}),
    "KubebusReplicaDown": (10, {'up{job="kubebus"}': ("1+0", "0+0"), 'up{job="other"}': ("0+0", "0+0")}),
    "KubebusWatchDown": (10, {'kubebus_watch_up{kind="Secret"}': ("1+0", "0+0")}),
    "KubebusBusFull": (2, {'kubebus_bus_full{instance="a"}': ("0+0", "1+0")}),
    "KubebusStreamsUnderReplicated": (10, {'kubebus_streams_under_replicated{instance="a"}': ("0+0", "5+0")}),
    "KubebusQueueStuck": (5, {'kubebus_queue_oldest_seconds{worker="routes"}': ("200+0", "301+60")}),
    "KubebusSlowToWrite": (
        16,
        {BUCKET % 60: ("0+95", "0+80"), BUCKET % 300: ("0+100", "0+100"), BUCKET % "+Inf": ("0+100", "0+100")},
    ),
    "KubebusRootsFailing": (
        15,
        {'kubebus_roots{state="failed"}': ("0+0", "1+0"), 'kubebus_roots{state="ready"}': ("9+0", "9+0")},
    ),
    "KubebusRootsBlocked": (
        60,
        {'kubebus_roots{state="stalled"}': ("0+0", "1+0"), 'kubebus_roots{state="paused"}': ("9+0", "9+0")},
    ),
    "KubebusForbidden": (16, {REQUESTS % 403: ("7+0", "0+1"), REQUESTS % 404: ("0+9", "0+9")}),
    "KubebusApiErrors": (11, {REQUESTS % 503: ("0+5", "0+20"), REQUESTS % 404: ("0+95", "0+80")}),
    "KubebusAppNotSynced": (
        15,
        {
            'argocd_app_info{job="kubebus-sync", name="shop", sync_status="OutOfSync"}': (None, "1+0"),
            'argocd_app_info{job="kubebus-sync", name="web", sync_status="Synced"}': ("1+0", "1+0"),
            'argocd_app_info{job="kubebus", name="manual", autosync_enabled="false", sync_status="OutOfSync"}': (
                "1+0",
                "1+0",
            ),
            'argocd_app_info{job="argocd", name="theirs", sync_status="OutOfSync"}': ("1+0", "1+0"),
        },
    ),
    "KubebusPromotionStuck": (
        10,
        {
            'kubebus_promotion_info{promotion="a", phase="Deploying"}': (None, "1+0"),
            'kubebus_promotion_info{promotion="b", phase="AwaitingApproval"}': ("1+0", "1+0"),
        },
    ),
    "KubebusAppDegraded": (
        15,
        {'argocd_app_info{job="kubebus", name="shop", health_status="Degraded"}': (None, "1+0")},
    ),
}


@pytest.mark.parametrize("alert", RULES)
def test_an_alert_fires_only_on_lasting_trouble(alert, tmp_path):
    minutes, series = CASES[alert]

    def scenario(side, firing):
        query = f'count(ALERTS{{alertname="{alert}", alertstate="firing"}}) or vector(0)'
        return {
            "interval": "1m",
            "input_series": [
                {"series": name, "values": f"{both[side]}x90"} for name, both in series.items() if both[side]
            ],
            "promql_expr_test": [
                {"expr": query, "eval_time": f"{minute}m", "exp_samples": [{"labels": "{}", "value": count}]}
                for minute, count in firing.items()
            ],
        }

    tests = [scenario(0, {minutes: 0, 80: 0}), scenario(1, {minutes - 1: 0, minutes: 1})]
    (tmp_path / "test.json").write_text(json.dumps({"rule_files": [str(FILE)], "tests": tests}))
    run(tool("promtool"), "test", "rules", tmp_path / "test.json")


def test_the_rules_are_valid_and_say_what_to_do():
    run(tool("promtool"), "check", "rules", FILE)
    assert CASES.keys() == RULES.keys()
    assert all(rule["annotations"].keys() == {"summary", "description"} for rule in RULES.values())
