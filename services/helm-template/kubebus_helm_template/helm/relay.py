"""The program that helm runs as its post-renderer. It passes the manifests to the worker, and prints the answer.

It imports nothing of ours, and not even pathlib, so that it starts in milliseconds. `post_render` is the other end.
"""

# ruff: noqa: PTH123
import os
import sys


def relay(folder: str) -> int:
    os.chdir(folder)
    with open("manifests.yaml", "wb") as manifests:
        manifests.write(sys.stdin.buffer.read())
    # Without O_NONBLOCK, opening a named pipe would wait for ever for a worker that has died.
    answered = os.open("answered", os.O_RDONLY | os.O_NONBLOCK)
    os.write(os.open("asked", os.O_WRONLY | os.O_NONBLOCK), b"?")
    os.set_blocking(answered, True)
    if os.read(answered, 1) != b"y":
        return 1
    with open("manifests.yaml", "rb") as manifests:
        sys.stdout.buffer.write(manifests.read())
    return 0


if __name__ == "__main__":
    sys.exit(relay(sys.argv[1]))
