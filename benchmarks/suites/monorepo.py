"""200 and 2,000 Applications in one repository: what a first sync, a commit to one of them and an idle round cost.

Argo CD has its rate limits lifted. Neither side has `manifest-generate-paths`. Both get the same GitHub push event.
"""

import contextlib
import hmac
import json
import statistics
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import Bench, say
from benchmarks.measure import at_once, cpu_seconds, peak_rss_mib
from kubebus.blocking import wait_for
from kubebus.stack.state import free_port
from kubebus.stack.supervisor import Process
from kubebus_engine import Manifest, dig
from tests.application.manifests import APPLICATION, SELF_HEAL, application, project
from tests.engine.apps import CONFIG_MAP, thing
from tests.support import argocd
from tests.support.git import Repository, over_http
from tests.support.services import fetch, metric, passes, running, wait_until_quiet
from tests.support.upstream import upstream_crds_installed

_OBJECTS, _PATIENCE = 2, 600
_HOOK_SECRET = "for-the-webhook"
_UNLIMITED = {"ARGOCD_K8S_CLIENT_QPS": "10000", "ARGOCD_K8S_CLIENT_BURST": "10000", "ARGOCD_SYNC_WAVE_DELAY": "0"}
_COUNTING = Path(__file__).parents[1] / "counting_renders.py"


def run(bench: Bench) -> dict[str, float]:
    few, many = bench.size(200), bench.size(2000)
    with upstream_crds_installed(bench.cluster, "argocd-*"):
        with _monorepo(bench, "theirs", few) as repository:
            theirs = _argo_cd(bench, repository)
        with _monorepo(bench, "few", few) as repository:
            small = _ours(bench, repository, idle_round_seconds=5 if bench.quick else 20)
        with _monorepo(bench, "many", many) as repository:
            large = _ours(bench, repository)
    return {
        "monorepo_renders_per_commit": max(small["renders"], large["renders"]),
        "monorepo_requests_per_untouched_app": max(small["requests"], large["requests"]),
        "applications_idle_requests": small["idle_requests"],
        "monorepo_vs_argocd": theirs / small["push_seconds"],
        "apps_2000_vs_200": large["cpu_per_app"] / small["cpu_per_app"],
        "application_mib_2000": large["mib"],
        "monorepo_push_seconds": small["push_seconds"],
        "monorepo_push_seconds_2000": large["push_seconds"],
        "monorepo_argocd_push_seconds": theirs,
    }


