import pytest

from kubebus_engine import InputError, Kind, Selector

LABELS = {"none": {}, "web": {"tier": "web"}, "db": {"tier": "db", "example.com/old": ""}}
CASES = {
    "": "db none web",
    "tier=web": "web",
    "tier == web": "web",
    "tier!=web": "db none",
    "tier": "db web",
    "!tier": "none",
    "tier in (web, db),!example.com/old": "web",
    "tier notin (web,db)": "none",
    "example.com/old=": "db",
}


def test_selectors_match_as_the_api_server_does(cluster, namespace):
    for name, labels in LABELS.items():
        metadata = {"name": name, "namespace": namespace, "labels": labels}
        cluster.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})
    for text, expected in CASES.items():
        selector = Selector.parse(text)
        assert sorted(name for name, labels in LABELS.items() if selector.matches(labels)) == expected.split()
        listed = cluster.list(Kind("v1", "Secret"), namespace, str(selector))
        assert [each["metadata"]["name"] for each in listed] == expected.split()


def test_the_object_form():
    expressions = [{"key": "a", "operator": "NotIn", "values": ["y", "x"]}, {"key": "b", "operator": "DoesNotExist"}]
    assert (
        str(Selector.from_spec({"matchLabels": {"c": "1"}, "matchExpressions": expressions})) == "c=1,a notin (x,y),!b"
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda: Selector.parse("a in b"),
        lambda: Selector.parse("a=b,"),
        lambda: Selector.of({"a": "b,c=d"}),
        lambda: Selector.from_spec({"matchExpressions": [{"key": "a", "operator": "In"}]}),
    ],
)
def test_bad_selectors_are_refused(make):
    with pytest.raises(InputError):
        make()
