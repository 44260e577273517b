"""The program that helm runs as its post-renderer. It passes the manifests to the worker, and prints the answer.

It imports nothing of ours, so that it starts in milliseconds. `post_render` is the other end.
"""

import os
import sys
from pathlib import Path


def relay(folder: Path) -> int:
    manifests = folder / "manifests.yaml"
    manifests.write_bytes(sys.stdin.buffer.read())
    # Without O_NONBLOCK, opening a named pipe would wait for ever for a worker that has died.
    answered = os.open(folder / "answered", os.O_RDONLY | os.O_NONBLOCK)
    os.write(os.open(folder / "asked", os.O_WRONLY | os.O_NONBLOCK), b"?")
    os.set_blocking(answered, True)
    if os.read(answered, 1) != b"y":
        return 1
    sys.stdout.buffer.write(manifests.read_bytes())
    return 0


if __name__ == "__main__":
    sys.exit(relay(Path(sys.argv[1])))
