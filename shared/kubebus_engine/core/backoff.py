"""Delays between retries."""

import random


def jitter(seconds: float) -> float:
    """Up to a fifth more or less, so that callers that failed together do not retry together."""
    return seconds * random.uniform(0.8, 1.2)


def backoff(failures: int, first: float, limit: float) -> float:
    """The delay after this many failures in a row: `first`, doubling up to `limit`."""
    return jitter(min(limit, first * 2.0 ** min(failures - 1, 32)))
