"""Puma and Workhorse, in one Pod."""

from kubebus_appserver.manifests import pod
from kubebus_appserver.manifests.pod import CONFIG_ENV, TEMPLATES, Component, PodInputs
from kubebus_appserver.objects import APPSERVER, BLACKOUT_SECONDS, METRICS, PUMA, WORKHORSE
from kubebus_runtime import Manifest

# Despite its name, Rails reads WORKHORSE_ARCHIVE_CACHE_DISABLED. Without it, archives fill the Pod's disk.
_RAILS_ENV = CONFIG_ENV | {"ENABLE_BOOTSNAP": "1", "WORKHORSE_ARCHIVE_CACHE_DISABLED": "true"}
_SERVING_ENV = {"TMPDIR": "/tmp/gitlab", "SHUTDOWN_BLACKOUT_SECONDS": str(BLACKOUT_SECONDS)}
_GRACE_SECONDS = 75  # the blackout, then the 61 s in which Workhorse drains


def appserver(inputs: PodInputs) -> Component:
    return Component(
        APPSERVER,
        pod.rails_setup(inputs, inputs.files),
        init_containers=[pod.wait_for_schema(inputs.edition_image("webservice"), _RAILS_ENV)],
        containers=[_webservice(inputs), _workhorse(inputs)],
        volumes=[
            {"name": "workhorse-config", "configMap": {"name": inputs.gitlab.name_of("workhorse")}},
            {"name": "shared-upload-directory", "emptyDir": {}},
            pod.memory_volume("webservice-metrics"),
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
    metrics = pod.mount("webservice-metrics", "/metrics")
    alive, ready = (pod.http_get(f"{root}/-/{name}", PUMA.number) for name in ("liveness", "readiness"))
    return pod.container(
        "webservice",
        inputs.edition_image("webservice"),
        {"cpu": "300m", "memory": "2500M"},
        _RAILS_ENV | _SERVING_ENV | env,
        [*pod.rails_mounts(), *_shared_mounts(), metrics, *pod.mail_mounts(inputs.gitlab)],
        ports=pod.ports(PUMA, METRICS),
        startupProbe=pod.probe(alive, period=10, timeout=5, failures=60),
        livenessProbe=pod.probe(alive, delay=20, period=60, timeout=30, failures=3),
        readinessProbe=pod.probe(ready, period=5, timeout=2, failures=2),
        lifecycle=pod.before_stopping("pkill -SIGINT -o ruby"),
    )


def _workhorse(inputs: PodInputs) -> Manifest:
    env = {
        "GITLAB_WORKHORSE_AUTH_BACKEND": f"http://localhost:{PUMA.number}{inputs.gitlab.url.path}",
        "GITLAB_WORKHORSE_LISTEN_PORT": str(WORKHORSE.number),
        "GITLAB_WORKHORSE_LOG_FORMAT": "json",
    }
    healthy = {"exec": {"command": ["/scripts/healthcheck"]}}
    secrets = pod.mount("workhorse-secrets", "/etc/gitlab", read_only=True)
    return pod.container(
        "gitlab-workhorse",
        inputs.edition_image("workhorse"),
        {"cpu": "100m", "memory": "100M"},
        CONFIG_ENV | _SERVING_ENV | env,
        [pod.mount("workhorse-config", TEMPLATES), secrets, *_shared_mounts()],
        ports=pod.ports(WORKHORSE),
        livenessProbe=pod.probe(healthy, delay=20, period=60, timeout=30, failures=3),
        readinessProbe=pod.probe(healthy, period=10, timeout=2, failures=3),
        # If Workhorse stopped before Puma, the requests that still arrive would get 502.
        lifecycle=pod.before_stopping("sleep $SHUTDOWN_BLACKOUT_SECONDS"),
    )


def _shared_mounts() -> list[Manifest]:
    """Workhorse hands uploads to Rails by path."""
    return [pod.mount("shared-tmp", "/tmp"), pod.mount("shared-upload-directory", "/srv/gitlab/public/uploads/tmp")]
