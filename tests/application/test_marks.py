"""A search by marks lists every kind, so new Applications have to share them."""

import asyncio
import math

from kubebus_application import marks
from kubebus_engine import App
from kubebus_engine.client.protocol import Listing


class CountingCluster:
    server, searches = "https://cluster.example.com", 0

    async def list_all(self, namespace):
        self.searches += 1
        await asyncio.sleep(0.01)
        return Listing([], [f"search {self.searches}"])


async def answers(count):
    """Which search answers each of some Applications. Each comes a moment after the last, and needs a new one."""
    searches, cluster, asked = marks.Searches(), CountingCluster(), []
    await searches.search(cluster, App("earlier"), "", since=math.inf)
    for number in range(count):
        asked.append(asyncio.create_task(searches.search(cluster, App(f"app-{number}"), "", since=math.inf)))
        await asyncio.sleep(0.02)
    return [each.gaps[0] for each in await asyncio.gather(*asked)]


async def test_a_single_new_application_gets_its_search():
    assert await answers(1) == ["search 2"]


async def test_after_a_burst_those_that_come_during_the_pause_share_one_search(monkeypatch):
    for name, value in {"_BURST_SECONDS": 0, "_PAUSE_FACTOR": 1000, "_LONGEST_PAUSE": 2}.items():
        monkeypatch.setattr(marks, name, value)
    assert await answers(4) == ["search 2"] * 4
