"""Sidekiq, which runs pipelines' scheduling, merges, imports and mail. It reads the same files as Puma."""

from kubebus_appserver.fields.workloads import Sidekiq
from kubebus_appserver.manifests import pod
from kubebus_appserver.manifests.pod import CONFIG_ENV, Component, PodInputs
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
    image, alive = inputs.edition_image("sidekiq"), pod.http_get("/liveness", SIDEKIQ_HEALTH)
    env = CONFIG_ENV | {
        "ENABLE_BOOTSNAP": "1",
        "GITALY_FEATURE_DEFAULT_ON": "1",
        "SIDEKIQ_CONCURRENCY": str(options.concurrency),
        "SIDEKIQ_TIMEOUT": str(options.timeout_seconds),
    }
    main = pod.container(
        "sidekiq",
        image,
        {"cpu": "900m", "memory": "2G"},
        env | _WORKER_ENV,
        [*pod.rails_mounts(), pod.mount("sidekiq-metrics", "/metrics"), *pod.mail_mounts(inputs.gitlab)],
        ports=pod.ports(SIDEKIQ_METRICS),
        startupProbe=pod.probe(alive, period=10, timeout=5, failures=60),
        livenessProbe=pod.probe(alive, delay=20, period=60, timeout=30, failures=3),
        readinessProbe=pod.probe(pod.http_get("/readiness", SIDEKIQ_HEALTH), period=10, timeout=2, failures=3),
        lifecycle=pod.before_stopping("pkill -f 'sidekiq'"),
    )
    return Component(
        SIDEKIQ,
        pod.rails_setup(inputs, inputs.files),
        init_containers=[pod.wait_for_schema(image, env)],
        containers=[main],
        volumes=[pod.memory_volume("sidekiq-metrics")],
        fields={"terminationGracePeriodSeconds": options.timeout_seconds + _REQUEUE_SECONDS},
    )
