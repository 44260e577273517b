"""Every command's help, and the examples in it."""

import re
import shlex

import pytest
import typer

from kubebus.commands.help import description_and_examples, sections
from kubebus.main import app
from tests.support.in_process import kubebus

KUBEBUS = typer.main.get_command(app)


def below(command, path=()):
    yield path, command
    for name, member in getattr(command, "commands", {}).items():
        yield from below(member, (*path, name))


EVERY = dict(below(KUBEBUS))
LEAVES = [path for path, command in EVERY.items() if not hasattr(command, "commands")]


def parsed(example):
    """The command that an example runs. Its arguments are checked as they are before a real run."""
    words = shlex.split(example.rpartition("|")[2].partition(">")[0], comments=True)
    assert words[0] == "kubebus"
    path = next(path for path in LEAVES if tuple(words[1 : len(path) + 1]) == path)
    EVERY[path].make_context(path[-1], words[len(path) + 1 :])
    return path


@pytest.mark.parametrize("path", [(), *LEAVES], ids=" ".join)
def test_a_command_has_examples_that_it_accepts(path):
    examples = description_and_examples(EVERY[path])[1].splitlines()
    assert examples
    assert {parsed(each)[: len(path)] for each in examples} == {path}


@pytest.mark.parametrize("example", ["kubebus app sync shop --prun", "kubebus sync deploy/", "kubebus plan -o html"])
def test_a_wrong_example_is_noticed(example):
    with pytest.raises(Exception, match=r"No such option|Missing parameter|html"):
        parsed(example)


@pytest.mark.parametrize("path", EVERY, ids=" ".join)
def test_help_explains_each_flag_and_names_its_value(path):
    command = EVERY[path]
    context = typer.Context(command)
    rows = [row for rows in sections(command, context).values() for row in rows]
    assert [name for name, text in rows if not text] == []
    valued = [each for each in command.params if not getattr(each, "is_flag", False)]
    assert [each.name for each in valued if not (each.metavar or each.type_descriptor.choices)] == []
    assert not re.search(r"<\w+|[{}]|\.\.\.\]?\.\.\.|\[\[", command.get_help(context))


def test_help_as_it_is_printed():
    done = kubebus("sync", "-h", env={"COLUMNS": 200})
    assert (done.returncode, done.stderr) == (0, "")
    assert "\nUsage: kubebus sync PATH... --app NAME [FLAGS]\n\nExamples:\n  kubebus sync deploy/" in done.stdout
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert "--prune Delete the app's objects that left the files." in lines
    assert "-o, --output text|json Text for people, or JSON for scripts. Default: text." in lines
    assert "--recurse, --no-recurse Read subfolders too. Default: --recurse." in lines
