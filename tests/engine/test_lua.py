"""The Lua sandbox."""

import base64
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from kubebus_engine import run_lua
from kubebus_engine.lua.sandbox import LuaError, LuaLimits

TIGHT = LuaLimits(seconds=0.1, memory_bytes=2**22, output_bytes=1000)
# An unknown escape, which only Lua 5.1 reads, sends a script to that dialect.
DIALECTS = pytest.mark.parametrize("start", ["", 'local _ = "\\." '], ids=["5.2", "5.1"])


@pytest.mark.parametrize(
    ("value", "back"),
    [
        ({"a": [1, 2.5, [3], {"b": False}], "é": "日本\0語"}, None),
        (2**53, None),
        ({"gone": None, "list": [1, None, 2], "empty": []}, {"list": [1, 2], "empty": {}}),
    ],
)
def test_values_go_in_and_come_back(value, back):
    assert json.dumps(run_lua("return obj", globals={"obj": value})) == json.dumps(back or value, sort_keys=True)


@DIALECTS
@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("return table.getn({1, 2}) .. '/' .. 6 / 2 .. '/' .. unpack({7})", "2/3/7"),
        ("return os.time({year = 1970, month = 1, day = 2, hour = 0})", 86400),
        ("return require('os').date('!%Y-%m-%d', 86400)", "1970-01-02"),
        ("print('noise') return loadstring('return 1')()", 1),
        ("local s = '' for k in pairs({c = 1, a = 1, 5, b = 1}) do s = s .. k end return s", "1abc"),
        ("local t, n = {a = 1, b = 1}, 0 for k in pairs(t) do t.b = nil n = n + 1 end return n", 1),
        ("return {[2] = 'sparse', '\\255', [4] = true}", {"1": "\ufffd", "2": "sparse", "4": True}),
        ("setmetatable({}, {__gc = function() while true do end end}) collectgarbage() return 1", 1),
        ("return", None),
    ],
)
def test_the_language(start, script, expected):
    assert run_lua(start + script) == expected


def test_goto_the_clock_and_a_fresh_state():
    assert run_lua("goto done do return 1 end ::done:: kept, string.x = 1, 1 return 2") == 2
    assert run_lua("return kept or string.x") is None
    assert time.time() - 1 <= run_lua("return os.time()") <= time.time()


def test_a_function_is_called_with_the_callers_globals_and_modules():
    script = """
        function evaluate(first)
          local _, problem = pcall(require("json").decode, "{")
          local quotient, rest = divide(7, 2)
          return {require("twice")(first.n + obj.n), require("json").encode({a = {1}}), decode("aGk="), problem, rest}
        end"""
    result = run_lua(
        script,
        call="evaluate",
        args=[{"n": 1}],
        globals={"obj": {"n": 2}, "decode": base64.b64decode, "divide": divmod},
        modules={"twice": "return function(n) return 2 * n end", "json": {"encode": json.dumps, "decode": json.loads}},
    )
    assert result[:3] == [6, '{"a": [1]}', "hi"] and "Expecting property name" in result[3] and result[4] == 1


@DIALECTS
def test_nothing_leads_out(start):
    script = "local names = {} for name in pairs(%s) do names[#names + 1] = name end return table.concat(names, ' ')"
    assert run_lua(start + script % "_G") == (
        "_G _VERSION assert collectgarbage coroutine error getmetatable ipairs loadstring math next os package pairs "
        "pcall print rawequal rawget rawset require select setmetatable string table tonumber tostring type "
        "unpack xpcall"
    )
    assert run_lua(start + script % "require('os')") == "date time"
    assert run_lua(start + script % "package") == "loaded preload"
    assert run_lua(start + "return {('').dump, select(2, loadstring('\\27Lua'))}") == {
        "2": "compiled Lua is not accepted"
    }
    kinds = run_lua(start + "return {type(f), type(select(2, pcall(f, {})))}", globals={"f": int})
    assert kinds == ["function", "string"]


def test_the_process_has_none_of_our_environment():
    assert "PATH" in os.environ
    assert run_lua("return {getenv('TZ'), getenv('PATH')}", globals={"getenv": os.getenv}) == ["UTC"]


@pytest.mark.parametrize("use", ["string.len('a')", "('a'):len()", "math.abs(1)", "require('string')"])
def test_without_open_libraries(use):
    assert run_lua(f"return {{table.concat({{1}}), (pcall(function() return {use} end))}}", open_libs=False) == [
        "1",
        False,
    ]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("\nif then", ":2: unexpected symbol near 'then'"),
        ("\n\nreturn obj.status", ":3: attempt to index global 'obj'"),
        ("local io = require('io')", ":1: there is no module named io"),
        ("return require('io')", ": there is no module named io"),
        ("error({})", ": it raised a table"),
        ("error(('x'):rep(1e6))", ":1: xxx"),
        ("\x1bLua", ": compiled Lua is not accepted"),
        ("evaluate = 1", ": it defines no function named evaluate"),
        ("function evaluate() return {print} end", ": a function is not data"),
        ("function evaluate() local t = {} t[1] = t return t end", ": a table holds itself"),
        ("function evaluate() return ('x'):rep(1000) end", ": its result is larger than 1,000 bytes"),
        ("local text = 'x' while true do text = text .. text end", ": it needs more than 4 MiB"),
        ("while true do pcall(function() while true do end end) end", ": it ran for more than 0.1 s"),
        ("while true do pcall(string.rep, 'x', 1e8) end", ": it ran for more than 0.1 s"),
        ("('a'):rep(50):find(('a*'):rep(50) .. 'b')", ": it ran for more than 0.1 s"),
        ("function evaluate() local t = {} for _ = 1, 60 do t = {t, t} end return t end", ": it ran for more than"),
    ],
)
def test_a_failure_is_named_and_the_next_script_runs(script, message):
    name = "a-name-that-is-longer-than-lua-keeps/" * 3
    with pytest.raises(LuaError) as raised:
        run_lua(script, name=name, call="evaluate", limits=TIGHT)
    assert str(raised.value).startswith(name + message) and len(str(raised.value)) < 1200
    assert run_lua("return 1") == 1


def test_a_process_that_dies_is_replaced():
    with pytest.raises(LuaError, match="ended with status 3"):
        run_lua("leave(3)", globals={"leave": os._exit})
    assert run_lua("return 1") == 1


def test_threads_get_their_own_answers():
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(lambda n: run_lua("return n", globals={"n": n}), range(30))) == list(range(30))


def test_lupa_is_never_loaded_into_the_caller():
    program = "import sys, kubebus_engine as e; print(e.run_lua('return 1'), 'lupa' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1 False\n"
