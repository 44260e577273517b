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
    run = _helm("template", [_chart(sources, folder)], folder)
    if run.returncode:
        raise GoFailed(run.stderr)
    return [base64.b64decode(text).decode(errors="replace") for text in re.findall(r'- "=(.*)"', run.stdout)]


def errors_in_go(sources: list[str], folder: Path) -> list[str]:
    """Each source's error, or "". `helm template` stops at the first, but one `helm lint` takes a chart for each."""
    charts = [_chart([source], folder / str(number)) for number, source in enumerate(sources)]
    _, *reports = _helm("lint", charts, folder).stdout.split("==> Linting ")
    errors = [report.partition("[ERROR]")[2] for report in reports]
    # `fail` does not fail under lint.
    return [error or _helm("template", [chart], folder).stderr for chart, error in zip(charts, errors, strict=True)]


def _chart(sources: list[str], folder: Path) -> Path:
    (folder / "templates").mkdir(parents=True)
    (folder / "Chart.yaml").write_text("{apiVersion: v2, name: oracle, version: 1.0.0}")
    (folder / "templates/results.yaml").write_text(_TEMPLATE)
    encoded = [base64.b64encode(source.encode()).decode() for source in sources]
    (folder / "values.yaml").write_text(json.dumps({"sources": encoded, "data": json.dumps(DATA)}))
    return folder


def _helm(command: str, charts: list[Path], home: Path) -> subprocess.CompletedProcess[str]:
    integers = ",".join(f"integers.{key}={value}" for key, value in INTEGERS.items())
    return subprocess.run(
        [program("helm"), command, *charts, "--set", integers],
        env={"HOME": str(home), "TZ": "UTC"},
        capture_output=True,
        text=True,
        timeout=60,
    )
