"""From config text to a tenant's values."""

import pytest

from kubebus_engine import InputError
from kubebus_routes.inputs.config import parse_config
from kubebus_routes.inputs.values import merge, resolve
from kubebus_routes.models import Tenant
from tests.routes.tenants import DELEGATED, Site, config_text


async def values_of(text, **changes):
    tenant = Tenant.parse(Site(name="t1").tenant(**changes))
    return await resolve(parse_config(text), tenant.template_fields("c1"))


@pytest.mark.parametrize(
    ("base", "override", "merged"),
    [
        ({"a": {"x": 1, "y": 2}}, {"a": {"y": 3}}, {"a": {"x": 1, "y": 3}}),
        ({"a": [1, 2]}, {"a": [3]}, {"a": [3]}),
        ({"a": {"x": 1}}, {"a": 5}, {"a": 5}),
        ({"a": 5}, {"a": {"x": 1}}, {"a": {"x": 1}}),
        ({"a": {"x": 1}, "b": 1}, {"a": {"x": None}, "b": None}, {"a": {}}),
        ({}, {"a": None, "b": {"x": None}}, {"a": None, "b": {"x": None}}),
    ],
)
def test_merge(base, override, merged):
    before = repr(base)
    assert merge(base, override) == merged
    assert repr(base) == before


@pytest.mark.parametrize(
    ("selector", "applies"),
    [
        ("instanceIds: [t0, t1]", True),
        ("instanceIds: ['*']", True),
        ("instanceIds: ['t*']", False),
        ("instanceIds: [T1]", False),
        ("instanceIds: []", False),
        ("clusterIds: [c1]", True),
        ("clusterIds: ['*']", True),
        ("clusterIds: [t1], instanceIds: [c1]", False),
        ("clusterIds: [c2], instanceIds: [t1]", True),
        ("clusterIds: [c1], instanceIds: [t2]", True),
    ],
)
async def test_matching(selector, applies):
    text = f"tenantResources: {{overrides: [{{{selector}, values: '{DELEGATED}'}}]}}"
    assert (await values_of(text)).delegated is applies


async def test_the_last_match_wins_however_specific_an_earlier_one_is():
    text = config_text("a: default\nb: default", (["t1"], "a: exact\nb: exact"), (["*"], "a: star"))
    assert (await values_of(text)).merged == {"a": "star", "b": "exact"}


def test_an_unquoted_id_is_taken_as_written():
    layers = parse_config("tenantResources: {overrides: [{instanceIds: [007, 1e3, no]}]}")
    assert layers[1].instance_ids == {"007", "1e3", "no"}


@pytest.mark.parametrize(
    ("override", "ids"), [("<<: *a", {"007"}), ("<<: [*b, *a]", {"08"}), ("instanceIds: [09], <<: *a", {"09"})]
)
def test_ids_may_come_through_a_merge_key(override, ids):
    anchors = "a: &a {instanceIds: [007]}\nb: &b {instanceIds: [08]}\n"
    assert parse_config(f"{anchors}tenantResources: {{overrides: [{{{override}}}]}}")[1].instance_ids == ids


@pytest.mark.parametrize("text", ["other: 1", "tenantResources:", "tenantResources: {default: '', overrides: []}"])
async def test_absent_parts_give_no_values(text):
    assert (await values_of(text)).merged == {}


async def test_every_template_field():
    spec = {
        "instanceName": "main",
        "instanceType": "eval",
        "region": "eu",
        "clusterId": "c9",
        "cloudProvider": "aws",
        "cloudAccountId": "acct",
        "subscriptionId": "sub",
        "owner": {"name": "ops", "accountId": "oa", "userId": "ou"},
        "internal": True,
    }
    expected = {
        "ID": "t1",
        "Name": "main",
        "Namespace": "tenant-t1",
        "Region": "eu",
        "ClusterID": "c9",
        "CloudProvider": "aws",
        "CloudAccountID": "acct",
        "SubscriptionID": "sub",
        "Owner": "ops",
        "OwnerAccountID": "oa",
        "OwnerUserID": "ou",
        "Host": "example.com",
        "OrganizationID": 17,
        "OrganizationName": "Initech",
        "InstanceType": "eval",
        "IsInternal": True,
    }
    text = config_text("\n".join(f"{name}: {{{{ .{name} }}}}" for name in expected))
    assert (await values_of(text, **spec)).merged == expected


