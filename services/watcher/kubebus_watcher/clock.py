"""The source of time for the watcher's deadlines. Tests pass the clock of an event loop that skips its waits."""

from collections.abc import Callable

Clock = Callable[[], float]  # monotonic seconds
