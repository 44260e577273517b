"""A SveltosCluster's `activeWindow`: two cron schedules, at which it is resumed and paused."""

import math
import re
from datetime import datetime
from zoneinfo import ZoneInfo

from croniter import croniter

from kubebus_engine import Manifest


def seconds_until_open(window: Manifest, now: datetime) -> float | None:
    """None while it is open, which is when `from` has come more recently than `to`. Infinite if it is not valid."""
    try:
        opened, closed = (_schedule(window[end], now).get_prev(float) for end in ("from", "to"))
        return None if opened > closed else float(_schedule(window["from"], now).get_next(float) - now.timestamp())
    except (ValueError, KeyError, TypeError, OSError):
        return math.inf


def _schedule(text: str, now: datetime) -> croniter:
    """In UTC, unless it starts with a zone such as `CRON_TZ=Europe/Rome`."""
    zone = re.match(r"\s*(?:CRON_)?TZ=(\S+)", text)
    fields = text[zone.end() if zone else 0 :].replace("?", "*").split()
    if len(fields) not in (1, 5):
        raise ValueError("a schedule has five fields, or is a word such as @daily")
    return croniter(" ".join(fields), now.astimezone(ZoneInfo(zone[1])) if zone else now)
