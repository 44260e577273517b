"""The Deployment: Puma and Workhorse in one Pod."""

from kubebus_appserver.manifests.config import BLACKOUT_SECONDS
from kubebus_appserver.manifests.pod import (
    CONFIG_ENV,
    TEMPLATES,
    PodInputs,
    container,
    memory_volume,
    mount,
    patched,
    pod_template,
    rails_mounts,
)
from kubebus_appserver.objects import (
    APPSERVER,
    DEPLOYMENT,
    METRICS,
    PUMA,
    WORKHORSE,
    Port,
    labels,
    new_object,
    selector,
)
from kubebus_runtime import Manifest

# Despite its name, Rails reads WORKHORSE_ARCHIVE_CACHE_DISABLED. Without it, archives fill the Pod's disk.
_RAILS_ENV = CONFIG_ENV | {"ENABLE_BOOTSNAP": "1", "WORKHORSE_ARCHIVE_CACHE_DISABLED": "true"}
_SERVING_ENV = {"TMPDIR": "/tmp/gitlab", "SHUTDOWN_BLACKOUT_SECONDS": str(BLACKOUT_SECONDS)}
_GRACE_SECONDS = 75  # the blackout, then the 61 s in which Workhorse drains


def deployment(inputs: PodInputs) -> Manifest:
    gitlab, options = inputs.gitlab, inputs.gitlab.spec.app_server
    template = pod_template(
        inputs,
        APPSERVER,
        init_containers=[_dependencies(inputs)],
        containers=[_webservice(inputs), _workhorse(inputs)],
        volumes=[
            {"name": "workhorse-config", "configMap": {"name": gitlab.name_of("workhorse")}},
            {"name": "shared-upload-directory", "emptyDir": {}},
            memory_volume("webservice-metrics"),
        ],
        terminationGracePeriodSeconds=_GRACE_SECONDS,
    )
    spec = {
        **({} if options.replicas is None else {"replicas": options.replicas}),
        "selector": {"matchLabels": selector(gitlab)},
        "template": patched(inputs, APPSERVER, template, options.pod_template, "spec.appServer.podTemplate"),
    }
    return new_object(DEPLOYMENT, gitlab.name_of(APPSERVER), labels(gitlab), spec=spec)


def _dependencies(inputs: PodInputs) -> Manifest:
    """Holds the Pod back until Redis answers and the database has this version's schema."""
    image = inputs.image("webservice")
    return container("dependencies", image, {"cpu": "50m"}, _RAILS_ENV, rails_mounts(), args=["/scripts/wait-for-deps"])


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
    alive, ready = (
        {"httpGet": {"path": f"{root}/-/{name}", "port": PUMA.number}} for name in ("liveness", "readiness")
    )
    return container(
        "webservice",
        inputs.image("webservice"),
        {"cpu": "300m", "memory": "2500M"},
        _RAILS_ENV | _SERVING_ENV | env,
        [*rails_mounts(), *_shared_mounts(), mount("webservice-metrics", "/metrics")],
        ports=_ports(PUMA, METRICS),
        startupProbe=_probe(alive, period=10, timeout=5, failures=60),
        livenessProbe=_probe(alive, delay=20, period=60, timeout=30, failures=3),
        readinessProbe=_probe(ready, period=5, timeout=2, failures=2),
        lifecycle=_before_stopping("pkill -SIGINT -o ruby"),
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
        inputs.image("workhorse"),
        {"cpu": "100m", "memory": "100M"},
        CONFIG_ENV | _SERVING_ENV | env,
        [*own_mounts, *_shared_mounts()],
        ports=_ports(WORKHORSE),
        livenessProbe=_probe(healthy, delay=20, period=60, timeout=30, failures=3),
        readinessProbe=_probe(healthy, period=10, timeout=2, failures=3),
        # If Workhorse stopped before Puma, the requests that still arrive would get 502.
        lifecycle=_before_stopping("sleep $SHUTDOWN_BLACKOUT_SECONDS"),
    )


def _shared_mounts() -> list[Manifest]:
    """Workhorse hands uploads to Rails by path."""
    return [mount("shared-tmp", "/tmp"), mount("shared-upload-directory", "/srv/gitlab/public/uploads/tmp")]


def _ports(*ports: Port) -> list[Manifest]:
    return [{"name": port.name, "containerPort": port.number, "protocol": "TCP"} for port in ports]


def _probe(handler: Manifest, *, delay: int = 0, period: int, timeout: int, failures: int) -> Manifest:
    # The server does not store a delay of 0, which would then always look like a change.
    timing = {"periodSeconds": period, "timeoutSeconds": timeout, "failureThreshold": failures}
    return handler | ({"initialDelaySeconds": delay} if delay else {}) | timing


def _before_stopping(script: str) -> Manifest:
    return {"preStop": {"exec": {"command": ["/bin/bash", "-c", script]}}}
