"""`python never_listening.py PROGRAM ...` runs a program whose servers can never be reached. Linux only.

Argo CD's application controller serves metrics on every interface, has no flag to stop that, and exits if it
cannot. Under this seccomp filter `listen` does nothing and reports success, and `accept4` never has a caller.
"""

import ctypes
import errno
import os
import platform
import struct
import sys

_LISTEN_AND_ACCEPT = {"x86_64": (50, 288), "aarch64": (201, 242)}
_LOAD_CALL_NUMBER, _SKIP_UNLESS_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ANSWER_WITH_ERRNO, _ALLOW = 0x00050000, 0x7FFF0000
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _FILTER_MODE = 22, 38, 2


def main():
    if sys.platform != "linux" or platform.machine() not in _LISTEN_AND_ACCEPT:
        sys.exit(f"keeping {sys.argv[1]} off the network needs Linux on {' or '.join(_LISTEN_AND_ACCEPT)}")
    steps = [(_LOAD_CALL_NUMBER, 0, 0, 0)]
    for call, answer in zip(_LISTEN_AND_ACCEPT[platform.machine()], (0, errno.EAGAIN), strict=True):
        steps += [(_SKIP_UNLESS_EQUAL, 0, 1, call), (_RETURN, 0, 0, _ANSWER_WITH_ERRNO | answer)]
    steps.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(code)))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]
    if prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or prctl(_PR_SET_SECCOMP, _FILTER_MODE, ctypes.addressof(program), 0, 0):
        sys.exit(f"cannot install the seccomp filter: {os.strerror(ctypes.get_errno())}")
    os.execv(sys.argv[1], sys.argv[1:])


if __name__ == "__main__":
    main()
