"""Label selectors, in the API's text form and in its `matchLabels` form."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from kubebus_engine.core.errors import InputError

_VALUE = r"[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?"
_KEY = rf"(?:[a-z0-9][-a-z0-9.]{{0,252}}/)?{_VALUE}"
_TERM = re.compile(
    rf"!\s*(?P<absent>{_KEY})"
    rf"|(?P<key>{_KEY})(?:\s*(?P<sign>==?|!=)\s*(?P<value>[^\s,]*)|\s+(?P<word>in|notin)\s*\((?P<set>[^()]*)\))?",
    re.ASCII,
)
_COMMA_OUTSIDE_PARENTHESES = re.compile(r",(?![^()]*\))")


def is_label_value(text: str) -> bool:
    return text == "" or re.fullmatch(_VALUE, text, re.ASCII) is not None


class Requirement(NamedTuple):
    key: str
    values: frozenset[str] | None  # None asks only whether the label exists
    negated: bool = False

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = self.key in labels if self.values is None else labels.get(self.key) in self.values
        return found != self.negated

    def __str__(self) -> str:
        if self.values is None:
            return f"!{self.key}" if self.negated else self.key
        if len(self.values) == 1:
            return f"{self.key}{'!=' if self.negated else '='}{min(self.values)}"
        return f"{self.key} {'notin' if self.negated else 'in'} ({','.join(sorted(self.values))})"


@dataclass(frozen=True, slots=True)
class Selector:
    """Requirements that must all hold. With none, it matches everything."""

    requirements: tuple[Requirement, ...] = ()

    def __post_init__(self) -> None:
        for key, values, _ in self.requirements:
            if not re.fullmatch(_KEY, key, re.ASCII):
                raise InputError(f"{key!r} is not a label name")
            for value in values or ():
                if not isinstance(value, str) or not is_label_value(value):
                    raise InputError(f"{value!r} is not a value that the label {key} can have")

    @staticmethod
    @lru_cache(maxsize=4096)
    def parse(text: str) -> "Selector":
        """From text such as `tier=web,env in (dev,qa),!legacy`."""
        terms = _COMMA_OUTSIDE_PARENTHESES.split(text) if text.strip() else []
        return Selector(tuple(_requirement(term.strip()) for term in terms))

    @staticmethod
    def of(labels: Mapping[str, str]) -> "Selector":
        """Matches objects that have all of these labels."""
        return Selector(tuple(Requirement(key, frozenset([labels[key]])) for key in sorted(labels)))

    @staticmethod
    def from_spec(spec: Mapping[str, Any]) -> "Selector":
        """From an object with `matchLabels` and `matchExpressions`."""
        expressions = tuple(_expression(each) for each in spec.get("matchExpressions") or ())
        return Selector(Selector.of(spec.get("matchLabels") or {}).requirements + expressions)

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)

    @property
    def narrowest(self) -> Requirement | None:
        """A requirement whose values can be looked up in an index, if there is one."""
        return next((each for each in self.requirements if each.values and not each.negated), None)

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))


def _requirement(term: str) -> Requirement:
    match = _TERM.fullmatch(term)
    if match is None:
        raise InputError(f"{term!r} is not a label selector; write key=value, key in (a,b), key or !key")
    if match["absent"]:
        return Requirement(match["absent"], None, negated=True)
    if match["sign"]:
        return Requirement(match["key"], frozenset([match["value"]]), match["sign"] == "!=")
    if match["word"]:
        values = frozenset(value.strip() for value in match["set"].split(","))
        return Requirement(match["key"], values, match["word"] == "notin")
    return Requirement(match["key"], None)


def _expression(expression: Mapping[str, Any]) -> Requirement:
    key, operator, values = expression.get("key") or "", expression.get("operator"), expression.get("values")
    if operator in ("In", "NotIn") and values:
        return Requirement(key, frozenset(values), operator == "NotIn")
    if operator in ("Exists", "DoesNotExist") and not values:
        return Requirement(key, None, operator == "DoesNotExist")
    raise InputError(f"the expression for {key!r} needs In or NotIn with values, or Exists or DoesNotExist without")
