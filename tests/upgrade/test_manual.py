"""What the last release's manual shows still works, unless CHANGELOG.md names it and so gives the step."""

import ast
import importlib
import inspect
import re
import shutil

import pytest

from kubebus_runtime import Reader, Root, Worker
from kubebus_runtime.testing import Harness, Run
from tests.cli.test_own_worker import run_pytest
from tests.docs.test_pages import faults_in, offline_lines, pipeline, prose, run_offline
from tests.docs.test_settings import OF_THE_COMMAND, ROW, SOURCES, in_the_code
from tests.support.pages import CHECKOUT, blocks, command_lines
from tests.support.release import RELEASE

LIBRARIES = ("kubebus_engine", "kubebus_runtime", "kubebus_templates")
VARIABLES = {"reader": Reader, "harness": Harness, "run": Run}


@pytest.fixture(scope="module")
def release(source_of):
    return source_of(RELEASE)


@pytest.fixture(scope="module")
def pages(release):
    return [release / "README.md", *sorted((release / "docs").glob("*.md"))]


def spans(text):
    return re.findall(r"`([^`\n]+)`", text)


def code_in(pages):
    inline = [span for page in pages for span in spans(prose(page))]
    return "\n".join([*inline, *(block.text for page in pages for block in blocks(page, "python"))])


def unexplained(missing):
    steps = spans((CHECKOUT / "CHANGELOG.md").read_text())
    named = {name for span in steps for name in re.findall(r"^[-\w.]+|\w+(?==)", span)}
    return sorted(name for name in missing if not {name, name.rpartition(".")[2]} & named)


def exports_in(file):
    (listed,) = [node.value for node in ast.parse(file.read_text()).body if ast.unparse(node).startswith("__all__ =")]
    return set(ast.literal_eval(listed))


def has(cls, name):
    return hasattr(cls, name) or name in inspect.signature(cls).parameters


def test_the_names_that_it_shows_are_exported(release, pages):
    shown = set(re.findall(r"\w+", code_in(pages)))
    promised = [
        (each, name) for each in LIBRARIES for name in exports_in(release / "shared" / each / "__init__.py") & shown
    ]
    assert len(promised) > 80
    gone = [f"{library}.{name}" for library, name in promised if not hasattr(importlib.import_module(library), name)]
    assert unexplained(gone) == []


def test_the_methods_and_options_that_it_shows_exist(release, pages):
    exported = {name: value for each in LIBRARIES for name, value in vars(importlib.import_module(each)).items()}
    classes = VARIABLES | {name: value for name, value in exported.items() if inspect.isclass(value)}
    code = code_in(pages)
    shown = {pair for pair in re.findall(r"(?<![\w./])(\w+)\.([a-z_]+)\b(?![./])", code) if pair[0] in classes}
    shown |= {pair for pair in re.findall(r"\b(\w+)\((\w+)=", code) if pair[0] in classes}
    for cls in (Root, Worker):
        table = (release / "docs" / "own-worker.md").read_text().partition(f"| Option of `{cls.__name__}`")[2]
        rows = table.partition("\n\n")[0].splitlines()[2:]
        shown |= {(cls.__name__, name) for row in rows for name in spans(row.split("|")[1])}
    assert {("Root", "finalizer"), ("reader", "claim"), ("Engine", "on_span")} <= shown
    assert unexplained(f"{owner}.{name}" for owner, name in shown if not has(classes[owner], name)) == []


def test_its_commands_and_flags_exist(pages):
    typed = [command for page in pages for line in command_lines(page) for command in pipeline(line)]
    mentioned = [span.split() for page in pages for span in spans(prose(page))]
    assert [fault for command in typed + mentioned for fault in faults_in(command)] == []


def test_its_offline_commands_run_on_its_examples(release, pages, tmp_path_factory):
    lines = offline_lines(pages)
    assert len(lines) > 5
    for line in sorted(lines):
        run_offline(line, release, tmp_path_factory.mktemp("command"))


def test_its_settings_are_read_and_have_their_defaults(release):
    released = {name: default for name, default, _ in ROW.findall((release / "docs" / "settings.md").read_text())}
    current = in_the_code()
    assert len(released) > 40
    assert unexplained(name for name in released.keys() - OF_THE_COMMAND if current.get(name) != released[name]) == []


def test_its_metrics_are_exported(release):
    def defined(files):
        return set(re.findall(r'"((?:kubebus|argocd)_\w+)"', " ".join(file.read_text() for file in files)))

    released = defined(file for folder in ("cli", "services", "shared") for file in (release / folder).rglob("*.py"))
    shown = {name for name in released if name in (release / "docs" / "metrics.md").read_text()}
    assert len(shown) > 10
    assert unexplained(shown - defined(SOURCES)) == []


def test_its_example_worker_passes_its_tests_in_memory_and_on_a_stack(release, tmp_path):
    folder = shutil.copytree(release / "cli" / "kubebus" / "examples" / "own-worker", tmp_path / "work")
    (live,) = [each for each in blocks(release / "docs" / "own-worker.md", "python") if "kubebus_stack" in each.text]
    (folder / "test_live.py").write_text(live.text)
    run_pytest(folder, ".")
