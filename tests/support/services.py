"""Starting services, and seeing what they do from outside."""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
import threading
import time
import urllib.request

import psutil
from prometheus_client.parser import text_string_to_metric_families

from kubebus_engine import key_of
from kubebus_runtime.bus.bus import Bus
from kubebus_runtime.bus.messages import Change, Event
from kubebus_runtime.process.settings import ServiceSettings
from tests.support import in_process
from tests.support.waiting import eventually, finished_lines

WRITE_VERBS = ("create", "update", "patch", "delete")
# Longer than the watcher doubts a read before it asks the API server.
_QUIET_SECONDS = 0.6
_SETTLING_ATTEMPTS = 5
_NEED_A_PROCESS = {"run", "up", "down", "demo", "ui"}
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextlib.contextmanager
def running(stack, name, env=None, replicas=1):
    processes = [stack.service(name, env) for _ in range(replicas)]
    try:
        stack.supervisor.start(*processes)
        yield processes
    finally:
        stack.supervisor.stop(*processes)


def kubebus(*arguments, env=None, **options):
    """Runs the command in this process if it can be, and otherwise as `kubebus_process` does."""
    if (
        _NEED_A_PROCESS.isdisjoint(arguments[:1])
        and "--watch" not in arguments
        and options.keys() <= {"input", "cwd"}
        and not any(name.startswith(("PYTHON", "LC_", "LANG", "TZ", "OTEL_")) for name in _changed(env))
        and _can_start_event_loop()
    ):
        return in_process.kubebus(*arguments, env=env, **options)
    return kubebus_process(*arguments, env=env, **options)


def _changed(env):
    return [name for name, value in (env or {}).items() if os.environ.get(name) != value]


def _can_start_event_loop():
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return threading.current_thread() is threading.main_thread()  # only there can it handle signals
    return False


def kubebus_process(*arguments, env=None, **options):
    """Runs the command in a new interpreter, for a test in which the process is the point."""
    command = [sys.executable, "-m", "kubebus", *map(str, arguments)]
    options = {"capture_output": True, "text": True, "timeout": 240} | options
    return subprocess.run(command, env=os.environ | (env or {}), check=False, **options)


def processes_under(folder):
    """By their environment, which names the stack's folder in one way or another."""
    return [
        each
        for each in psutil.process_iter(["environ", "status"])
        if str(folder) in str(each.info["environ"]) and each.info["status"] != psutil.STATUS_ZOMBIE
    ]


def fetch(url, seconds=10):
    with _DIRECT.open(url, timeout=seconds) as response:
        return response.read().decode()


def metric(processes, name, /, **labels):
    """The sum over these processes of the samples that match. A label may be given a tuple of values."""
    return _sum_of([fetch(each.metrics_url) for each in processes], name, **labels)


def _sum_of(pages, name, /, **labels):
    wanted = {label: value if isinstance(value, tuple) else (value,) for label, value in labels.items()}
    lines = [line for page in pages for line in page.splitlines() if line.startswith(name)]
    return sum(
        sample.value
        for family in text_string_to_metric_families("\n".join(lines))
        for sample in family.samples
        if sample.name == name and all(sample.labels.get(label) in values for label, values in wanted.items())
    )


def writes(processes, **labels):
    return metric(processes, "kubebus_api_requests_total", verb=WRITE_VERBS, **labels)


def passes(processes, **labels):
    return metric(processes, "kubebus_passes_total", **labels)


def log_lines(*processes):
    return [json.loads(line) for each in processes for line in finished_lines(each.log)]


def on_bus(stack, work, **settings):
    return with_bus(ServiceSettings(**{"nats_url": stack.env["KUBEBUS_NATS_URL"]} | settings), work)


def with_bus(settings, work):
    """The result of `await work(bus)`."""

    async def run():
        bus = Bus(settings, "test")
        await bus.connect()
        try:
            return await work(bus)
        finally:
            await bus.close()

    return asyncio.run(run())


def wait_until_quiet(processes):
    """Returns once no pass has run for a while. That something does not happen can only be waited out."""
    seen = [None, 0.0]

    def is_quiet():
        pages = [fetch(each.metrics_url) for each in processes]
        state = _sum_of(pages, "kubebus_passes_total")
        if state != seen[0] or _sum_of(pages, "kubebus_passes_running"):
            seen[:] = state, time.monotonic()
        return time.monotonic() - seen[1] > _QUIET_SECONDS

    eventually(is_quiet, every=0.06)


def ask_for_pass(stack, worker, root):
    key = key_of(root)
    on_bus(stack, lambda bus: bus.enqueue(worker, Event(root=key, cause=Change(object=key, type="requested"))))


def assert_settled(stack, processes, worker, *roots):
    """Passes stop by themselves, and another one over each root sends no write request."""
    names = {str(key_of(root)) for root in roots}
    for _ in range(_SETTLING_ATTEMPTS):
        requests, lines = _ask_for_passes(stack, processes, worker, roots)
        written = [line["object"] for line in lines if line["event"] == "wrote" and line["root"] in names]
        assert not written, f"not settled: wrote {written}"
        if not requests:
            return
        # The count is the whole process's, and what earlier tests left is still being deleted.
        assert _roots_passed(lines) - names, f"{requests:g} write requests that no other root explains"
    raise AssertionError("write requests do not stop")


def _ask_for_passes(stack, processes, worker, roots):
    """How many write requests were sent meanwhile, and what was logged."""
    wait_until_quiet(processes)
    earlier = [len(log_lines(each)) for each in processes]
    before = writes(processes)

    def logged():
        return [line for each, count in zip(processes, earlier, strict=True) for line in log_lines(each)[count:]]

    for root in roots:
        ask_for_pass(stack, worker, root)
    eventually(lambda: _roots_passed(logged()) >= {str(key_of(root)) for root in roots})
    if requests := writes(processes) - before:
        wait_until_quiet(processes)
    return requests, logged()


def _roots_passed(lines):
    return {line["root"] for line in lines if line["event"] == "pass finished"}
