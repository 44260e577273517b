"""A network namespace of our own, with loopback and one private address for the backends."""

import fcntl
import os
import socket
import struct
import sys

# An EndpointSlice cannot name 127.0.0.1.
BACKEND_ADDRESS = "10.99.0.2"

# The requests of netdevice(7), which spare us the program ip.
_GET_FLAGS, _SET_FLAGS, _SET_ADDRESS, _UP = 0x8913, 0x8914, 0x8916, 1


def isolated(*python_arguments):
    """The command that runs Python in there. Nothing can be downloaded from inside."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    return ["unshare", "--net", *as_root, sys.executable, "-m", "tests.traffic.network", *python_arguments]


if __name__ == "__main__":
    with socket.socket() as any_socket:
        address = struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton(BACKEND_ADDRESS))
        assert not fcntl.ioctl(any_socket, _GET_FLAGS, struct.pack("16s24x", b"lo"))[16] & _UP, "not a new namespace"
        fcntl.ioctl(any_socket, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        fcntl.ioctl(any_socket, _SET_ADDRESS, address)
    os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
