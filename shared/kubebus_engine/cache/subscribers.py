"""Calls handlers without waiting for them, so that none can stall the code that reports a change."""

import asyncio
import contextlib
import inspect
import logging
import threading
from collections import deque
from collections.abc import Callable
from typing import Any, Generic, ParamSpec

P = ParamSpec("P")

MAX_BACKLOG = 200_000
_log = logging.getLogger("kubebus_engine")


class Subscribers(Generic[P]):
    """Each handler gets calls in order: a coroutine function in its own task, any other in its own thread.

    One that falls MAX_BACKLOG calls behind loses the oldest.
    """

    def __init__(self) -> None:
        self._subscriptions: list[_Subscription] = []

    def add(self, handler: Callable[P, object]) -> Callable[[], None]:
        """Returns the function that unsubscribes. Both may be called from inside a handler."""
        subscription = _Subscription(handler)
        self._subscriptions.append(subscription)

        def unsubscribe() -> None:
            subscription.active = False
            with contextlib.suppress(ValueError):
                self._subscriptions.remove(subscription)

        return unsubscribe

    def notify(self, *args: P.args, **kwargs: P.kwargs) -> None:
        for subscription in tuple(self._subscriptions):
            subscription.push(args)

    def drop_pending(self) -> None:
        for subscription in tuple(self._subscriptions):
            subscription.drop_pending()


class _Subscription:
    def __init__(self, handler: Callable[..., Any]) -> None:
        self.active = True
        self._handler = handler
        self._is_async = inspect.iscoroutinefunction(handler)
        self._backlog: deque[tuple[Any, ...]] = deque(maxlen=MAX_BACKLOG)
        self._draining = False
        self._lock = threading.Lock()  # guards _draining only, and is never held during a call
        self._task: asyncio.Task[None] | None = None

    def push(self, args: tuple[Any, ...]) -> None:
        with self._lock:
            self._backlog.append(args)
            already, self._draining = self._draining, True
        if already:
            return
        if self._is_async:
            self._task = asyncio.create_task(self._drain_in_task())
        else:
            # A daemon, because a handler that never returns must not keep the program alive.
            threading.Thread(target=self._drain_in_thread, daemon=True).start()

    def drop_pending(self) -> None:
        self._backlog.clear()
        if self._task and self._task is not asyncio.current_task():
            self._task.cancel()
            self._draining = False

    def _next(self) -> tuple[Any, ...] | None:
        with self._lock:
            if self.active and self._backlog:
                return self._backlog.popleft()
            self._draining = False
            return None

    async def _drain_in_task(self) -> None:
        while (args := self._next()) is not None:
            try:
                await self._handler(*args)
            except Exception:
                _log.exception("a cache handler failed")

    def _drain_in_thread(self) -> None:
        while (args := self._next()) is not None:
            try:
                self._handler(*args)
            except Exception:
                _log.exception("a cache handler failed")
