"""What the kernel enforces on a child process: its lifetime, its memory and output, and the files that it can open."""

import contextlib
import ctypes
import os
import resource
import signal
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

_PR_SET_PDEATHSIG, _PR_SET_NO_NEW_PRIVS = 1, 38
# Landlock: https://docs.kernel.org/userspace-api/landlock.html
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _REFER, _TRUNCATE = 1, 2, 4, 8, 1 << 13, 1 << 14
_SYSTEM = (
    *("/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/share", "/nix/store"),
    *("/usr/local/bin", "/usr/local/lib", "/usr/local/libexec", "/usr/local/share", "/dev/urandom"),
    *("/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/ld.so.cache"),
    *("/etc/hosts", "/etc/resolv.conf", "/etc/nsswitch.conf"),
)


class Limits(NamedTuple):
    """None means no limit. With `readable`, it opens only those paths, the system's programs and its own folder."""

    memory_mib: int | None = None
    file_mib: int | None = None
    readable: Sequence[Path] | None = None


def die_with_parent(sig: signal.Signals = signal.SIGKILL) -> Callable[[], None] | None:
    """A `preexec_fn` that has Linux signal the child when the thread that started it ends, however it ends."""
    if sys.platform != "linux":
        return None
    prctl, parent = _libc().prctl, os.getpid()

    def in_child() -> None:
        prctl(_PR_SET_PDEATHSIG, int(sig))
        if os.getppid() != parent:
            os._exit(1)

    return in_child


def can_confine_files() -> bool:
    return _landlock_version() > 0


@contextlib.contextmanager
def confined(
    limits: Limits, writable: Sequence[Path], on_our_death: signal.Signals
) -> Iterator[Callable[[], None] | None]:
    """A `preexec_fn` that applies the limits. Other systems than Linux get none."""
    if (tie_to_parent := die_with_parent(on_our_death)) is None:
        yield None
        return
    # RLIMIT_AS would count the address space that Go reserves and never uses.
    sizes = {resource.RLIMIT_DATA: limits.memory_mib, resource.RLIMIT_FSIZE: limits.file_mib}
    rules = _ruleset(limits.readable, writable) if limits.readable is not None and can_confine_files() else None

    def in_child() -> None:
        tie_to_parent()
        for name, mib in sizes.items():
            if mib:
                with contextlib.suppress(ValueError):  # the inherited limit is lower already
                    resource.setrlimit(name, (mib * 2**20, mib * 2**20))
        if rules is not None:
            _libc().prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
            _call(_RESTRICT_SELF, rules, 0)

    try:
        yield in_child
    finally:
        if rules is not None:
            os.close(rules)


def _ruleset(readable: Sequence[Path], writable: Sequence[Path]) -> int:
    everything = _REFER - 1 | (_REFER if _landlock_version() > 1 else 0) | (_TRUNCATE if _landlock_version() > 2 else 0)
    rules = _call(_CREATE_RULESET, struct.pack("=Q", everything), 8, 0)
    grants = dict.fromkeys((*map(Path, _SYSTEM), *readable), _EXECUTE | _READ_FILE | _READ_DIR)
    for path, rights in (grants | dict.fromkeys([*writable, Path(os.devnull)], everything)).items():
        with contextlib.suppress(FileNotFoundError, PermissionError):
            handle = os.open(path, os.O_PATH)
            try:
                rights &= everything if path.is_dir() else _EXECUTE | _READ_FILE | _WRITE_FILE | _TRUNCATE
                _call(_ADD_RULE, rules, _PATH_BENEATH, struct.pack("=Qi", rights, handle), 0)
            finally:
                os.close(handle)
    return rules


@cache
def _landlock_version() -> int:
    try:
        return _call(_CREATE_RULESET, None, 0, _ASK_VERSION) if sys.platform == "linux" else 0
    except OSError:
        return 0


def _call(*arguments: int | bytes | None) -> int:
    result: int = _libc().syscall(*(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)
