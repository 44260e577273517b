"""Reads what the services keep on the bus."""

import contextlib
from collections.abc import AsyncIterator
from typing import TypeVar

from nats.js.errors import NotFoundError
from nats.js.kv import KeyValue
from pydantic import BaseModel, ValidationError

from kubebus.errors import CommandError
from kubebus_runtime.bus.bus import BUS_ERRORS, Bus, BusError
from kubebus_runtime.bus.messages import Registration, Report
from kubebus_runtime.process.logs import configure_logging
from kubebus_runtime.process.settings import ServiceSettings, load_settings

M = TypeVar("M", bound=BaseModel)


@contextlib.asynccontextmanager
async def open_bus(command: str, *, lasting: bool = False) -> AsyncIterator[Bus]:
    """Fails at once without NATS. Once connected, a `lasting` connection reconnects after any outage."""
    settings = load_settings(ServiceSettings)
    bus = Bus(settings, command)
    await bus.connect()
    try:
        if lasting:
            configure_logging(command, settings.log_level)
            await bus.close()
            bus = Bus(settings, command)
            await bus.connect(patient=True)
        yield bus
    except BrokenPipeError:
        raise  # of standard output, as with `| head`
    except BUS_ERRORS as error:
        raise bus_problem(bus, error) from None
    finally:
        await bus.close()


def bus_problem(bus: Bus, error: Exception) -> BusError | CommandError:
    if isinstance(error, NotFoundError):
        return CommandError(
            f"this NATS holds nothing of the installation {bus.prefix!r}; "
            "start the watcher, or check KUBEBUS_NATS_URL and KUBEBUS_INSTALLATION"
        )
    return bus.failure(str(error) or type(error).__name__)


def decode(model: type[M], data: bytes | None) -> M | None:
    """None for a deleted key, and for a record that the services would ignore too."""
    try:
        return model.model_validate_json(data or b"")
    except ValidationError:
        return None


async def read_reports(bus: Bus) -> list[Report]:
    return await _records(bus, bus.reports, Report)


async def read_replicas(bus: Bus) -> list[Registration]:
    return await _records(bus, bus.replicas, Registration)


async def _records(bus: Bus, bucket: KeyValue, model: type[M]) -> list[M]:
    latest = {entry.key: entry.value async for entry in bus.entries(bucket)}
    return [record for value in latest.values() if (record := decode(model, value))]
