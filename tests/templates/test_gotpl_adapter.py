"""What we rely on in gotpl's private code. Before moving its pin, make these pass."""

import inspect
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
from gotpl.runtime.sync_vm import render_program

from kubebus_templates import compiler, gotpl_adapter
from kubebus_templates.gotpl_adapter import GO_BUILTINS, Compiler, NilSlice, Parser


@pytest.mark.parametrize(("ours", "theirs"), [(compiler._PatchedParser, Parser), (compiler._PatchedCompiler, Compiler)])
def test_each_method_that_we_override_is_there_with_the_same_parameters(ours, theirs):
    def parameters(method):
        return [(each.name, each.kind) for each in inspect.signature(method).parameters.values()]

    overrides = {name: method for name, method in vars(ours).items() if inspect.isfunction(method)}
    assert overrides
    for name, method in overrides.items():
        assert parameters(method) == parameters(getattr(theirs, name)), name


def test_the_private_helpers():
    assert GO_BUILTINS["print"]("a", 1, 2) == "a1 2"
    assert repr(gotpl_adapter.load_json('{"a": [1]}')) == "{'a': [1.0]}"
    assert gotpl_adapter.format_time(datetime(2020, 3, 4, 0, 0, 5, 250000, UTC), "Jan 2 05.000") == "Mar 4 05.250"
    assert isinstance(NilSlice(), list)


def test_the_line_is_found_on_gotpls_stack():
    def interrupt():
        raise KeyboardInterrupt

    program = compiler.compile_program("é\n\n{{ interrupt }}", ["interrupt"])
    with pytest.raises(KeyboardInterrupt) as raised:
        render_program(program, {}, functions={"interrupt": interrupt})
    assert gotpl_adapter.line_reached(raised.value) == 3


def test_no_other_module_uses_a_private_name():
    private = re.compile(r"^from gotpl.*[. ]_[a-zA-Z]|(?<!self)\._[a-zA-Z]|f_locals", re.MULTILINE)
    sources = Path(gotpl_adapter.__file__).parent.glob("*.py")
    users = [path.name for path in sources if private.search(path.read_text().replace("os._exit", ""))]
    assert users == ["gotpl_adapter.py"]
