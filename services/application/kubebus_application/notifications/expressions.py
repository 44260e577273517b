"""The part of the language `expr` that triggers are written in. An expression becomes a function of its variables."""

import contextlib
import json
import operator
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from kubebus_application.models import InvalidSpec

Expression = Callable[[Mapping[str, Any]], Any]

_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\d+(?:\.\d+)?|not\s+in\b|\w+|[=!<>]=|&&|\|\||\?[.?]|\S""")
_VARIABLES = ("app", "appProject", "promotion", "context")
_LITERALS = {"true": True, "false": False, "nil": None}
_GLOBALS: dict[str, Any] = {
    "len": len,
    "time.Now": lambda: datetime.now(UTC),
    "time.Parse": datetime.fromisoformat,
    "time.Second": timedelta(seconds=1),
    "time.Minute": timedelta(minutes=1),
    "time.Hour": timedelta(hours=1),
    "strings.ToLower": str.lower,
    "strings.ToUpper": str.upper,
    "strings.ReplaceAll": str.replace,
}
_METHODS: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Before": operator.lt,
    "After": operator.gt,
    "Seconds": timedelta.total_seconds,
    "Minutes": lambda span: span / timedelta(minutes=1),
    "Hours": lambda span: span / timedelta(hours=1),
}
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda item, items: item in (items or ()),
    "not in": lambda item, items: item not in (items or ()),
    "contains": str.__contains__,
    "startsWith": str.startswith,
    "endsWith": str.endswith,
    "matches": lambda text, pattern: re.search(pattern, text) is not None,
}
_OPERATORS = _COMPARISONS | {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_BY_PRECEDENCE = {1: ("or", "||"), 2: ("and", "&&"), 3: tuple(_COMPARISONS), 4: ("+", "-"), 6: ("*", "/"), 7: ("??",)}
_BINDING = {name: level for level, names in _BY_PRECEDENCE.items() for name in names}
_NOT_BINDING = 5


def evaluate(text: str, variables: Mapping[str, Any]) -> Any:
    """None if it fails on these values, as by a field of nil. Raises InvalidSpec for what the language lacks here."""
    expression = _compiled(text)
    with contextlib.suppress(TypeError, ValueError, LookupError, ArithmeticError, re.error):
        return expression(variables)
    return None


@lru_cache(maxsize=256)
def _compiled(text: str) -> Expression:
    parser = _Parser(text)
    expression = parser.expression()
    parser.expect("")
    return expression


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = ["not in" if each.split() == ["not", "in"] else each for each in _TOKEN.findall(text)][::-1]

    def expression(self, binding: int = 0) -> Expression:
        left = self._operand()
        while _BINDING.get(self._next, 0) > binding:
            name = self._take()
            left = _combined(name, left, self.expression(_BINDING[name]))
        return left

    def expect(self, token: str) -> None:
        if (found := self._take()) != token:
            raise _unsupported(found)

    @property
    def _next(self) -> str:
        return self._tokens[-1] if self._tokens else ""

    def _take(self) -> str:
        return self._tokens.pop() if self._tokens else ""

    def _operand(self) -> Expression:
        if self._next in ("!", "not"):
            self._take()
            return _call(operator.not_, self.expression(_NOT_BINDING))
        value, is_optional = self._atom(), False
        while self._next in (".", "?.", "["):
            token = self._take()
            is_optional |= token == "?."
            if token == "[" or self._next == "[":
                if token != "[":
                    self._take()
                value = _call(_optional_item if is_optional else _item, value, self.expression())
                self.expect("]")
            elif not (name := self._take()).isidentifier() or (self._next == "(" and name not in _METHODS):
                raise _unsupported(name)
            elif self._next == "(":
                self._take()
                value = _call(_METHODS[name], value, *self._items(")"))
            else:
                value = _call(_optional_item if is_optional else _item, value, _constant(name))
        return value

    def _atom(self) -> Expression:
        token = self._take()
        if token == "(":
            inner = self.expression()
            self.expect(")")
            return inner
        if token == "[":
            return _call(lambda *items: list(items), *self._items("]"))
        if token in _VARIABLES:
            return operator.itemgetter(token)
        if token in _LITERALS:
            return _constant(_LITERALS[token])
        if re.fullmatch(r"(0|[1-9][0-9]*)(\.[0-9]+)?", token):
            return _constant(json.loads(token))
        if len(token) > 1 and token[0] in "'\"":
            return _constant(
                re.sub(r"\\(.)", lambda found: {"n": "\n", "t": "\t"}.get(found[1], found[1]), token[1:-1])
            )
        if self._next == ".":
            token += self._take() + self._take()
        if token not in _GLOBALS:
            raise _unsupported(token)
        if not callable(_GLOBALS[token]):
            return _constant(_GLOBALS[token])
        self.expect("(")
        return _call(_GLOBALS[token], *self._items(")"))

    def _items(self, end: str) -> list[Expression]:
        items = []
        while self._next != end:
            items.append(self.expression())
            if self._next != end:
                self.expect(",")
        self._take()
        return items


def _combined(name: str, left: Expression, right: Expression) -> Expression:
    if name in ("and", "&&"):
        return lambda variables: left(variables) and right(variables)
    if name in ("or", "||"):
        return lambda variables: left(variables) or right(variables)
    if name == "??":
        return lambda variables: right(variables) if (value := left(variables)) is None else value
    return _call(_OPERATORS[name], left, right)


def _call(function: Callable[..., Any], *arguments: Expression) -> Expression:
    return lambda variables: function(*(each(variables) for each in arguments))


def _constant(value: Any) -> Expression:
    return lambda _: value


def _item(holder: Any, key: Any) -> Any:
    return holder.get(key) if isinstance(holder, dict) else holder[key]


def _optional_item(holder: Any, key: Any) -> Any:
    return None if holder is None else _item(holder, key)


def _unsupported(token: str) -> InvalidSpec:
    return InvalidSpec(f"`{token}` is not supported at this place" if token else "the expression ends too soon")
