"""NATS in a container, by way of testcontainers."""

import contextlib
import secrets

import docker

from kubebus.stack.supervisor import listens

NATS_IMAGE = "nats:2.15.1-alpine"


def _has(image):
    """Whether a Docker engine answers, and has the image or can pull it."""
    try:
        with contextlib.closing(docker.from_env(timeout=30)) as engine:
            return bool(engine.images.list(image) or engine.images.pull(image))
    except (docker.errors.DockerException, OSError):
        return False


@contextlib.contextmanager
def nats_container():
    """Yields its URL, or None where it cannot be had."""
    if not _has(NATS_IMAGE):
        yield None
        return
    from testcontainers.community.nats import NatsContainer
    from testcontainers.core.config import testcontainers_config

    # Ryuk removes the container after a run that is killed, and is an image too.
    if not testcontainers_config.ryuk_disabled and not _has(testcontainers_config.ryuk_image):
        testcontainers_config.ryuk_disabled = True
    token = "k" + secrets.token_hex(16)
    container = NatsContainer(NATS_IMAGE).with_command(f"--jetstream --auth {token}")
    container.ports = {container.client_port: ("127.0.0.1", None)}
    with container:
        # Not nats_uri(): when the tests run in a container themselves, it names the gateway, where nothing listens.
        port = int(container.get_docker_client().port(container.get_container_id(), container.client_port))
        # An engine on another host publishes the port on that host's loopback.
        yield f"nats://{token}@127.0.0.1:{port}" if listens(port)() else None
