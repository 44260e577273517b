"""Most tests call the command in process. These show that a real process behaves the same."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import in_process
from tests.support.pages import CHECKOUT


@pytest.mark.parametrize(
    ("arguments", "text", "code"),
    [
        (["render", "-", "--expand"], "# ünïcode\n" + (CHECKOUT / "examples" / "pipeline.yaml").read_text(), 0),
        (["render", "-"], "a: [", 2),
    ],
    ids=["result", "error"],
)
def test_the_installed_script_prints_what_a_call_in_process_does(arguments, text, code):
    script = Path(sys.executable).with_name("kubebus")
    real = subprocess.run([script, *arguments], input=text, capture_output=True, encoding="utf-8", check=False)
    called = in_process.kubebus(*arguments, input=text)
    assert (real.returncode, real.stdout, real.stderr) == (code, called.stdout, called.stderr)
    assert called.returncode == code
