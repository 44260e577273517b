"""What helm cannot show: missing keys, the wording of errors, and which functions exist."""

import copy

import pytest

from kubebus_templates import Functions, TemplateError, render, render_isolated
from kubebus_templates.functions import function_table

SECRET = "hunter2"
DATA = {"name": "web", "password": SECRET, "labels": {"env": "prod"}, "nothing": None}


async def render_here(*arguments, **options):
    return render(*arguments, **options)


both_ways = pytest.mark.parametrize("run", [render_here, render_isolated])


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("no actions }} {", "no actions }} {"),
        ('{{ index .labels "absent" }}|{{ .nothing }}', "<no value>|<no value>"),
        ('{{ if eq (index .labels "absent") "a" }}yes{{ else }}no{{ end }}', "no"),
        ("{{ slice .name 1 }}", "eb"),
        ("a: {{ .name }}\r\nb: {{- 1 -}} \r\n", "a: web\r\nb:1"),
    ],
)
@both_ways
async def test_builtins(run, source, output):
    assert await run(source, DATA) == output


def test_data_that_looks_like_a_template_stays_text():
    assert render("{{ .a }}", {"a": "{{ .b }} <&>"}) == "{{ .b }} <&>"


@pytest.mark.parametrize(
    ("source", "line", "problem"),
    [
        ("é\n\n{{ .labels.team }}", 3, "map has no entry for key 'team'"),
        ('{{ define "a" }}\n{{ .x }}{{ end }}\n{{ template "a" . }}', 2, "map has no entry for key 'x'"),
        ("{{ .password.first }}", 1, "cannot read 'first' from something that is not a map"),
        ("\n{{ if .name }}\n", 3, "unexpected EOF"),
        ('{{ "a""hunter2" }}', 1, "unexpected string"),
        ("{{ 2hunter2 }}", 1, "bad number syntax"),
        ("{{ eq .password 1 }}", 1, "eq: cannot compare string with int"),
        ("{{ upper .nothing }}", 1, "upper: argument 1: expected string, got nil"),
        ("{{ upper }}", 1, "wrong number of args for upper: want 1 got 0"),
        ("{{ range .password }}{{ end }}", 1, "range cannot iterate over string"),
        ('{{ get .password "a" }}', 1, "get: expected a map, got string"),
        ('{{ mustToDate "2006" .password }}', 1, "mustToDate: cannot work with these arguments (string, string)"),
        ('{{ regexFind (print "(" .password) "" }}', 1, "regexFind: not a valid regular expression"),
        ("{{ div 1 0 }}", 1, "div: division by zero"),
        ('{{ set . "self" . }}', 1, "a value contains itself, or is nested too deeply"),
        ('\n{{ fail "set the region" }}', 2, "fail: set the region"),
    ],
)
@both_ways
async def test_errors_give_the_line_and_no_value(run, source, line, problem):
    with pytest.raises(TemplateError) as failure:
        await run(source, DATA, functions=Functions.SPRIG)
    assert (failure.value.line, failure.value.problem) == (line, problem)
    assert str(failure.value) == f"line {line}: {problem}"
    assert failure.value.__context__ is None


def test_no_function_puts_its_arguments_in_an_error():
    problems = []
    for name in function_table(Functions.SPRIG, with_resources=True).keys() - {"fail", "bcrypt", "htpasswd"}:
        for count in range(1, 5):
            try:
                render(f"{{{{ {name} {'.password ' * count}}}}}", DATA, functions=Functions.SPRIG, resources={})
            except TemplateError as error:
                problems.append(error.problem)
    assert len(problems) > 100
    assert [problem for problem in problems if SECRET in problem] == []


@pytest.mark.parametrize("name", ["env", "expandenv", "getHostByName", "lookup", "include", "tpl", "required", "copy"])
def test_functions_that_do_not_exist(name):
    with pytest.raises(TemplateError, match=f"function '{name}' not defined"):
        render(f"{{{{ if false }}}}{{{{ {name} }}}}{{{{ end }}}}", DATA, functions=Functions.SPRIG)


def test_sprig_is_off_by_default():
    with pytest.raises(TemplateError, match="function 'upper' not defined"):
        render("{{ upper .name }}", DATA)


@pytest.mark.parametrize("term", [".name.format", ".name.__class__", "(list).append", "now.tzinfo", "now.strftime"])
def test_python_attributes_are_out_of_reach(term):
    with pytest.raises(TemplateError, match="cannot read"):
        render(f"{{{{ {term} }}}}", DATA, functions=Functions.SPRIG)


def test_capital_spellings_of_the_yaml_functions():
    assert render('{{ fromYAML "b: 1\\na: n" | toYAML }}', {}, functions=Functions.SPRIG) == "a: false\nb: 1"


RESOURCES = {"cm": {"metadata": {"name": "a", "uid": "1", "resourceVersion": "2", "managedFields": []}, "n": {"k": 1}}}
YAML = 'metadata:\n  name: a\n"n":'


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ('{{ getResource "cm" }}', "map[metadata:map[name:a] n:map[k:1]]"),
        ('{{ copy "cm" }}', f"{YAML}\n  k: 1"),
        ('{{ getField "cm" "n.k" }}|{{ getField "cm" "n" }}', "1|map[k:1]"),
        ('{{ getField "cm" "n.x" }}|{{ getField "cm" "n.k.x" }}|{{ getField "other" "n" }}', "||"),
        ('{{ $_ := chainSetField (getResource "cm") "n.k" 3 }}{{ getField "cm" "n.k" }}', "3"),
        ('{{ setField "cm" "n.new.deep" true }}', f"{YAML}\n  k: 1\n  new:\n    deep: true"),
        ('{{ $_ := setField "cm" "n.k" 2 }}{{ getField "cm" "n.k" }}', "2"),
        ('{{ removeField "cm" "n.k" }}|{{ getField "cm" "n.k" }}', f"{YAML} {{}}|"),
        ('{{ removeField "cm" "x.y" }}', f"{YAML}\n  k: 1"),
        ('{{ chainRemoveField (chainSetField (getResource "cm") "n.k" "v") "metadata" }}', "map[n:map[k:v]]"),
        ('{{ getResource "x" }}|{{ copy "x" }}|{{ setField "x" "a" 1 }}|{{ removeField "x" "a" }}', "<no value>|||"),
        ('{{ $_ := set .labels "a" 1 }}{{ $_ := merge . (dict "b" 2) }}{{ .labels.a }}{{ .b }}', "12"),
    ],
)
@both_ways
async def test_resource_functions_and_edits_that_stay_inside(run, source, output):
    data, resources = copy.deepcopy((DATA, RESOURCES))
    assert await run(source, data, functions=Functions.SPRIG, resources=resources) == output
    assert (data, resources) == (DATA, RESOURCES)


def test_a_field_cannot_be_set_inside_a_scalar():
    with pytest.raises(TemplateError, match="setField: the path leads through something that is not a map"):
        render('{{ setField "cm" "n.k.x" 1 }}', {}, resources=RESOURCES)


def test_bytes_that_are_not_text_are_refused_and_never_altered():
    with pytest.raises(TemplateError, match="not UTF-8 text"):
        render('key: {{ b64dec "/wD+" }}', {}, functions=Functions.SPRIG)
