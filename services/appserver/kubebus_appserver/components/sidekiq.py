"""Sidekiq, which runs pipelines' scheduling, merges, imports and mail. It reads the same files as Puma."""

from kubebus_appserver.fields.workloads import Sidekiq
from kubebus_appserver.manifests.pod import (
    CONFIG_ENV,
    Component,
    PodInputs,
    before_stopping,
    container,
    http_get,
    mail_mounts,
    memory_volume,
    mount,
    ports,
    probe,
    rails_mounts,
    rails_setup,
    wait_for_schema,
)
from kubebus_appserver.objects import SIDEKIQ, SIDEKIQ_HEALTH, SIDEKIQ_METRICS

_WORKER_ENV = {
    "prometheus_multiproc_dir": "/metrics",
    "SIDEKIQ_DAEMON_MEMORY_KILLER": "1",
    "SIDEKIQ_MEMORY_KILLER_MAX_RSS": "2000000",
    "SIDEKIQ_MEMORY_KILLER_CHECK_INTERVAL": "3",
    "SIDEKIQ_MEMORY_KILLER_GRACE_TIME": "900",
    "SIDEKIQ_MEMORY_KILLER_SHUTDOWN_WAIT": "30",
}
# After its timeout, Sidekiq still has to put the unfinished jobs back in their queues.
_REQUEUE_SECONDS = 5


def sidekiq(inputs: PodInputs, options: Sidekiq) -> Component:
    image, alive = inputs.edition_image("sidekiq"), http_get("/liveness", SIDEKIQ_HEALTH)
    env = CONFIG_ENV | {
        "ENABLE_BOOTSNAP": "1",
        "GITALY_FEATURE_DEFAULT_ON": "1",
        "SIDEKIQ_CONCURRENCY": str(options.concurrency),
        "SIDEKIQ_TIMEOUT": str(options.timeout_seconds),
    }
    main = container(
        "sidekiq",
        image,
        {"cpu": "900m", "memory": "2G"},
        env | _WORKER_ENV,
        [*rails_mounts(), mount("sidekiq-metrics", "/metrics"), *mail_mounts(inputs.gitlab)],
        ports=ports(SIDEKIQ_METRICS),
        startupProbe=probe(alive, period=10, timeout=5, failures=60),
        livenessProbe=probe(alive, delay=20, period=60, timeout=30, failures=3),
        readinessProbe=probe(http_get("/readiness", SIDEKIQ_HEALTH), period=10, timeout=2, failures=3),
        lifecycle=before_stopping("pkill -f 'sidekiq'"),
    )
    return Component(
        SIDEKIQ,
        rails_setup(inputs, inputs.files),
        init_containers=[wait_for_schema(image, env)],
        containers=[main],
        volumes=[memory_volume("sidekiq-metrics")],
        fields={"terminationGracePeriodSeconds": options.timeout_seconds + _REQUEUE_SECONDS},
    )
