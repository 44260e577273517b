import argparse
import contextlib
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.harness import say
from kubebus.blocking import wait_for
from kubebus.demo.fleet import CLUSTER
from kubebus.stack.lifecycle import interrupted_once
from kubebus_engine import EngineError
from kubebus_runtime.process.logs import configure_logging
from tests.chaos.checks import Checks
from tests.chaos.faults import ALWAYS_FAILING, FAULTS, NEED_A_NATS_CLUSTER, RESTORES, SILENT_WATCHES
from tests.chaos.inputs import CLUSTERS, Wanted
from tests.chaos.traffic import Traffic
from tests.chaos.world import World
from tests.support.waiting import eventually

_QUIET_SECONDS = 1.0
_SETTLING_SECONDS = 15
_DELIVERY_SECONDS = 30  # after the services have recovered, builds still have two Stages and a gate to pass
_START_SECONDS = 120
_BY_NAME = {fault.name: fault for fault in FAULTS}
_SYMPTOMS = {"lease": "overlapped", "reports": "is not as rendered", "cache check": "is not as rendered"}
_SYMPTOMS["gates"] = "with no approval"


class Run:
    def __init__(self, world, seed, together):
        self.world = world
        self.injected = Counter()
        self.recoveries = {}  # by the time allowed
        self.violations = []
        self._random = random.Random(seed)
        self._together = together
        wanted = Wanted(world.charts.url, world.stack.managed_kubeconfigs[0], random.Random(seed))
        self.traffic, self.checks = Traffic(world.cluster, wanted), Checks(world, wanted)
        world.wanted, world.traffic, world.checks = wanted, self.traffic, self.checks
        self.traffic.send_everything()
        for name in CLUSTERS:
            ready = {"status": {"initialization": {"controlPlaneInitialized": True}}}
            world.cluster.patch(CLUSTER, name, "clusters", ready, "status")

    @contextlib.contextmanager
    def installation(self, **options):
        with self.world.running(**options):
            eventually(self.checks.remember_generated_secrets, _START_SECONDS)
            self.checks.expect_the_final_inputs()
            if problems := self.converge(time.monotonic() + _START_SECONDS):
                raise SystemExit(f"the installation did not come up: {problems}")
            self.checks.harm()  # sets the baseline
            yield

    def rounds(self, count, candidates):
        """Injects `count` faults. Those that have not been tried yet come first."""
        while count > 0:
            chosen = []
            while len(chosen) < min(count, self._together):
                free = [each for each in candidates if all(map(each.fits_with, chosen))]
                free = [each for each in free if not self.injected[each.name]] or free
                if not free:
                    break
                chosen += self._random.choices(free, [each.weight for each in free])
            self.record(sorted(chosen, key=FAULTS.index))
            count -= len(chosen)

    def record(self, faults):
        problems, seconds = self.round(faults)
        self.injected.update(fault.name for fault in faults)
        self.recoveries.setdefault(max(fault.recovery_seconds for fault in faults), []).append(seconds)
        self.violations += problems
        names = ", ".join(fault.name for fault in faults)
        verdict = "FAIL" if problems else "ok"
        say(f"{time.strftime('%T')} {self.injected.total():>4} {verdict:<4} {seconds:5.1f} s  {names}")
        for problem in problems:
            say(f"       {problem}")

    def round(self, faults, seconds=3):
        """Returns what went wrong, and how long after the faults' end the cluster was right."""
        with self.traffic.flowing(reshape=not any(fault.alone for fault in faults)), contextlib.ExitStack() as injected:
            for fault in faults:
                injected.enter_context(fault.inject(self.world, self._random))
            time.sleep(max([fault.seconds for fault in faults], default=seconds))
        ended = time.monotonic()
        self.checks.expect_the_final_inputs()
        problems = self.converge(ended + max([fault.recovery_seconds for fault in faults], default=30))
        took = time.monotonic() - ended
        self.world.expectations.clear()
        for line in self.world.queues() if problems else ():
            say(f"       {line}")
        if not wait_for(lambda: time.monotonic() - self.world.proxy.last_write > _QUIET_SECONDS, _SETTLING_SECONDS):
            problems.append("writes did not stop")
        if not problems and (again := self.converge(0)):
            problems += [f"after it had been right: {each}" for each in again]
        self.world.supervisor.wait_until_ready(*self.world.services)
        return [*problems, *self.traffic.lost_tags(), *self.checks.harm()], took

    def converge(self, deadline):
        while True:
            undelivered = []
            try:
                if not (problems := self.world.unmet()):
                    undelivered = list(self.traffic.delivery.differences())
                    problems = list(self.checks.differences())
            except EngineError as error:
                problems = [str(error)]
            is_late = time.monotonic() > deadline + (0 if problems else _DELIVERY_SECONDS)
            if is_late or not (problems or undelivered):
                return [*undelivered, *problems]
            time.sleep(0.5)