class Monorepo:
    """A repository with a folder for each app. The Applications are in `home`, and their objects beside it."""

    def __init__(self, bench: Bench, home: str, count: int, folder: Path, server: str) -> None:
        self.cluster, self.home, self.count, self.url = bench.cluster, home, count, f"{server}/{home}"
        self._git, self._target = Repository(folder / home), f"{home}-apps"
        self._commit = self._git.commit({_file(n): _objects(n, "first") for n in range(count)})
        self._pushes = 0
        self._said: set[str] = set()
        self.cluster.apply(*(thing("v1", "Namespace", name) for name in (home, self._target)))

    def deploy(self) -> None:
        policy = SELF_HEAL | {"syncOptions": ["ServerSideApply=true"]}
        apps = [
            application(f"app-{n}", self.url, self._target, self.home, {"path": f"app-{n}"}, syncPolicy=policy)
            for n in range(self.count)
        ]
        for each in apps:
            del each["metadata"]["finalizers"]
        self.cluster.run(at_once(self.cluster.client.create, apps))
        self.wait_for_all()

    def push(self, address: str, number: int) -> float:
        """Commits to one app. Returns the seconds from sending the push event to seeing the change in its object."""
        self._pushes += 1
        value, before = f"push-{self._pushes}", self._commit
        self._commit = self._git.commit({_file(number): _objects(number, value)})
        event = {"ref": "refs/heads/main", "before": before, "after": self._commit}
        event |= {"repository": {"html_url": self.url, "default_branch": "main"}}
        body = json.dumps(event | {"commits": [{"modified": [_file(number)]}]}).encode()
        signature = hmac.new(_HOOK_SECRET.encode(), body, "sha256").hexdigest()
        headers = {"X-GitHub-Event": "push", "X-Hub-Signature-256": f"sha256={signature}"}
        headers["Content-Type"] = "application/json"
        started = time.monotonic()
        fetch(urllib.request.Request(f"http://{address}/api/webhook", body, headers), _PATIENCE)
        _wait(lambda: dig(self.cluster.get(CONFIG_MAP, f"app-{number}-0", self._target), "data", "a") == value, 0.02)
        seconds = time.monotonic() - started
        self.wait_for_all()
        return seconds

    def wait_for_all(self) -> None:
        def is_done(app: Manifest) -> bool:
            for each in dig(app, "status", "conditions", default=()):
                if each["message"] not in self._said:
                    self._said.add(each["message"])
                    say(f"  {app['metadata']['name']}: {each['message']}")
            sync = dig(app, "status", "sync", default={})
            return (sync.get("status"), sync.get("revision")) == ("Synced", self._commit) and "operation" not in app

        def are_done() -> bool:
            return sum(map(is_done, self.cluster.list(APPLICATION, self.home))) == self.count

        _wait(are_done, max(1.0, self.count / 400))

    def spread(self, samples: int) -> list[int]:
        """Apps from all parts of the list, so that nobody gains by the order in which it goes through them."""
        return [self.count * (2 * each + 1) // (2 * samples) for each in range(samples)]


@contextlib.contextmanager
def _monorepo(bench: Bench, home: str, count: int) -> Iterator[Monorepo]:
    with (
        tempfile.TemporaryDirectory(prefix="kubebus-monorepo-") as folder,
        over_http(Path(folder)) as (server, _),
    ):
        yield Monorepo(bench, home, count, Path(folder), server)
    apps = bench.cluster.list(APPLICATION, home)
    bench.cluster.run(at_once(bench.cluster.client.delete, apps))


def _argo_cd(bench: Bench, repository: Monorepo) -> float:
    site = (bench.stack, bench.cluster, repository.home, _UNLIMITED)
    with argocd.api_server(*site) as (_, address), argocd.application_controller(*site):
        repository.deploy()
        seconds = [repository.push(address, number) for number in repository.spread(bench.runs)]
    say(f"  Argo CD, {repository.count}: {seconds}")
    return statistics.median(seconds)


def _ours(bench: Bench, repository: Monorepo, idle_round_seconds: float = 0) -> dict[str, float]:
    home, port, count = repository.home, free_port(), repository.count
    hook_secret = thing("v1", "Secret", "argocd-secret", home, stringData={"webhook.github.secret": _HOOK_SECRET})
    bench.cluster.apply(project(home=home), hook_secret)
    env = {"KUBEBUS_APPLICATION_NAMESPACE": home, "KUBEBUS_WEBHOOK_PORT": str(port)}
    env |= {"KUBEBUS_APPLICATION_POLL_SECONDS": str(idle_round_seconds or 120)}
    with _worker(bench, env) as worker, running(bench.stack, "webhook", env) as webhook:
        everyone = [*worker, *webhook, *bench.stack.processes("watcher")]
        wait_until_quiet(worker)
        before = cpu_seconds(worker)
        repository.deploy()
        wait_until_quiet(worker)
        figures = {"cpu_per_app": (cpu_seconds(worker) - before) / count}
        samples = []
        for number in repository.spread(bench.runs if idle_round_seconds else 1):
            renders, requests = metric(worker, "bench_renders_total"), _requests(everyone)
            seconds = repository.push(f"127.0.0.1:{port}", number)
            wait_until_quiet(worker)
            samples.append((seconds, metric(worker, "bench_renders_total") - renders, _requests(everyone) - requests))
        seconds, renders, requests = map(statistics.median, zip(*samples, strict=True))
        # What the changed app and the webhook cost is counted in, so the figure errs on the high side.
        figures |= {"push_seconds": seconds, "renders": renders, "requests": requests / (count - 1)}
        if idle_round_seconds:
            requests, done = _requests(everyone), passes(worker)
            time.sleep(idle_round_seconds)
            _wait(lambda: passes(worker) >= done + count, 0.5)
            figures["idle_requests"] = _requests(everyone) - requests
        figures["mib"] = peak_rss_mib(worker[0])
    say(f"  kubebus, {count}: {figures}")
    return figures


@contextlib.contextmanager
def _worker(bench: Bench, env: dict[str, str]) -> Iterator[list[Process]]:
    worker = bench.stack.service("application", env)
    worker.command = [sys.executable, "-P", _COUNTING, "run", "application"]
    bench.stack.supervisor.start(worker)
    try:
        yield [worker]
    finally:
        bench.stack.supervisor.stop(worker)


def _requests(processes: list[Process]) -> float:
    """To the API server, leases and watches aside."""
    name, verbs = "kubebus_api_requests_total", ("get", "list", "create", "update", "patch", "delete")
    return metric(processes, name, verb=verbs) - metric(processes, name, verb=verbs, resource="leases")


def _file(number: int) -> str:
    return f"app-{number}/maps.yaml"


def _objects(number: int, value: str) -> list[Manifest]:
    return [thing("v1", "ConfigMap", f"app-{number}-{index}", data={"a": value}) for index in range(_OBJECTS)]


def _wait(check: Callable[[], bool], every: float) -> None:
    if not wait_for(check, _PATIENCE, every=every):
        raise RuntimeError(f"the Applications did not catch up within {_PATIENCE} s")
