"""Runaway templates. Time is checked as the children's processor time, which a busy machine does not stretch."""

import asyncio
import json
import os
import subprocess
import sys

import psutil
import pytest
import uvloop

from kubebus_templates import Functions, TemplateError, render, render_isolated
from tests.support.waiting import eventually

TIME, MEMORY, TURNS = "processor time", "MiB of memory", "100,000 times"
SPIN = "{{ range 99999 }}{{ $_ := until 9999 }}{{ end }}"


def children(parent=None):
    """Live template processes, each with a snapshot in `info`: one may leave at any moment."""
    parent = parent or os.getpid()
    return [
        each
        for each in psutil.process_iter(["ppid", "cmdline", "cpu_times"])
        if each.info["ppid"] == parent and "kubebus_templates.child" in " ".join(each.info["cmdline"] or [])
    ]


def children_cpu_seconds():
    ended = os.times()
    return ended.children_user + ended.children_system + sum(sum(each.info["cpu_times"][:2]) for each in children())


def sprig(source):
    return render_isolated(source, {}, functions=Functions.SPRIG)


@pytest.mark.parametrize(
    ("source", "limit"),
    [
        ('{{ repeat 250000000 "x" | len }}', MEMORY),
        ("{{ until 1000000000 | len }}", f"{MEMORY}|{TIME}"),
        ("{{ seq 1000000000 | len }}", f"{MEMORY}|{TIME}"),
        ('{{ printf "%999999999d" 1 }}', MEMORY),
        ('{{ indent 999999999 "x" }}', MEMORY),
        ('{{ $s := "x" }}{{ range 64 }}{{ $s = print $s $s }}{{ end }}', f"{MEMORY}|{TIME}"),
        ("{{ $l := list }}{{ range 64 }}{{ $l = list $l $l }}{{ end }}{{ toYaml $l }}", f"{MEMORY}|{TIME}"),
        ('{{ regexMatch "(a|aa){500}c" (repeat 9999999 "a") }}', f"{MEMORY}|{TIME}"),
        ('{{ range 9999 }}{{ $_ := genPrivateKey "rsa" }}{{ end }}', TIME),
        ("{{ range 1000000000000 }}{{ end }}", f"{TURNS}|{TIME}"),
        ('{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}', "1,000 levels"),
        ('{{ range 9999 }}{{ repeat 9999 "x" }}{{ end }}', "4 MiB"),
        pytest.param("{{ 1 }}" * 200_000, "1 MiB", id="long source"),
    ],
)
async def test_a_runaway_fails_at_a_limit_and_the_next_template_renders(source, limit):
    await sprig("{{ 1 }}")
    before = children_cpu_seconds()
    with pytest.raises(TemplateError, match=limit):
        await sprig(source)
    assert children_cpu_seconds() - before < 2
    assert await sprig('{{ repeat 20000000 "x" | len }}') == "20000000"


def test_the_turns_of_all_loops_count_together():
    """In this process, which has no clock: a slow processor runs out of time before it runs out of turns."""
    loops = "{{ range 50000 }}{{ end }}{{ range .turns }}{{ end }}done"
    assert render(loops, {"turns": 50_000}) == "done"
    with pytest.raises(TemplateError, match=TURNS):
        render(loops, {"turns": 50_001})


async def test_a_limit_names_the_line():
    with pytest.raises(TemplateError) as failure:
        await sprig('\n\n{{ repeat 999999999 "x" }}')
    assert failure.value.line == 3


async def test_other_templates_pass_a_queue_of_runaways():
    runaways = [asyncio.create_task(sprig(SPIN + " again")) for _ in range(20)]
    await asyncio.sleep(0)
    outputs = await asyncio.gather(*(render_isolated("{{ .n }}", {"n": n}) for n in range(200)))
    assert outputs == [str(n) for n in range(200)]
    assert sum(task.done() for task in runaways) < 10
    assert len(children()) <= 3
    for task in runaways:
        task.cancel()
    await asyncio.gather(*runaways, return_exceptions=True)
    assert await sprig("{{ 1 }}") == "1"


async def test_a_child_that_is_kept_off_the_processor_fails_nothing():
    await sprig("{{ 1 }}")
    rendering = asyncio.create_task(sprig("{{ range 5000 }}{{ $_ := add . 1 }}{{ end }}done"))
    await asyncio.wait([rendering], timeout=0.02)
    stopped = children()
    for child in stopped:
        child.suspend()
    await asyncio.wait([rendering], timeout=2.1)
    for child in stopped:
        child.resume()
    assert await rendering == "done"


async def test_a_killed_child_is_replaced():
    await sprig("{{ 1 }}")
    for child in children():
        child.kill()
    assert await sprig("{{ 2 }}") == "2"


def test_the_pool_outlives_event_loops():
    assert [run(sprig("{{ 1 }}")) for run in (asyncio.run, uvloop.run, asyncio.run)] == ["1"] * 3


PARENT = """
import asyncio, json, sys
from kubebus_templates import render_isolated
from tests.support.waiting import eventually
print(json.dumps([asyncio.run(render_isolated("{{ 1 }}", {})), "gotpl" in sys.modules]), flush=True)
input()
"""


def test_a_child_has_no_environment_and_dies_with_its_parent():
    with subprocess.Popen([sys.executable, "-c", PARENT], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        assert json.loads(parent.stdout.readline()) == ["1", False]
        (child,) = children(parent.pid)
        assert child.environ() == {"TZ": "UTC"}
        parent.kill()
    eventually(lambda: has_ended(child))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
