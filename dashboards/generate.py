"""The three dashboards. `make generate` writes them as JSON."""

from pathlib import Path

from dashboards.grafana import Panel, dashboard, variable

WORKER = '{worker="$worker"}'
PROCESS = '{job="kubebus", service="$worker"}'
APP = '{job=~"$job", name=~"$name"}'
BY_STAGE, STAGE = "namespace, pipeline, stage", "{{pipeline}} {{stage}}"
LEAD_TIME = "kubebus_promotion_lead_seconds_bucket"
AGENT = '{job=~"$job"}'


def rate(series: str, by: str) -> str:
    return f"sum by ({by}) (rate({series}[$__rate_interval]))"


def quantile(share: float, histogram: str, selector: str = "", by: str = "le") -> str:
    return f"histogram_quantile({share}, {rate(f'{histogram}_bucket{selector}', by)})"


def percentiles(title: str, description: str, histogram: str, selector: str) -> Panel:
    return Panel(title, description, {f"p{n}": quantile(n / 100, histogram, selector) for n in (50, 90, 99)}, "s")


def stat(
    title: str, description: str, query: str, unit: str = "none", *, bad_from: int | None = None, least: int = 0
) -> Panel:
    return Panel(title, description, {title: query}, unit, "stat", bad_from, least or None)


def apps_where(condition: str) -> str:
    """A count that is 0, and not empty, while no app matches."""
    return f'sum(argocd_app_info{{job=~"$job", name=~"$name", {condition}}} or 0 * argocd_app_info{APP})'


def in_a_day(condition: str) -> str:
    return f"sum by ({BY_STAGE}) (increase(kubebus_promotions_total{{{condition}}}[1d]))"


def or_zero(query: str) -> str:
    """Where no pipeline has delivered anything, there is no series."""
    return f"({query}) or on () vector(0)"


LATENCY = "From the watcher seeing a change to the end of the pass that wrote because of it. Empty while idle."
IN_A_PASS = "Reading, deciding and writing."
BY_STATE = "Roots, by how their last pass ended."
OUTCOMES = "Finished passes, by the state they ended in."
OLDEST = "How long the next message has waited for a free slot."

OVERVIEW = [
    [
        stat("Active watchers", "One is right.", "sum(kubebus_watcher_leader)", least=1),
        stat("Failing watches", "Kinds that cannot be listed.", "sum(1 - kubebus_watch_up)", bad_from=1),
        stat("Workers with no replica", "Their queues fill.", "sum(kubebus_worker_replicas == bool 0)", bad_from=1),
        stat("Ready", BY_STATE, 'sum(kubebus_roots{state="ready"})'),
        stat("Failed or stalled", BY_STATE, 'sum(kubebus_roots{state=~"failed|stalled"})', bad_from=1),
        stat("Oldest wait", OLDEST, "max(kubebus_queue_oldest_seconds)", "s", bad_from=60),
    ],
    [
        Panel(
            "Time from change to write",
            LATENCY,
            {
                f"{{{{worker}}}} p{n}": quantile(n / 100, "kubebus_change_to_write_seconds", by="worker, le")
                for n in (50, 99)
            },
            "s",
        ),
        Panel(
            "Time in a pass",
            IN_A_PASS,
            {f"{{{{worker}}}} p{n}": quantile(n / 100, "kubebus_pass_seconds", by="worker, le") for n in (50, 99)},
            "s",
        ),
        Panel("Queue depth", "Messages that wait for a slot.", {"{{worker}}": "max by (worker) (kubebus_queue_depth)"}),
        Panel("Oldest wait by worker", OLDEST, {"{{worker}}": "max by (worker) (kubebus_queue_oldest_seconds)"}, "s"),
    ],
    [
        Panel("Outcomes", OUTCOMES, {"{{outcome}}": rate("kubebus_passes_total", "outcome")}, "ops"),
        Panel("Objects by readiness", BY_STATE, {"{{state}}": "sum by (state) (kubebus_roots)"}),
        Panel(
            "API requests",
            "To the API server that kubebus runs against.",
            {"{{service}}": rate("kubebus_api_requests_total", "service")},
            "reqps",
        ),
    ],
    [
        Panel(
            "Deploy frequency",
            "Promotions that have passed a Stage in the last day.",
            {STAGE: or_zero(in_a_day('phase="Succeeded"'))},
        ),
        Panel(
            "Lead time",
            "The median time from a tag's build until it has passed the Stage, over the last day.",
            {STAGE: or_zero(f"histogram_quantile(0.5, sum by ({BY_STAGE}, le) (increase({LEAD_TIME}[1d]))) >= 0")},
            "s",
        ),
        Panel(
            "Failures and rollbacks",
            "In the last day.",
            {
                f"{STAGE} failed": or_zero(in_a_day('phase="Failed"')),
                f"{STAGE} rolled back": or_zero(in_a_day('phase="Succeeded", trigger="Rollback"')),
            },
        ),
        Panel("Promotions under way", "By phase.", {"{{phase}}": or_zero("count by (phase) (kubebus_promotion_info)")}),
    ],
    [
        Panel("Watch state", "1 while a kind's watch works.", {"{{kind}}": "min by (kind) (kubebus_watch_up)"}),
        Panel("Changes", "What the watches have shown.", {"{{kind}}": rate("kubebus_changes_total", "kind")}, "ops"),
        Panel("Watched objects", "Metadata in the cache.", {"{{kind}}": "max by (kind) (kubebus_watched_objects)"}),
    ],
]

