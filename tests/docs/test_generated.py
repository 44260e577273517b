"""The references that `make generate` writes."""

import re

import pytest

from docs.generate import generated
from docs.generate.markdown import prose, table


@pytest.fixture(scope="module")
def pages():
    return generated()


def test_they_are_fresh(pages):
    stale = [str(path) for path, text in pages.items() if not path.exists() or path.read_text() != text]
    assert stale == [], "run `make generate`"


def test_every_field_setting_and_option_has_a_description(pages):
    """An object is described by its fields."""
    described = (text for path, text in pages.items() if path.parent.name != "inputs")
    blank = [row for text in described for row in re.findall(r"^\|.*\|  \|$", text, re.MULTILINE)]
    assert [row for row in blank if "| object |" not in row] == []


def test_a_description_stays_text_in_a_table():
    description = "kube-* or <name>,\n    `a|<b>*`"
    assert table(["Meaning"], [[prose(description)]]).splitlines()[-1] == r"| kube-\* or &lt;name>, `a\|<b>*` |"
