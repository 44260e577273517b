"""The three forms of a plan."""

import json

import pytest
from markdown_it import MarkdownIt

from kubebus.plan.changes import change_between
from kubebus.plan.report import Report, print_plan
from kubebus.plan.report.markdown import as_markdown
from kubebus.plan.result import Failure, Plan
from tests.plan.objects import OWNER, thing, workload

SET = OWNER._replace(kind="ApplicationSet", name="shops")
PLAN = Plan([change_between("eu", workload(), workload(image="shop:2"), OWNER, [SET])], base="a" * 40)


def test_json(capsys):
    print_plan(PLAN, Report.JSON)
    found = json.loads(capsys.readouterr().out)
    place = {"cluster": "eu", "apiVersion": "apps/v1", "kind": "Deployment", "namespace": "", "name": "web"}
    assert (found["base"], found["head"], found["errors"]) == ("a" * 40, None, [])
    assert found["images"] == [{"from": "shop:1", "to": "shop:2", "workloads": [place]}]
    (change,) = found["changes"]
    assert change.items() >= (place | {"action": "update", "risks": ["restart"]}).items()
    assert change["owner"] == {"kind": "Application", "namespace": "argocd", "name": "shop"}
    assert change["via"] == [{"kind": "ApplicationSet", "namespace": "argocd", "name": "shops"}]
    assert "-      - image: shop:1\n+      - image: shop:2\n" in change["diff"]


def test_text_has_the_summary_first(capsys):
    print_plan(PLAN, Report.TEXT)
    text = capsys.readouterr().out
    assert text.startswith("Plan: 1 to update in 1 cluster (aaaaaaaa to the working tree)\n")
    assert text.index("~ Deployment web on eu") < text.index("restart:") < text.index("+      - image: shop:2")


HOSTILE = "x\n```\n````\n</details></code></summary><img src=x>\r\n# big @all [a](b) `\x1b[2J\n/close"


def hostile_plan():
    owner = OWNER._replace(name=HOSTILE)
    after = workload(name=HOSTILE, image=HOSTILE, container={"args": [HOSTILE.replace("\x1b", "").replace("\r", "")]})
    return Plan([change_between(HOSTILE, None, after, owner)], [Failure(owner, "head", HOSTILE)], [HOSTILE], "a" * 40)


def test_users_text_adds_no_markup():
    page = MarkdownIt().render(as_markdown(hostile_plan(), 65_000, HOSTILE))
    assert [page.count(tag) for tag in ("<details>", "</details>", "</summary>", "<pre>")] == [1, 1, 1, 1]
    assert not any(tag in page for tag in ("<img", "<h1", "<a ", "\n/close"))


def test_users_text_cannot_steer_a_terminal(capsys):
    print_plan(hostile_plan(), Report.TEXT)
    assert not {"\x1b", "\r"} & set(capsys.readouterr().out)


@pytest.mark.parametrize("limit", [500, 2_000, 20_000, 65_000])
def test_markdown_stays_under_its_limit_and_says_what_it_cut(limit):
    changes = [
        change_between("", None, thing("ConfigMap", data={"a": "é\n" * 40 * n}), OWNER._replace(name=f"app-{n}"))
        for n in range(60)
    ]
    text = as_markdown(Plan(changes, [Failure(OWNER, "head", "broken " * 50)] * 30, base="a" * 40), limit)
    assert limit * 0.5 < len(text.encode()) < limit or limit == 500 > len(text.encode())
    assert "60 to create" in text
    assert f"the diff of {60 - text.count('```diff')} objects" in text.splitlines()[-1]
    assert text.count("<details>") == text.count("</details>")


def test_markdown_that_fits_is_whole():
    whole = as_markdown(PLAN, 65_000)
    assert "Cut" not in whole
    assert as_markdown(PLAN, len(whole) + 1) == whole
