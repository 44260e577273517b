"""Types each tutorial into one shell. A `text` block is all that the `sh` block before it prints."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.pages import CHECKOUT, blocks
from tests.support.services import kubebus_process

_END_OF_BLOCK = "\x1e"
_CHART_PORT = "8879"


def steps(page):
    """Each block of commands, with the output that the page shows for it, or None."""
    found = []
    for language, text in blocks(page, "sh", "text"):
        found.append((text, None) if language == "sh" else (found.pop()[0], text))
    return found


def is_shown(shown, printed):
    """`...` is any text within a line or, on a line by itself, any lines. The widths of columns do not count."""
    shown, printed = ([" ".join(line.split()) + "\n" for line in text.splitlines()] for text in (shown, printed))
    pattern = ("(.*\n)*" if line == "...\n" else ".*".join(map(re.escape, line.split("..."))) for line in shown)
    return bool(re.fullmatch("".join(pattern), "".join(printed)))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def follow(commands, folder):
    """What each block printed. The shell stops at the first command that fails, and leaves nothing running."""
    script = f"printf '{_END_OF_BLOCK}'\n".join([*commands, ""]).replace(_CHART_PORT, free_port())
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    log, work = folder / "log", folder / "work"
    work.mkdir()
    with log.open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=work,
            env=os.environ | {"PATH": path, "GIT_CONFIG_GLOBAL": os.devnull},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        assert shell.wait() == 0, log.read_text()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGTERM)
        kubebus_process("down", cwd=work)
    return log.read_text().split(_END_OF_BLOCK)[:-1]


@pytest.mark.parametrize("name", ["reviewing.md", "shipping.md", "rolling.md"])
def test_the_commands_print_what_the_page_shows(name, tmp_path):
    commands, outputs = zip(*steps(CHECKOUT / "docs" / name), strict=True)
    assert any(outputs)
    wrong = [
        f"{command}printed:\n{printed}"
        for command, shown, printed in zip(commands, outputs, follow(commands, tmp_path), strict=True)
        if shown and not is_shown(shown, printed)
    ]
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize(
    ("printed", "verdict"),
    [("a   1 \nb 2\n", True), ("a 1\nb 3\n", False), ("a 1\nwarning\nb 2\n", False), ("a 1\nb 2\nc 3\n", False)],
)
def test_only_the_dots_and_the_spacing_may_differ(printed, verdict):
    assert is_shown("...\na ...\nb 2\n", f"any\nlines\n{printed}") == verdict
