import hashlib

import pytest

from kubebus_runtime.api.digest import config_digest


def secret(name="s", kind="Secret", metadata=None, **fields):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name} | (metadata or {}), **fields}


def config_map(name="c", **fields):
    return secret(name, "ConfigMap", **fields)


def test_the_format_is_fixed_because_a_new_one_would_restart_every_workload():
    parts = (b"ConfigMap", b"c", b"k", b"v", b"Secret", b"s", b"a", b"bc")
    expected = hashlib.sha256(b"".join(bytes(7) + bytes([len(part)]) + part for part in parts)).hexdigest()
    assert config_digest([secret(data={"a": "YmM="}), config_map(data={"k": "v"})]) == expected


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ([secret(stringData={"a": "1", "b": "2"})], [secret(stringData={"b": "2", "a": "1"})]),
        ([secret(stringData={"a": "bc"})], [secret(data={"a": "YmM="}, metadata={"resourceVersion": "7"})]),
        ([config_map(data={"a": "bc"})], [config_map(binaryData={"a": "YmM="})]),
        ([config_map(data={"a": "1"})] * 2, [config_map(data={"a": "1"})]),
    ],
)
def test_order_encoding_and_metadata_do_not_count(one, other):
    assert config_digest(one) == config_digest(other)


def test_every_part_counts_and_none_runs_into_the_next():
    different = [
        config_map(),
        config_map(data={"a": ""}),
        config_map(data={"a": "bc"}),
        config_map(data={"ab": "c"}),
        config_map("ca", data={"b": "c"}),
        config_map(binaryData={"a": "/w=="}),
        secret("c", stringData={"a": "bc"}),
    ]
    assert len({config_digest([each]) for each in different}) == len(different)


def test_only_the_named_keys_count():
    whole = secret(stringData={"used": "1", "unused": "2"})
    assert config_digest(keys=[(whole, "used"), (whole, "absent")]) == config_digest([secret(stringData={"used": "1"})])
