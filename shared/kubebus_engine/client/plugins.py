"""Runs a kubeconfig's credential plugin (`exec`), by the protocol of client.authentication.k8s.io."""

import asyncio
import base64
import contextlib
import json
import logging
import math
import os
import re
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from kubebus_engine.client.kubeconfig import ClusterConfig, ExecConfig
from kubebus_engine.core.errors import ConnectionFailed, InputError
from kubebus_engine.core.objects import dig
from kubebus_engine.core.redaction import redact
from kubebus_engine.manifests.yaml_load import load_yaml

UNATTENDED_SECONDS = 30.0
_API_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")
_CLUSTER_EXTENSION = "client.authentication.k8s.io/exec"
_SECRET_NAME = re.compile("(SECRET|PASSWORD|TOKEN|KEY)$")
_QUOTED_LINES = 5
_LONGEST_LINE = 500

_log = logging.getLogger("kubebus_engine")


@dataclass(frozen=True, slots=True)
class IssuedCredential:
    """A token, a client certificate with its key, or both. `expires` is Unix time."""

    token: str = field(default="", repr=False)
    certificate: bytes = b""
    key: bytes = field(default=b"", repr=False)
    expires: float = math.inf


class _PluginFailed(Exception):
    pass


async def run_plugin(
    plugin: ExecConfig, cluster: ClusterConfig, authority: bytes, *, interactive: bool
) -> IssuedCredential:
    try:
        if plugin.api_version not in _API_VERSIONS:
            raise _PluginFailed(f"its apiVersion must be {' or '.join(_API_VERSIONS)}")
        may_prompt = interactive and plugin.interactive_mode != "Never" and bool(sys.stdin and sys.stdin.isatty())
        if plugin.interactive_mode == "Always" and not may_prompt:
            raise _PluginFailed("its interactiveMode is Always, and there is no terminal")
        spec: dict[str, object] = {"interactive": may_prompt}
        if plugin.provide_cluster_info:
            spec["cluster"] = _cluster_info(cluster, authority)
        request = {"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec}
        env = ({} if plugin.only_own_env else dict(os.environ)) | {each.name: each.value for each in plugin.env}
        env["KUBERNETES_EXEC_INFO"] = json.dumps(request)
        output = await (_run_attended(plugin, env, may_prompt) if interactive else _run_unattended(plugin, env))
        return _parse(output, plugin.api_version)
    except _PluginFailed as error:
        problem = str(error)
    except FileNotFoundError:
        problem = f"it is not installed\n{plugin.install_hint}".strip()
    except (OSError, ValueError) as error:
        problem = f"it cannot be run: {getattr(error, 'strerror', error)}"
    raise ConnectionFailed(f"the credential plugin {plugin.command!r} gave no credentials: {problem}")


def _cluster_info(cluster: ClusterConfig, authority: bytes) -> dict[str, object]:
    optional = {
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": base64.b64encode(authority).decode(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
    }
    config = next((entry.extension for entry in cluster.extensions if entry.name == _CLUSTER_EXTENSION), None)
    return {"server": cluster.server, "config": config} | {name: value for name, value in optional.items() if value}


async def _run_attended(plugin: ExecConfig, env: dict[str, str], may_prompt: bool) -> bytes:
    """The plugin writes straight to our standard error, and may wait for a login for as long as it likes."""
    process = await asyncio.create_subprocess_exec(
        plugin.command, *plugin.args, env=env, stdin=None if may_prompt else subprocess.DEVNULL, stdout=subprocess.PIPE
    )
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode:
        raise _PluginFailed(f"it ended with status {process.returncode}")
    return output


async def _run_unattended(plugin: ExecConfig, env: dict[str, str]) -> bytes:
    """The plugin's standard error goes to the log. At the time limit it is killed, with all that it started."""
    secrets = [each.value for each in plugin.env if _SECRET_NAME.search(each.name)]
    with _logged_pipe(plugin.command, secrets) as (stderr, last_lines):
        process = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            start_new_session=True,
        )
        output = None
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(UNATTENDED_SECONDS):
                    output, _ = await process.communicate()
        finally:
            if output is None:
                with contextlib.suppress(ProcessLookupError, TimeoutError):
                    os.killpg(process.pid, signal.SIGKILL)
                    await asyncio.wait_for(process.communicate(), 1)
    if output is None:
        problem = f"it did not finish within {UNATTENDED_SECONDS:g} s"
    elif process.returncode:
        problem = f"it ended with status {process.returncode}"
    else:
        return output
    raise _PluginFailed(f"{problem}: {' '.join(last_lines)}" if last_lines else problem)


@contextlib.contextmanager
def _logged_pipe(command: str, secrets: list[str]) -> Iterator[tuple[int, deque[str]]]:
    """A pipe whose lines are logged as they come, and the last few of them.

    Nothing waits for it to close, because a plugin may leave an agent running that holds it open.
    """
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    last_lines: deque[str] = deque(maxlen=_QUOTED_LINES)

    def log_lines() -> None:
        with contextlib.suppress(BlockingIOError):
            text = os.read(reading, 2**16).decode(errors="replace")
            for line in filter(None, map(str.strip, redact(text, secrets).splitlines())):
                last_lines.append(line[:_LONGEST_LINE])
                _log.warning("%s: %s", command, last_lines[-1])

    loop = asyncio.get_running_loop()
    loop.add_reader(reading, log_lines)
    try:
        yield writing, last_lines
    finally:
        loop.remove_reader(reading)
        log_lines()
        os.close(reading)
        os.close(writing)


def _parse(output: bytes, api_version: str) -> IssuedCredential:
    """No message quotes the output, which may hold a credential."""
    try:
        answer = load_yaml(output.decode())
        token, certificate, key, expiry = (
            dig(answer, "status", name, default="").strip()
            for name in ("token", "clientCertificateData", "clientKeyData", "expirationTimestamp")
        )
        expires = datetime.fromisoformat(expiry).timestamp() if expiry else math.inf
    except (InputError, ValueError, AttributeError):
        raise _PluginFailed("its output is not an ExecCredential") from None
    if dig(answer, "apiVersion") != api_version:
        raise _PluginFailed(f"its output is not an ExecCredential of {api_version}")
    if bool(certificate) != bool(key) or not (token or certificate):
        raise _PluginFailed("its output has neither a token nor a certificate with its key")
    return IssuedCredential(token, certificate.encode(), key.encode(), expires)
