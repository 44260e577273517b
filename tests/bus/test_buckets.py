"""The buckets adapter against nats-py's own key-value interface. These fail if the library changes its layout."""

import pytest
from nats.js.errors import APIError, KeyNotFoundError

from kubebus_runtime.bus import buckets


@pytest.fixture
async def js(start_nats, connect):
    return (await connect(start_nats())).js


async def test_the_library_and_we_read_each_others_buckets(js):
    await js.add_stream(buckets.stream_config("ours", 0))
    await js.create_key_value(bucket="theirs")
    for name in ("ours", "theirs"):
        bound, opened = buckets.bind(js, name), await js.key_value(name)
        for writer, reader, value in ((bound, opened, b"one"), (opened, bound, b"two")):
            revision = await writer.put("key", value)
            entry = await reader.get("key")
            assert (entry.value, entry.revision) == (value, revision)


async def test_a_delete_is_conditional_and_gives_its_markers_revision(js):
    bucket = await js.create_key_value(bucket="b")
    revision = await bucket.put("key", b"value")
    with pytest.raises(APIError, match="wrong last sequence"):
        await buckets.delete(js, "b", "key", revision + 1)
    marker = await buckets.delete(js, "b", "key", revision)
    with pytest.raises(KeyNotFoundError):
        await bucket.get("key")
    assert await bucket.update("key", b"again", last=marker) == marker + 1


async def test_purging_markers_keeps_values(start_nats, connect):
    bus = await connect(start_nats())
    await bus.ensure_shared()
    for key in ("gone", "back"):
        await bus.reports.delete(key)
    markers = [entry async for entry in bus.entries(bus.reports)]
    await bus.reports.put("back", b"value")
    for marker in markers:
        await buckets.purge_marker(bus.js, bus.streams.reports, marker.key, marker.revision)
    assert [(entry.key, entry.value) async for entry in bus.entries(bus.reports)] == [("back", b"value")]
