import fnmatch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubebus_engine import InputError, Key, Project
from kubebus_engine.core.globs import matches
from kubebus_engine.gitops.project import Destination
from tests.engine.apps import project

HERE = Destination(("https://one.example.com",), "one")
MAP, ROLE = Key("", "ConfigMap", "shop", "map"), Key("rbac.authorization.k8s.io", "ClusterRole", "", "reader")
ANY = [{"group": "*", "kind": "*"}]
words = st.text("ab/.-", max_size=6)
globs = st.lists(st.sampled_from(["a", "b", "/", ".", "*", "?", "[ab]", "[!a]", "[a-b]"]), max_size=6).map("".join)


def to(*places):
    return {"destinations": [dict(zip(("server", "name", "namespace"), place, strict=True)) for place in places]}


@pytest.mark.parametrize(
    ("spec", "key", "permitted"),
    [
        ({}, MAP, True),
        ({}, ROLE, False),
        ({"namespaceResourceWhitelist": []}, MAP, False),
        ({"namespaceResourceWhitelist": [{"kind": "Config*"}]}, MAP, True),
        ({"namespaceResourceWhitelist": [{"group": "*", "kind": "configmap"}]}, MAP, False),
        ({"namespaceResourceWhitelist": ANY, "namespaceResourceBlacklist": [{"kind": "[^S]*"}]}, MAP, False),
        ({"clusterResourceWhitelist": ANY, "destinations": []}, ROLE, True),
        ({"clusterResourceWhitelist": [ANY[0] | {"name": "w*"}]}, ROLE, False),
        ({"clusterResourceWhitelist": ANY, "clusterResourceBlacklist": [ANY[0] | {"name": "r*"}]}, ROLE, False),
        ({"permitOnlyProjectScopedClusters": True}, MAP, False),
        (to(), MAP, False),
        (to(("", "one", "{shop,cafe}")), MAP, True),
        (to(("https://two.*", "", "*")), MAP, False),
        (to(("*", "", "!kube-system")), MAP, True),
        (to(("*", "", "*"), ("*", "", "!shop")), MAP, False),
        (to(("*", "", "*"), ("https://two.*", "", "!shop")), MAP, True),
        (to(("*", "", "*"), ("", "!one", "other")), MAP, False),
        (to(("*", "", "*"), ("!https://one.*", "", "shop")), MAP, False),
        (to(("*", "", "*"), ("!https://one.*", "", "other")), MAP, True),
    ],
)
def test_rules(spec, key, permitted):
    assert (Project(project(**spec)).refusal(key, HERE) is None) == permitted


@pytest.mark.parametrize(
    "spec",
    [
        to(("*", "", "![a")),
        to(("*", "", "{a,b")),
        to(("*", "", "{a,b}" * 20)),
        {"namespaceResourceBlacklist": [{"kind": "[z-a]"}]},
        {"clusterResourceBlacklist": [{"kind": "a\\"}]},
        {"clusterResourceBlacklist": [{"kinds": "Secret"}]},
        {"destinations": "*"},
    ],
)
def test_a_malformed_project_is_refused(spec):
    with pytest.raises(InputError, match="AppProject team"):
        Project(project(**spec))


@given(globs, words)
def test_both_dialects_agree_with_fnmatch(glob, text):
    assert matches(glob, text, braces=True) == matches(glob.replace("!", "^"), text) == fnmatch.fnmatchcase(text, glob)


@given(globs, globs, globs, words)
def test_braces_are_a_choice(start, one, other, text):
    either = any(matches(start + ending, text, braces=True) for ending in (one, other))
    assert matches(f"{start}{{{one},{other}}}", text, braces=True) == either


@given(st.lists(globs, max_size=3), globs, words.filter(bool))
def test_a_negated_namespace_vetoes_in_any_order(allowed, denied, namespace):
    places = [("*", "", glob) for glob in [*allowed, "!" + denied]]
    for order in (places, places[::-1]):
        refusal = Project(project(**to(*order))).refusal(MAP._replace(namespace=namespace), HERE)
        assert bool(refusal) == fnmatch.fnmatchcase(namespace, denied)


def test_many_stars_do_not_backtrack():
    assert not matches("*a" * 40 + "b", "a" * 200)
