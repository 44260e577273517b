"""Timed spans, reported through a callback."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

_log = logging.getLogger("kubebus_engine")


@dataclass(frozen=True, slots=True)
class Span:
    """`name` is list, diff, dry-run, wave or apply. `started` is Unix time."""

    name: str
    started: float
    seconds: float
    attributes: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Tracer:
    on_span: Callable[[Span], object] | None = None

    @contextlib.contextmanager
    def span(self, name: str, **attributes: object) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            self.finish(name, started, **attributes)

    def finish(self, name: str, started: float, **attributes: object) -> None:
        """Ends a span that began at this reading of `time.monotonic`."""
        if self.on_span:
            seconds = time.monotonic() - started
            try:
                self.on_span(Span(name, time.time() - seconds, seconds, {k: str(v) for k, v in attributes.items()}))
            except Exception:
                _log.exception("the span callback failed")
