"""`assert_settled`, which every worker's tests rely on, judges the roots it is given and no others."""

from types import SimpleNamespace

import pytest

from tests.support import services
from tests.support.mirrors import config_map, copied, mirror
from tests.support.waiting import condition, eventually


@pytest.fixture
def roots(cluster, namespace, worker, monkeypatch):
    """A quiet root, and one that has to write just as the check asks for a pass."""
    cluster.apply(config_map(namespace, "input", colour="red"))
    quiet, busy = cluster.apply(mirror(namespace, "quiet"), mirror(namespace, source="input"))
    for root in (quiet, busy):
        condition(cluster, root)
    ask_for_pass = services.ask_for_pass

    def edit_and_ask(*arguments):
        cluster.apply(config_map(namespace, "input", colour="blue"))
        eventually(lambda: copied(cluster, namespace) == {"colour": "blue"})
        ask_for_pass(*arguments)

    monkeypatch.setattr(services, "ask_for_pass", edit_and_ask)
    return quiet, busy


def test_a_write_for_another_root_does_not_count(stack, worker, roots):
    services.assert_settled(stack, worker, "mirror", roots[0])


def test_a_write_for_a_given_root_fails_it(stack, worker, roots):
    with pytest.raises(AssertionError, match="m-copy"):
        services.assert_settled(stack, worker, "mirror", *roots)


@pytest.mark.parametrize("unfinished", [b"", b'{"event":"pass fin', '{"event":"é'.encode()[:-1]])
def test_a_log_line_that_is_still_being_written_is_not_read_yet(tmp_path, unfinished):
    (log := tmp_path / "log").write_bytes(b'{"event":"wrote"}\n' + unfinished)
    assert services.log_lines(SimpleNamespace(log=log)) == [{"event": "wrote"}]
