"""One JSON object per line on standard error, from our code and from libraries alike."""

import logging
import sys
from typing import Any

import orjson
import structlog

log: Any = structlog.get_logger()


class _Forward(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = min(logging.CRITICAL, max(logging.DEBUG, record.levelno // 10 * 10))
        log.log(level, record.getMessage(), logger=record.name, exc_info=record.exc_info or False)


def configure_logging(service: str, level: str) -> None:
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", key="time"),
            structlog.processors.format_exc_info,
            lambda _logger, _method, fields: {"service": service, **fields},
            structlog.processors.JSONRenderer(orjson.dumps, default=str),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.BytesLoggerFactory(sys.stderr.buffer),
        cache_logger_on_first_use=True,
    )
    # Libraries' debug output can hold request bodies.
    logging.basicConfig(handlers=[_Forward()], level=logging.WARNING, force=True)
