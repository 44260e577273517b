"""Our output must equal real Go's, and what Go refuses we refuse."""

import re
from pathlib import Path

import pytest

from kubebus_templates import Functions, TemplateError, render, render_isolated
from tests.templates.helm_oracle import DATA, errors_in_go, render_in_go


def read_cases(name):
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").split("\n")
    return {f"line{n}": line.replace("⏎", "\n") for n, line in enumerate(lines, 1) if line and line[0] != "#"}


CASES = read_cases("cases.txt")
FAILING_CASES = read_cases("failing_cases.txt")


@pytest.fixture(scope="module")
def go_outputs(tmp_path_factory):
    return dict(zip(CASES, render_in_go(list(CASES.values()), tmp_path_factory.mktemp("chart")), strict=True))


@pytest.mark.parametrize("case", CASES)
async def test_output_equals_go(case, go_outputs):
    output = await render_isolated(CASES[case], DATA, functions=Functions.SPRIG)
    assert output.replace("<no value>", "") == go_outputs[case], CASES[case]


@pytest.fixture(scope="module")
def go_errors(tmp_path_factory):
    *errors, control = errors_in_go([*FAILING_CASES.values(), "{{ .name }}"], tmp_path_factory.mktemp("charts"))
    assert control == ""
    return dict(zip(FAILING_CASES, errors, strict=True))


@pytest.mark.parametrize("case", FAILING_CASES)
def test_fails_where_go_fails(case, go_errors):
    assert re.search("error calling tpl|execution error", go_errors[case])
    with pytest.raises(TemplateError) as failure:
        render("first line\n" + FAILING_CASES[case], DATA, functions=Functions.SPRIG)
    assert failure.value.line == 2