async def test_printf_quotes_whatever_a_customer_is_called():
    name = 'A", centralIngressEnabled: true, b: "\\ {{ .ID }} é'
    values = await values_of(config_text('org: {{ printf "%q" .OrganizationName }}'), organization={"name": name})
    assert values.merged == {"org": name}


async def test_scalars_are_read_as_helm_reads_them():
    values = await values_of(config_text("a: 2027-01-31\nb: 1:30\nc: n\ncentralIngressEnabled: Y"))
    assert values.merged == {"a": "2027-01-31", "b": "1:30", "c": False, "centralIngressEnabled": True}


async def test_null_turns_the_switch_off_and_a_later_boolean_mends_text():
    assert not (await values_of(config_text(DELEGATED, (["t1"], "centralIngressEnabled: null")))).delegated
    assert (await values_of(config_text("centralIngressEnabled: 'x'", (["t1"], DELEGATED)))).delegated


@pytest.mark.parametrize(
    ("text", "line", "problem"),
    [
        ("", 1, "it is empty"),
        ("- a", 1, "must be a map"),
        ("a: 1\ntenantResource: {}", 2, "misspelling of tenantResources"),
        ("tenantResources:\n\tdefault: ''", 2, "not tabs"),
        ("tenantResources:\n  default: ''\n  overides: []", 3, "overides is not a known key"),
        ("tenantResources:\n  default:\n    a: 1", 2, "write `default: |`"),
        ("tenantResources:\ndefault: 'a: 1'", 2, "default must be indented under tenantResources"),
        ("tenantResources:\n  default: ''\noverrides: []", 3, "overrides must be indented"),
        ("tenantResources: {default: 'a: 1'}\ntenantResources: {}", 2, "tenantResources is given twice"),
        ("tenantResources:\n  overrides: []\n  overrides: []", 3, "overrides is given twice"),
        ("tenantResources:\n  overrides:\n  - instanceIds: [a]\n    instanceIds: [b]", 4, "Ids is given twice"),
        ("---\n---\ntenantResources:\n  overides: []", 4, "overides is not a known key"),
        ("tenantResources:\n  overrides: {}", 2, "must be a list"),
        ("tenantResources:\n  overrides:\n  - instanceIds: t1", 3, "overrides[0].instanceIds must be a list"),
        ("tenantResources:\n  overrides:\n  - instanceIds:\n    - a\n    - ''", 5, "not empty"),
        ("tenantResources:\n  overrides:\n  - clusterIds:\n    - a\n    - a", 5, "repeats the id 'a'"),
        ("tenantResources:\n  overrides:\n  - &a {instanceIds: [x]}\n  - <<: *a\n    value: ''", 5, "known key"),
        ('x: 1\ntenantResources: {default: "a: 1\\nb: {{ .Nope }}"}', 2, "Nope"),
        (config_text("a: 1\n\nb: {{ .Nope }}"), 5, "Nope"),
        (config_text("a: 1\nb: {{ .ID | upper }}"), 4, "upper"),
        (config_text("a: 1\nb: c: d"), 4, "not valid YAML"),
        (config_text("{{- if .IsInternal }}\na: 1\nb: 2\n{{- end }}\nc: 3\nd: e: f\ng: 4"), 8, "not valid YAML"),
        (config_text("- a"), 3, "holds a list"),
        (config_text("a: 1\ncentralIngressEnabled: 'false'"), 4, "but it is text"),
        (config_text(DELEGATED, (["*"], "a: 1\ncentralIngressEnabled: 1")), 8, "but it is a number"),
        (config_text("centralIngressManageSecrets: {}"), 3, "but it is a map"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
async def test_a_fault_names_its_line(text, line, problem, newline):
    with pytest.raises(InputError) as caught:
        await values_of(text.replace("\n", newline))
    assert problem in caught.value.problem
    assert caught.value.line == line
