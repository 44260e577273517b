"""The last 15 minutes for the page's charts. Prometheus has them even if `kubebus ui` has only just started."""

import asyncio
import math
import time
from http import HTTPStatus

import aiohttp
from pydantic import BaseModel, ValidationError

from kubebus.errors import CommandError

_STEP_SECONDS = 15
_STEPS = 60
_ANSWER_SECONDS = 5

Series = dict[str, list[float | None]]  # by name, a value for each step; None where Prometheus has no data


class History(BaseModel):
    start: float  # the end of the first step, in Unix time
    step_seconds: int = _STEP_SECONDS
    steps: int = _STEPS
    passes: Series  # by outcome
    queued: Series  # by worker
    latency: Series  # p50 and p99, in seconds
    pass_time: Series  # likewise


class _Result(BaseModel):
    metric: dict[str, str]
    values: list[tuple[float, float]]


class _Matrix(BaseModel):
    result: list[_Result]


class _Answer(BaseModel):
    data: _Matrix


def _growth(counter: str) -> str:
    """How much a counter grew in one step. Unlike `increase`, it gives whole numbers at any scrape interval."""
    before = f"last_over_time({counter}[{_STEPS * _STEP_SECONDS}s] offset {_STEP_SECONDS}s)"
    return f"({counter} - {before} >= 0) or {counter}"  # all of it, if its process has started since


_PASSES = f"sum by (outcome) ({_growth('kubebus_passes_total')})"
_QUEUED = f"max by (worker) (max_over_time(kubebus_queue_depth[{_STEP_SECONDS}s]) or kubebus_queue_depth)"
_LATENCIES = f"sum by (le) ({_growth('kubebus_change_to_write_seconds_bucket')})"
_PASS_TIMES = f"sum by (le) ({_growth('kubebus_pass_seconds_bucket')})"


async def read_history(prometheus_url: str) -> History:
    # Steps end on round times, so a bar keeps its value from one poll to the next. The last step is still under way.
    end = math.ceil(time.time() / _STEP_SECONDS) * _STEP_SECONDS
    start = end - (_STEPS - 1) * _STEP_SECONDS
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=_ANSWER_SECONDS)) as session:

        async def series(query: str, name: str = "") -> Series:
            parameters = {"query": query, "start": str(start), "end": str(end), "step": str(_STEP_SECONDS)}
            results = await _query_range(session, prometheus_url, parameters)
            return {name or "".join(result.metric.values()): _by_step(result, start) for result in results}

        async def percentiles(buckets: str) -> Series:
            median, slowest = await asyncio.gather(
                *(series(f"histogram_quantile({n / 100}, {buckets})", f"p{n}") for n in (50, 99))
            )
            return median | slowest

        passes, queued, latency, pass_time = await asyncio.gather(
            series(_PASSES), series(_QUEUED), percentiles(_LATENCIES), percentiles(_PASS_TIMES)
        )
    return History(start=start, passes=passes, queued=queued, latency=latency, pass_time=pass_time)


async def _query_range(session: aiohttp.ClientSession, url: str, parameters: dict[str, str]) -> list[_Result]:
    try:
        async with session.get(f"{url.rstrip('/')}/api/v1/query_range", params=parameters) as response:
            if response.status == HTTPStatus.OK:
                return _Answer.model_validate_json(await response.read()).data.result
            cause = f"it answers with HTTP {response.status}"
    except ValidationError:
        cause = "what answers there is not Prometheus"
    except (aiohttp.InvalidURL, aiohttp.NonHttpUrlClientError):
        cause = "its address is not an http:// or https:// URL"
    except (aiohttp.ClientError, TimeoutError):
        cause = "it does not answer"  # not the error's own text, which can hold the URL and so a password
    raise CommandError(f"Cannot read from Prometheus: {cause}.")


def _by_step(result: _Result, start: float) -> list[float | None]:
    values = {moment: value for moment, value in result.values if math.isfinite(value)}
    return [values.get(start + step * _STEP_SECONDS) for step in range(_STEPS)]
