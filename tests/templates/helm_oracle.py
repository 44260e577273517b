"""Renders templates with real Go, through helm's `tpl`."""

import base64
import json
import re
import subprocess
from pathlib import Path

from kubebus.stack.programs import program

# helm reads every number in a values file as a float, and only those of --set as integers.
INTEGERS = {"count": 3, "zero": 0, "big": 12345678901, "minus": -7}
DATA = {
    **INTEGERS,
    "name": "web-01",
    "empty": "",
    "text": "Hello big_World, héllo ünïcode",
    "lines": "one\ntwo\n",
    "on": True,
    "off": False,
    "ratio": 0.25,
    "whole": 2.0,
    "million": 1e6,
    "nothing": None,
    "none": [],
    "blank": {},
    "zones": ["b", "a", "c", "a"],
    "mixed": ["a", 1.5, True, None, ["x"], {"k": "v"}],
    "labels": {"env": "prod", "k8s-version": "v1.29.0", "example.com/team": "data"},
    "ports": [{"name": "http", "port": 80.0}, {"name": "https", "port": 443.0, "tls": {"on": True}}],
    "spec": {"network": {"pods": {"cidrBlocks": ["10.0.0.0/16"]}}, "paused": False, "note": None},
}

_TEMPLATE = """
results:
{{- range .Values.sources }}
- "={{ tpl (b64dec .) (mergeOverwrite (fromJson $.Values.data) $.Values.integers) | b64enc }}"
{{- end }}
"""


class GoFailed(Exception):
    pass


def render_in_go(sources: list[str], folder: Path) -> list[str]:
    """Each source's output on its own copy of DATA. helm drops every `<no value>`."""
    (folder / "templates").mkdir(exist_ok=True)
    (folder / "Chart.yaml").write_text("{apiVersion: v2, name: oracle, version: 1.0.0}")
    (folder / "templates/results.yaml").write_text(_TEMPLATE)
    encoded = [base64.b64encode(source.encode()).decode() for source in sources]
    (folder / "values.yaml").write_text(json.dumps({"sources": encoded, "data": json.dumps(DATA)}))
    integers = ",".join(f"integers.{key}={value}" for key, value in INTEGERS.items())
    run = subprocess.run(
        [program("helm"), "template", folder, "--set", integers],
        env={"HOME": str(folder), "TZ": "UTC"},
        capture_output=True,
        text=True,
        timeout=60,
    )
    if run.returncode:
        raise GoFailed(run.stderr)
    return [base64.b64decode(text).decode(errors="replace") for text in re.findall(r'- "=(.*)"', run.stdout)]
