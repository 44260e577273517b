"""The files in a stack's folder, which `up --detach` and the stack that it starts both write."""

import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from kubebus.stack.state import write_private


def test_writers_of_one_file_never_fail_or_show_a_part_of_it(tmp_path):
    path = tmp_path / "env"
    contents = [letter * 50_000 for letter in "abcd"]

    def write_and_read(content):
        return {write_private(path, content).read_text() for _ in range(100)}

    with ThreadPoolExecutor(len(contents)) as writers:
        seen = set().union(*writers.map(write_and_read, contents))
    assert seen <= set(contents)
    assert list(tmp_path.iterdir()) == [path]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_failed_write_keeps_the_old_file_and_leaves_no_draft(tmp_path):
    path = write_private(tmp_path / "env", "old")
    with pytest.raises(UnicodeEncodeError):
        write_private(path, "\ud800")
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