ONE_WORKER = [
    [
        stat("Replicas", "Those that have registered lately.", f"max(kubebus_worker_replicas{WORKER})", least=1),
        stat("Roots", "The objects that it reconciles.", f"sum(kubebus_roots{WORKER})"),
        stat("Passes running", "In all replicas.", f"sum(kubebus_passes_running{WORKER})"),
        stat("Oldest wait", OLDEST, f"max(kubebus_queue_oldest_seconds{WORKER})", "s", bad_from=60),
    ],
    [
        percentiles("Time from change to write", LATENCY, "kubebus_change_to_write_seconds", WORKER),
        percentiles("Time in a pass", IN_A_PASS, "kubebus_pass_seconds", WORKER),
        Panel(
            "Queue",
            "Held back are routine passes, which wait for a shallow queue so that fresh changes go first.",
            {
                "waiting": f"max(kubebus_queue_depth{WORKER})",
                "running or to be retried": f"max(kubebus_queue_unacked{WORKER})",
                "held back": f"max(kubebus_queue_held_back{WORKER})",
            },
        ),
    ],
    [
        Panel("Outcomes", OUTCOMES, {"{{outcome}}": rate(f"kubebus_passes_total{WORKER}", "outcome")}, "ops"),
        Panel("Objects by readiness", BY_STATE, {"{{state}}": f"sum by (state) (kubebus_roots{WORKER})"}),
        Panel(
            "Messages",
            "Why the watcher woke this worker, and messages that did not end in a pass.",
            {
                "{{cause}}": rate(f"kubebus_wakes_total{WORKER}", "cause"),
                "set aside: {{reason}}": rate(f"kubebus_messages_set_aside_total{WORKER}", "reason"),
            },
            "ops",
        ),
    ],
    [
        Panel(
            "API requests",
            "Code 0 is no answer. 404 and 409 are part of normal work.",
            {"{{verb}} {{code}}": rate(f"kubebus_api_requests_total{PROCESS}", "verb, code")},
            "reqps",
        ),
        Panel(
            "CPU",
            "Cores, without child processes.",
            {"{{instance}}": rate(f"process_cpu_seconds_total{PROCESS}", "instance")},
        ),
        Panel(
            "Memory",
            "Resident, without child processes.",
            {"{{instance}}": f"process_resident_memory_bytes{PROCESS}"},
            "bytes",
        ),
    ],
]

SYNC = [
    [
        stat("Apps", "Each Application, and each `kubebus sync --watch`.", f"count(argocd_app_info{APP})"),
        stat("Not synced", "The cluster differs from the files.", apps_where('sync_status!="Synced"'), bad_from=1),
        stat("Degraded or missing", "By health.", apps_where('health_status=~"Degraded|Missing"'), bad_from=1),
        stat(
            "Connected",
            "0 if an agent cannot load its cluster.",
            f"min(argocd_cluster_connection_status{AGENT})",
            least=1,
        ),
    ],
    [
        Panel(
            "Apps now",
            "Sync status, health and any operation under way.",
            {"apps": f"max by (name, dest_namespace, sync_status, health_status, operation) (argocd_app_info{APP})"},
            type="table",
        ),
        Panel(
            "Finished syncs",
            "Since each agent started.",
            {"{{name}} {{phase}}": f"sum by (name, phase) (argocd_app_sync_total{APP})"},
        ),
    ],
    [
        percentiles("Time in a round", "Comparing the files with the cluster.", "argocd_app_reconcile", AGENT),
        Panel(
            "API requests",
            "An unchanged round makes none for its objects.",
            {"{{verb}} {{response_code}}": rate(f"argocd_app_k8s_request_total{AGENT}", "verb, response_code")},
            "reqps",
        ),
    ],
    [
        Panel(
            "Cache",
            "What each agent watches.",
            {
                "{{instance}} objects": f"argocd_cluster_api_resource_objects{AGENT}",
                "{{instance}} kinds": f"argocd_cluster_api_resources{AGENT}",
            },
        ),
        Panel("Watch events", "By kind.", {"{{kind}}": rate(f"argocd_cluster_events_total{AGENT}", "kind")}, "ops"),
    ],
]


def generated() -> dict[Path, str]:
    apps = [variable("job", "argocd_app_info", many=True), variable("name", f"argocd_app_info{AGENT}", many=True)]
    definitions = {
        "overview": (OVERVIEW, []),
        "worker": (ONE_WORKER, [variable("worker", "kubebus_worker_replicas")]),
        "sync": (SYNC, apps),
    }
    return {Path(__file__).with_name(f"{name}.json"): dashboard(name, *parts) for name, parts in definitions.items()}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
