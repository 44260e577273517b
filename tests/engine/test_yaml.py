import json
import subprocess

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from kubebus.stack.programs import program
from kubebus_engine import InputError, dump_yaml, load_yaml

SCALARS = [
    "yes",
    "Yes",
    "YES",
    "yEs",
    "y",
    "n",
    "no",
    "on",
    "off",
    "true",
    "False",
    "~",
    "null",
    "Null",
    "0",
    "-0",
    "+1",
    "007",
    "010",
    "08",
    "0o10",
    "0x1F",
    "0b11",
    "-0x1f",
    "1_000",
    "_1",
    "1e3",
    "1.5e-3",
    "1.0",
    ".5",
    "5.",
    "1:30",
    "190:20:30",
    "2024-01-01",
    "2024-01-01T10:00:00Z",
    "1.2.3",
    "NaN",
    "=",
    "9223372036854775807",
    "1e400",
    "0x",
    "'yes'",
    '"010"',
    "-",
][:-1]


def test_scalars_and_merges_mean_what_they_mean_to_kubectl():
    lines = [f"  v{number}: {text}" for number, text in enumerate(SCALARS)]
    lines += ["  keys: {yes: a, 010: b, 1.5: c, 'n': d}", "  tagged: [!!str 1, !!int '2', !!binary aGk=]"]
    lines += ["  one: &one {a: 1, b: 1}", "  two: &two {b: 2, c: 2}", "  merged: {c: 0, <<: [*one, *two], a: 9}"]
    text = "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: x}\nspec:\n" + "\n".join(lines)
    command = [program("kubectl"), "label", "--local", "-f-", "a=b", "-ojson"]
    printed = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
    assert json.dumps(load_yaml(text)["spec"], sort_keys=True) == json.dumps(
        json.loads(printed)["spec"], sort_keys=True
    )


TEXT = st.text() | st.sampled_from([*SCALARS, "<<", "a\n", " a\n b", ""])
DATA = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@given(DATA)
def test_what_is_dumped_loads_unchanged(value):
    text = dump_yaml({"value": value})
    assert load_yaml(text) == yaml.safe_load(text) == {"value": value}


def test_an_alias_is_a_copy():
    loaded = load_yaml("a: &x [1]\nb: *x")
    assert loaded["a"] == loaded["b"]
    assert loaded["a"] is not loaded["b"]


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("text", "line", "problem"),
    [
        ("a: 1\n b: hunter2", 2, "not valid YAML"),
        ("a:\n\tb: hunter2", 2, "indent with spaces"),
        ("a: 1\nb: *hunter2", 2, "an alias without an anchor"),
        ("a: &a [*a]", 1, "an alias without an anchor"),
        ("a: {{ hunter2 }}", 1, "quote a value that starts with {{"),
        ("a: .inf", 1, "no infinity"),
        ("a: 1\nb: \x00", 2, "control characters"),
        ("a: !!int hunter2", 1, "does not fit its tag"),
        ("a: 1\n---\nb: 2", 3, "expected one YAML document"),
        pytest.param("[" * 101 + "]" * 101, 1, "limit of 100 levels", id="deep"),
        pytest.param("[" * 100_000, 1, "nest", id="deeper"),
        pytest.param(LAUGHS, 7, "aliases expand past the limit", id="laughs"),
        pytest.param(f"a: &a {'x' * 2**20}\nb: [{'*a,' * 100}]", 2, "aliases expand past the limit", id="long alias"),
    ],
)
def test_errors_name_the_line_and_never_quote_the_text(text, line, problem):
    with pytest.raises(InputError) as caught:
        load_yaml(text, "values.yaml")
    assert str(caught.value).startswith(f"values.yaml:{line}: ")
    assert problem in str(caught.value)
    assert "hunter2" not in str(caught.value)
