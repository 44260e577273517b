"""The files in a stack's folder, which `up --detach` and the stack that it starts both write."""

import fcntl
import socket
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from kubebus.errors import CommandError
from kubebus.stack.certificates import certificates
from kubebus.stack.state import free_port, is_free, lock_folder, write_private
from kubebus_engine import die_with_parent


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


def test_a_failed_write_keeps_the_old_file_and_leaves_no_temporary_one(tmp_path):
    path = write_private(tmp_path / "env", "old")
    with pytest.raises(UnicodeEncodeError):
        write_private(path, "\ud800")
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_the_folders_lock_and_a_plain_flock_exclude_each_other(tmp_path):
    """The first release calls flock(2) itself."""
    ours = lock_folder(tmp_path)
    subprocess.run(["true"], preexec_fn=die_with_parent(), check=True)  # forking, as the supervisor does, keeps it
    with (tmp_path / "lock").open("a") as theirs:
        with pytest.raises(BlockingIOError):
            fcntl.flock(theirs, fcntl.LOCK_EX | fcntl.LOCK_NB)
        ours.release()
        fcntl.flock(theirs, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with pytest.raises(CommandError, match="a stack is running"):
            lock_folder(tmp_path)
    lock_folder(tmp_path).release()
    assert (tmp_path / "lock").exists()


def test_a_file_in_place_of_the_folder_is_named(tmp_path):
    with pytest.raises(CommandError, match="cannot use the folder"):
        lock_folder(write_private(tmp_path / "file", ""))


def test_certificates_are_private_and_made_only_once(tmp_path):
    certificates(tmp_path)
    first = {path: path.read_text() for path in tmp_path.iterdir()}
    certificates(tmp_path)
    assert {path: path.read_text() for path in tmp_path.iterdir()} == first
    assert len(set(first.values())) == 4
    assert {stat.S_IMODE(path.stat().st_mode) for path in first} == {0o600}


def test_a_port_that_nothing_has_bound_yet_is_not_given_out_again_by_any_process():
    script = "from kubebus.stack.state import free_port; print(*(free_port() for _ in range(500)))"
    theirs = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.split()
    ours = [free_port() for _ in range(500)]
    assert len({*ours, *map(int, theirs)}) == 1000  # by chance alone, about 25 would repeat


def test_a_server_can_listen_on_a_reserved_port():
    port = free_port()
    assert is_free(port)
    with socket.create_server(("127.0.0.1", port)):
        assert not is_free(port)