def catches(run, safeguard, symptom):
    """Whether the checks notice a build without this safeguard."""
    with run.world.running(without=safeguard):
        eventually(run.checks.remember_generated_secrets, _START_SECONDS)
        run.checks.expect_the_final_inputs()
        run.converge(time.monotonic() + _START_SECONDS)
        for _ in range(3):
            if found := [problem for problem in run.round([], seconds=5)[0] if symptom in problem]:
                say(f"without the {safeguard}, the checks say: {found[0]}")
                return True
    return False


def inject_every_kind(run, count):
    """However short the run, it has both faults of a NATS cluster, RESTORES, silent watches and failing objects."""
    silent, clustered = 1 + count // 200, max(len(NEED_A_NATS_CLUSTER), count // 6)
    with run.installation(servers=3):
        run.rounds(len(NEED_A_NATS_CLUSTER), NEED_A_NATS_CLUSTER)
        others = [fault for fault in FAULTS if fault.target in ("worker", "watcher", "queue", "rights")]
        run.rounds(clustered - len(NEED_A_NATS_CLUSTER), [*NEED_A_NATS_CLUSTER, *others])
    with run.installation():
        run.rounds(len(RESTORES), RESTORES)
        remaining = count - clustered - len(RESTORES) - silent - 1
        run.rounds(remaining, [each for each in FAULTS if each not in NEED_A_NATS_CLUSTER])
        for fault in [SILENT_WATCHES] * silent + [ALWAYS_FAILING]:
            run.record([fault])


def main():
    parser = argparse.ArgumentParser(prog="make chaos", description=sys.modules[__package__].__doc__)
    parser.add_argument("--faults", type=int, default=23, help="how many to inject, at least 7; 23 tries every kind")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--together", type=int, default=4, choices=range(1, 6), help="faults at once")
    parser.add_argument("--failing-objects", type=int, default=2000)
    parser.add_argument("--no-broken-builds", action="store_true", help="skip showing that the checks can fail")
    parser.add_argument("--only", nargs="+", choices=_BY_NAME, metavar="FAULT", help=f"any of {list(_BY_NAME)}")
    parser.add_argument("--keep-logs", type=Path, metavar="DIR")
    arguments = parser.parse_args()
    configure_logging("chaos", "error")
    started, caught = time.monotonic(), {}
    with (
        interrupted_once(),
        tempfile.TemporaryDirectory(prefix="kubebus-chaos-") as folder,
        contextlib.ExitStack() as exits,
    ):
        if arguments.keep_logs:
            exits.callback(shutil.copytree, Path(folder, "logs"), arguments.keep_logs, dirs_exist_ok=True)
        run = Run(World(Path(folder), exits, arguments.failing_objects), arguments.seed, arguments.together)
        exits.callback(lambda: report(run, caught, time.monotonic() - started))
        for safeguard, symptom in () if arguments.no_broken_builds else _SYMPTOMS.items():
            caught[safeguard] = catches(run, safeguard, symptom)
        run.traffic.delivery.forgive()
        if arguments.only:
            chosen = [_BY_NAME[name] for name in arguments.only]
            with run.installation(servers=3 if set(chosen) & set(NEED_A_NATS_CLUSTER) else 1):
                run.rounds(arguments.faults, chosen)
        else:
            inject_every_kind(run, arguments.faults)
    return bool(run.violations) or not all(caught.values())


def report(run, caught, seconds):
    figures = {f"  {name}": count for name, count in sorted(run.injected.items())}
    figures = {"faults": run.injected.total(), **figures, "violations": len(run.violations)}
    for allowed, times in sorted(run.recoveries.items()):
        figures[f"recovery, {allowed} s allowed"] = (
            f"median {statistics.median(times):.1f} s, longest {max(times):.1f} s"
        )
    figures |= {"edits": run.traffic.edits, "tags deployed": run.traffic.deploys, "passes": run.checks.passes}
    figures |= {"tags built": run.traffic.delivery.builds, "Promotions approved": run.traffic.delivery.approvals}
    figures |= {"NATS messages searched": run.world.messages, "minutes": round(seconds / 60, 1)}
    figures |= {f"build without the {name}": "caught" if found else "NOT CAUGHT" for name, found in caught.items()}
    for name, value in figures.items():
        print(f"{name:<40}{value}")


if __name__ == "__main__":
    sys.exit(main())
