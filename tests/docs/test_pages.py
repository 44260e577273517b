"""The manual's commands, examples and links."""

import itertools
import re
import shlex
import shutil
import subprocess

import pytest
import typer.main

from kubebus.main import app
from kubebus.stack.programs import program
from kubebus.workers import built_in_workers
from kubebus_engine import kind_of
from kubebus_engine.manifests.yaml_load import load_documents
from tests.support.pages import CHECKOUT, FENCE, PAGES, blocks, command_lines
from tests.support.services import kubebus

KUBEBUS = typer.main.get_command(app)
OFFLINE = ("render", "health", "example", "crds", "--version", "--help")
# Where a page speaks of the reader's own files, a packaged example stands in.
USERS_FILES = dict.fromkeys(["tenants.yaml", "secrets.yaml", "new-config.yaml"], "tenant.yaml")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def pipeline(line):
    """The words of each command on a line, without the variables that are set for it."""
    words = shlex.shlex(line, posix=True, punctuation_chars="|&;<>")
    words.whitespace_split = True
    commands = [[]]
    for word in words:
        if not word.strip("|&;<>"):
            commands.append([])
        elif commands[-1]:
            commands[-1].append(word)
        elif not re.match(r"\w+=", word):
            commands[-1].append(word.removeprefix(".venv/bin/"))
    return [command for command in commands if command]


def prose(page):
    return FENCE.sub("", page.read_text())


def faults_in(command):
    match command:
        case ["kubebus", name, *arguments] if not name.startswith("-"):
            commands = KUBEBUS.commands
            if arguments and hasattr(commands.get(name), "commands"):
                commands, name = commands[name].commands, arguments[0]
            if name == "COMMAND":
                return []
            if name not in commands:
                return [f"kubebus has no command {name}"]
            options = commands[name].params
            known = {"-h", "--help", *(flag for each in options for flag in (*each.opts, *each.secondary_opts))}
            flags = [found[1] for word in arguments if (found := re.match(r"\[?(--?[a-z][-a-z]*)", word))]
            return [f"kubebus {name} has no {flag}" for flag in flags if flag not in known]
        case ["make", *arguments]:
            rules = "".join(file.read_text() for file in [CHECKOUT / "Makefile", *CHECKOUT.glob("*.mk")])
            targets = [word for word in arguments if re.fullmatch(r"[a-z][-a-z]*", word)]
            return [f"make has no {each}" for each in targets if not re.search(rf"^{each}:", rules, re.MULTILINE)]
    return []


def faults_by_its_help(command):
    """kubectl and helm check their flags before they print help, and connect to nothing."""
    if command[0] not in ("kubectl", "helm"):
        return []
    arguments = command[1 : command.index("--") if "--" in command else None]
    result = subprocess.run([program(command[0]), *arguments, "--help"], capture_output=True, text=True, check=False)
    return [f"{shlex.join(command)}: {result.stderr}"] if result.returncode else []


def is_offline(command):
    has_placeholder = any(re.fullmatch(r"\[?[A-Z]+(\.\.\.)?\]?", word) for word in command)
    return command[0] == "kubebus" and command[1] in OFFLINE and "--diff" not in command and not has_placeholder


def offline_lines(pages):
    return {line for page in pages for line in command_lines(page) if any(map(is_offline, pipeline(line)[:1]))}


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("A=b .venv/bin/kubebus staus", "no command staus"),
        ("cat x | kubebus render - --expnd=true > y", "no --expnd"),
        ("make install && make dmo", "make has no dmo"),
        ("kubectl get pods --wtach", "unknown flag"),
    ],
)
def test_the_check_finds_a_wrong_command(line, fault):
    (found,) = [each for command in pipeline(line) for each in faults_in(command) + faults_by_its_help(command)]
    assert fault in found


@each_page
def test_commands_and_flags_exist(page):
    typed = [command for line in command_lines(page) for command in pipeline(line)]
    mentioned = [span.split() for span in re.findall(r"`([^`]+)`", prose(page))]
    assert [fault for command in typed + mentioned for fault in faults_in(command)] == []
    assert [fault for command in typed for fault in faults_by_its_help(command)] == []


@pytest.mark.parametrize("line", sorted(offline_lines(PAGES)))
def test_an_offline_command_runs(line, tmp_path):
    run_offline(line, CHECKOUT, tmp_path)


def run_offline(line, checkout, tmp_path):
    examples = shutil.copytree(checkout / "examples", tmp_path / "examples")
    for folder in (examples, examples / "own-worker"):
        shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    for name, example in USERS_FILES.items():
        shutil.copy(examples / example, tmp_path / name)
    (tmp_path / "k8s").symlink_to(checkout / "k8s")
    commands, output = pipeline(line), None
    variables = dict(re.findall(r"(?:^|\s)(KUBEBUS_\w+)=['\"]?([^\s'\"]*)", line))
    for command in itertools.takewhile(is_offline, commands):
        result = kubebus(*command[1:], input=output, cwd=tmp_path, env=variables)
        assert result.returncode == 0, result.stderr
        assert result.stdout
        output = result.stdout


def test_yaml_examples_are_valid():
    workers = built_in_workers()
    roots = {root.model.KIND: root.model for worker in workers for root in worker.roots}
    models = roots | {model.KIND: model for worker in workers for model in worker.inputs}
    names = {kind.kind for kind in roots if "." in kind.group}
    checked = 0
    for page in PAGES:
        for block in blocks(page, "yaml"):
            for _, value in load_documents(block.text, page.name):
                if isinstance(value, dict) and "apiVersion" in value and "metadata" in value:
                    assert kind_of(value) in models or value.get("kind") not in names, f"{page.name}: wrong apiVersion"
                    if model := models.get(kind_of(value)):
                        model.parse(value)
                        checked += 1
    assert checked


@each_page
def test_links_resolve(page):
    def anchors(file):
        headings = re.findall(r"^#+ (.+)$", prose(file), re.MULTILINE)
        return {re.sub(r"[^-\w ]", "", heading).lower().replace(" ", "-") for heading in headings}

    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`]+`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
