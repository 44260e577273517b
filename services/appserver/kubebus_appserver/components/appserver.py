"""Puma and Workhorse, in one Pod."""

from kubebus_appserver.manifests.pod import (
    CONFIG_ENV,
    TEMPLATES,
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
from kubebus_appserver.objects import APPSERVER, BLACKOUT_SECONDS, METRICS, PUMA, WORKHORSE
from kubebus_runtime import Manifest

# Despite its name, Rails reads WORKHORSE_ARCHIVE_CACHE_DISABLED. Without it, archives fill the Pod's disk.
_RAILS_ENV = CONFIG_ENV | {"ENABLE_BOOTSNAP": "1", "WORKHORSE_ARCHIVE_CACHE_DISABLED": "true"}
_SERVING_ENV = {"TMPDIR": "/tmp/gitlab", "SHUTDOWN_BLACKOUT_SECONDS": str(BLACKOUT_SECONDS)}
_GRACE_SECONDS = 75  # the blackout, then the 61 s in which Workhorse drains


def appserver(inputs: PodInputs) -> Component:
    return Component(
        APPSERVER,
        rails_setup(inputs, inputs.files),
        init_containers=[wait_for_schema(inputs.edition_image("webservice"), _RAILS_ENV)],
        containers=[_webservice(inputs), _workhorse(inputs)],
        volumes=[
            {"name": "workhorse-config", "configMap": {"name": inputs.gitlab.name_of("workhorse")}},
            {"name": "shared-upload-directory", "emptyDir": {}},
            memory_volume("webservice-metrics"),
        ],
        fields={"terminationGracePeriodSeconds": _GRACE_SECONDS},
    )


def _webservice(inputs: PodInputs) -> Manifest:
    root = inputs.gitlab.url.path
    env = {
        "GITLAB_WEBSERVER": "puma",
        "INTERNAL_PORT": str(PUMA.number),
        "WORKER_PROCESSES": "2",
        "WORKER_TIMEOUT": "60",
        "PUMA_THREADS_MIN": "4",
        "PUMA_THREADS_MAX": "4",
        "DISABLE_PUMA_WORKER_KILLER": "true",
        "prometheus_multiproc_dir": "/metrics",
        **({"RAILS_RELATIVE_URL_ROOT": root} if root else {}),
    }
    alive, ready = (http_get(f"{root}/-/{name}", PUMA.number) for name in ("liveness", "readiness"))
    return container(
        "webservice",
        inputs.edition_image("webservice"),
        {"cpu": "300m", "memory": "2500M"},
        _RAILS_ENV | _SERVING_ENV | env,
        [*rails_mounts(), *_shared_mounts(), mount("webservice-metrics", "/metrics"), *mail_mounts(inputs.gitlab)],
        ports=ports(PUMA, METRICS),
        startupProbe=probe(alive, period=10, timeout=5, failures=60),
        livenessProbe=probe(alive, delay=20, period=60, timeout=30, failures=3),
        readinessProbe=probe(ready, period=5, timeout=2, failures=2),
        lifecycle=before_stopping("pkill -SIGINT -o ruby"),
    )


def _workhorse(inputs: PodInputs) -> Manifest:
    env = {
        "GITLAB_WORKHORSE_AUTH_BACKEND": f"http://localhost:{PUMA.number}{inputs.gitlab.url.path}",
        "GITLAB_WORKHORSE_LISTEN_PORT": str(WORKHORSE.number),
        "GITLAB_WORKHORSE_LOG_FORMAT": "json",
    }
    healthy = {"exec": {"command": ["/scripts/healthcheck"]}}
    own_mounts = [mount("workhorse-config", TEMPLATES), mount("workhorse-secrets", "/etc/gitlab", read_only=True)]
    return container(
        "gitlab-workhorse",
        inputs.edition_image("workhorse"),
        {"cpu": "100m", "memory": "100M"},
        CONFIG_ENV | _SERVING_ENV | env,
        [*own_mounts, *_shared_mounts()],
        ports=ports(WORKHORSE),
        livenessProbe=probe(healthy, delay=20, period=60, timeout=30, failures=3),
        readinessProbe=probe(healthy, period=10, timeout=2, failures=3),
        # If Workhorse stopped before Puma, the requests that still arrive would get 502.
        lifecycle=before_stopping("sleep $SHUTDOWN_BLACKOUT_SECONDS"),
    )


def _shared_mounts() -> list[Manifest]:
    """Workhorse hands uploads to Rails by path."""
    return [mount("shared-tmp", "/tmp"), mount("shared-upload-directory", "/srv/gitlab/public/uploads/tmp")]
