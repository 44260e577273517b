"""What `kubebus render` makes of profiles. It is the same rendering as in a cluster."""

import asyncio
import json
from collections import Counter

import pytest

from kubebus.demo.tour import example
from kubebus_engine import dig, dump_yaml
from kubebus_engine.core.secrets import MASK
from kubebus_engine.manifests.files import Document
from kubebus_helm_template import build_worker
from kubebus_runtime.offline.preview import preview
from kubebus_runtime.offline.render import render
from tests.helm_template.memory import MemorySite
from tests.helm_template.sites import VALUES_SECRET

TEMPLATE = {"projectsveltos.io/template": ""}


def stored(kind, name, data, annotations=None, **fields):
    metadata = {"name": name, "namespace": "clusters", "annotations": annotations or {}}
    return {
        "apiVersion": "v1",
        "kind": kind,
        "metadata": metadata,
        "stringData" if kind == "Secret" else "data": data,
    } | fields


def reference(kind, name, **fields):
    return {"identifier": name, "resource": {"apiVersion": "v1", "kind": kind, "name": name}} | fields


async def rendered(*others, chart=None, labels=None, name="signpost", **spec):
    namespace, cluster, profile = example("profile.yaml")
    cluster["metadata"]["labels"] |= labels or {}
    profile["metadata"]["name"] = name
    profile["spec"]["helmCharts"][0] |= chart or {}
    profile["spec"] |= spec
    documents = [Document(each, "fleet.yaml", 1) for each in (namespace, cluster, profile, *others)]
    result = await render([build_worker()], documents)
    return [each["spec"] for each in result.objects if each["kind"] == "RenderedChart"], result


@pytest.mark.parametrize(("label", "version"), [("v1.29.0", "3.2.5"), ("v1.30.0", "3.2.6")])
async def test_the_example(label, version):
    (chart,), result = await rendered(labels={"k8s-version": label})
    assert (chart["chartName"], chart["chartVersion"], chart["values"]) == ("signpost", version, {"cluster": "harbour"})
    assert (result.objects[0]["metadata"]["name"], result.problems) == ("signpost-capi-harbour", [])


async def test_a_selector_and_references_add_up_and_an_empty_selector_matches_nothing():
    refs = [{"kind": "Cluster", "namespace": "clusters", "name": name} for name in ("harbour", "harbour", "absent")]
    assert (
        len((await rendered(clusterRefs=refs))[0])
        == len((await rendered(clusterRefs=refs, clusterSelector={}))[0])
        == 1
    )
    assert (await rendered(clusterSelector={"matchLabels": {}}))[1].objects == []


async def test_a_long_name_is_shortened_to_what_kubernetes_takes():
    charts, result = await rendered(name="n" * 253)
    metadata = result.objects[0]["metadata"]
    assert (len(charts), len(metadata["name"]), max(map(len, metadata["labels"].values()))) == (1, 253, 63)


async def test_merge_order_and_helms_scalars():
    others = [
        stored("ConfigMap", "templated", {"v": "order: {{ `templated` }}"}, TEMPLATE),
        stored(
            "ConfigMap",
            "plain",
            {"b": "order: plain\nkey: b\nraw: '{{ x }}'", "a": "\ufeffkey: a\r\nmap: {}\r\nlist: [3]"},
        ),
    ]
    sources = [{"kind": "ConfigMap", "name": name, "optional": True} for name in ("templated", "absent", "plain")]
    inline = "{order: inline, map: {a: 1}, list: [1, 2], gone: null, flag: yes, octal: 010, day: 2024-01-01}"
    (chart,), _ = await rendered(*others, chart={"values": inline, "valuesFrom": sources})
    assert chart["values"] == {
        "order": "templated",
        "key": "b",
        "raw": "{{ x }}",
        "map": {"a": 1},
        "list": [3],
        "gone": None,
        "flag": True,
        "octal": 8,
        "day": "2024-01-01",
    }


async def test_whatever_comes_from_a_secret_is_masked_however_it_was_changed():
    others = [
        stored("Secret", "values", {"v": "db: {password: swordfish, port: 5432}"}, type=VALUES_SECRET),
        stored("Secret", "token", {"t": "marlinspike", "url": "https://charts.example.com/k3y"}),
    ]
    token = ".MgmtResources.token.data"
    chart = {
        "values": f"db: {{at: open}}\nup: {{{{ {token}.t | b64dec | upper }}}}\nall: {{{{ copy `token` | b64enc }}}}",
        "valuesFrom": [{"kind": "Secret", "name": "values"}],
        "repositoryURL": f"{{{{ b64dec {token}.url }}}}",
    }
    patches = [{"patch": f"- {{op: add, path: /a, value: {{{{ {token}.t | b64dec | upper }}}} }}", "target": {}}]
    (shown,), result = await rendered(
        *others, chart=chart, patches=patches, templateResourceRefs=[reference("Secret", "token")]
    )
    assert shown["values"] == {"db": {"at": "open", "password": MASK, "port": MASK}, "up": MASK, "all": MASK}
    assert not any(word in json.dumps(result.objects).lower() for word in ("swordfish", "marlinspike", "k3y"))


async def test_a_key_from_a_secret_is_masked_and_a_field_that_only_equals_a_secret_is_not():
    secret = stored("Secret", "s", {"t": "abc", "v": "nameOverride: signpost"})
    values = "{{ b64dec .MgmtResources.s.data.t }}: 1\nsub: { {{ b64dec .MgmtResources.s.data.v }} }"
    (shown,), _ = await rendered(secret, chart={"values": values}, templateResourceRefs=[reference("Secret", "s")])
    assert shown["chartName"] == "signpost"
    assert "abc" not in str(shown["values"]) and "signpost" not in str(shown["values"])


@pytest.mark.parametrize(
    ("fields", "seen"),
    [
        ({}, ["apiVersion", "data", "kind", "metadata", "status"]),
        ({"ignoreStatusChanges": True}, ["apiVersion", "data", "kind", "metadata"]),
        ({"ignoreStatusChanges": True, "watchFields": ["status.phase", "no.such"]}, ["status"]),
    ],
)
async def test_templates_see_the_stripped_object(fields, seen):
    references = [reference("ConfigMap", "facts", **fields), reference("ConfigMap", "absent", optional=True)]
    values = "seen: {{ keys .MgmtResources.facts | sortAlpha | toJson }}\ncount: {{ len .MgmtResources }}"
    facts = stored("ConfigMap", "facts", {"a": "b"}, status={"phase": "up"})
    (chart,), _ = await rendered(facts, chart={"values": values}, templateResourceRefs=references)
    assert chart["values"] == {"seen": seen, "count": 1}


@pytest.mark.parametrize(
    ("chart", "message"),
    [
        (
            {"values": "a: 1\n\nb: {{ .Nope }}"},
            "signpost on Cluster clusters/harbour: spec.helmCharts[0].values, line 3",
        ),
        ({"values": "- a"}, "values: must be a YAML map"),
        ({"values": "a: [\n"}, "is not valid YAML"),
        ({"values": "a: {{ env `HOME` }}"}, "env"),
        ({"chartVersion": "{{ index .Cluster.metadata.labels `x` }}"}, "chartVersion: renders to <no value>"),
        ({"chartVersion": "{{ `` }}"}, "chartVersion: is empty"),
        ({"chartVersion": "^3.0.0"}, "one exact version"),
        ({"chartVersion": "1.0.0 --devel"}, "one exact version"),
        ({"chartName": "../chart"}, "chartName: must be"),
        ({"chartName": "demo/-x"}, "chartName: must be"),
        ({"chartName": "/charts/x", "repositoryURL": "oci://example.com"}, "chartName: must be"),
        ({"releaseName": "x" * 54}, "releaseName: must be at most 53"),
        ({"releaseNamespace": "-A"}, "releaseNamespace: must be"),
        ({"repositoryURL": "file:///charts"}, "must be an http, https or oci URL"),
        ({"repositoryURL": "https://me:swordfish@example.com"}, "must hold no user or password"),
        ({"repositoryURL": "gitrepository://flux"}, "<namespace>/<name>/<path>"),
        *(({"options": {"timeout": text}}, "timeout: must be a duration") for text in ("5 minutes", "5", "1d")),
        ({"options": {"labels": {"owner": "me"}}}, "the label owner is helm's own"),
        ({"options": {"labels": {"a": "b,c=d"}}}, "is not a value"),
        ({"options": {"wiat": True}}, "spec.helmCharts[0].options.wiat"),
        ({"options": {"postRenderStrategy": "nohooks"}}, "postRenderStrategy: nohooks"),
        ({"signatureVerification": {"provider": "Keyless"}}, "spec.helmCharts[0].signatureVerification"),
        ({"valuesFrom": [{"kind": "Secret", "name": "opaque"}]}, f"must have the type {VALUES_SECRET}"),
        ({"valuesFrom": [{"kind": "Secret", "name": "broken"}]}, "key v), line 1: is not valid YAML"),
        ({"releaseName": "{{ b64dec .MgmtResources.opaque.data.v }}"}, "cannot come from a Secret"),
        ({"values": "{{ fail (b64dec .MgmtResources.opaque.data.v) }}"}, MASK),
    ],
)
async def test_bad_entries_are_named(chart, message):
    secrets = [
        stored("Secret", "opaque", {"v": "swordfish"}),
        stored("Secret", "broken", {"v": "a: *swordfish"}, type=VALUES_SECRET),
    ]
    _, result = await rendered(*secrets, chart=chart, templateResourceRefs=[reference("Secret", "opaque")])
    assert any(message in problem for problem in result.problems), result.problems
    assert "swordfish" not in str(result.problems)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        *(
            ({name: ["x"]}, f"spec.{name}")
            for name in ("policyRefs", "kustomizationRefs", "setRefs", "preDeleteChecks")
        ),
        ({"reloader": True, "setRefs": ["a"]}, "; spec.setRefs is not supported"),
        ({"validateHealths": [{"name": "a", "featureID": "Charts"}]}, "featureID must be 'Resources'"),
        ({"maxUpdate": "half"}, "must be a count"),
        ({"clusterRefs": [{"kind": "Machine", "name": "a"}]}, "the kind Cluster or SveltosCluster"),
        ({"dependsOn": ["signpost"]}, "cycle: signpost -> signpost"),
        ({"patches": [{"patch": "[]"}]}, "a JSON patch needs a target"),
        ({"patches": [{"patch": "kind: Pod"}]}, "with metadata.name"),
        ({"driftExclusions": [{"paths": ["spec.replicas"]}]}, "must be a JSON pointer"),
        ({"templateResourceRefs": [reference("Pod", "a", optional=True)] * 2}, "used twice"),
    ],
)
async def test_bad_specs_are_named(spec, message):
    _, result = await rendered(**spec)
    assert any(message in problem for problem in result.problems), result.problems


async def test_what_only_a_cluster_can_decide_holds_back_no_chart():
    namespace, cluster, profile = example("profile.yaml")
    clusters = [
        cluster | {"metadata": cluster["metadata"] | {"name": f"c{index}"}, "spec": {"paused": index == 0}}
        for index in range(30)
    ]
    profile["spec"] |= {"maxUpdate": 1, "dependsOn": ["in-another-file"]}
    profile["spec"]["helmCharts"][0] |= {
        "values": "password: {{ randAlphaNum 8 }}",
        "registryCredentialsConfig": {"credentials": {"name": "absent"}},
    }
    rival = profile | {"metadata": {"name": "rival"}, "spec": profile["spec"] | {"syncMode": "DryRun"}}
    result = await render([build_worker()], [Document(each, "f", 1) for each in (namespace, *clusters, profile, rival)])
    assert Counter(each["kind"] for each in result.objects) == {"ClusterSummary": 60, "RenderedChart": 60}
    assert result.problems == result.notes == []


@pytest.mark.parametrize(
    ("chart", "spec", "message"),
    [
        ({"values": "a: 1\nb: {{ nosuchfunction }}"}, {}, "spec.helmCharts[0].values, line 2: "),
        ({"values": "- a"}, {}, "values: must be a YAML map"),
        ({"chartVersion": "{{ if .Cluster }}1.0.0"}, {}, "spec.helmCharts[0].chartVersion, line 1: "),
        ({"chartVersion": "^1.0.0"}, {}, "one exact version"),
        ({"repositoryURL": "bucket://flux"}, {}, "<namespace>/<name>/<path>"),
        ({"valuesFrom": [{"kind": "Secret", "name": "{{ ."}]}, {}, "valuesFrom[0].name, line 1: "),
        ({"options": {"labels": {"{{ end }}": "a"}}}, {}, "options.labels, line 1: "),
        ({}, {"patches": [{"patch": "[]"}]}, "spec.patches[0].patch: a JSON patch needs a target"),
        ({}, {"driftExclusions": [{"paths": ["spec"]}]}, "must be a JSON pointer"),
        ({}, {"policyRefs": ["x"]}, "spec.policyRefs"),
    ],
)
async def test_a_profile_that_matches_nothing_is_still_checked(chart, spec, message):
    _, result = await rendered(chart=chart, labels={"env": "other"}, **spec)
    (problem,) = result.problems
    assert message in problem


async def test_a_profile_that_matches_nothing_says_so_and_its_templates_are_not_run():
    values = '{{- define "x" }}{{ fail "no" }}{{ end }}a: {{ getField "b" "c" }}{{ template "x" .Nope }}'
    _, result = await rendered(chart={"values": values}, labels={"env": "other"})
    assert (result.objects, result.problems) == ([], [])
    assert result.notes == ["ClusterProfile signpost: its clusterSelector and clusterRefs match no cluster"]


async def manifests(*others, **spec):
    _, result = await rendered(*others, **spec)
    return [each["spec"] for each in result.objects if each["kind"] == "RenderedManifests"], result


async def test_policies_are_shown_with_what_came_from_secrets_masked():
    text = """{apiVersion: v1, kind: ConfigMap, metadata: {name: made}, data: {cluster: "{{ .Cluster.metadata.name }}",
              password: "{{ (getResource "login").data.password | b64dec }}"}}"""
    private = "{apiVersion: v1, kind: ConfigMap, metadata: {name: private}, data: {token: hunter3}}"
    (shown,), result = await manifests(
        stored("ConfigMap", "open", {"a.yaml": text}, TEMPLATE),
        stored("Secret", "closed", {"a.yaml": private}, type=VALUES_SECRET),
        stored("Secret", "login", {"password": "hunter2"}),
        templateResourceRefs=[reference("Secret", "login")],
        policyRefs=[
            {"kind": "ConfigMap", "name": "open"},
            {"kind": "Secret", "name": "closed"},
            {"remoteURL": {"url": "https://example.com/a.yaml?token=hunter4"}},
        ],
    )
    assert [each["data"] for each in shown["objects"]] == [{"cluster": "harbour", "password": MASK}, {"token": MASK}]
    assert shown["notDownloaded"] == ["https://example.com/a.yaml"]
    assert "hunter" not in json.dumps([each for each in result.objects if each["kind"].startswith("Rendered")])


async def test_a_conflict_is_refused_as_in_a_cluster_unless_a_lower_tier_settles_it():
    namespace, cluster, profile = example("profile.yaml")
    for tier, problems, notes in [(100, 1, 0), (50, 0, 1)]:
        rival = profile | {"metadata": {"name": "wins"}, "spec": profile["spec"] | {"tier": tier}}
        result = await render(
            [build_worker()], [Document(each, "f", 1) for each in (namespace, cluster, profile, rival)]
        )
        assert (len(result.problems), len(result.notes)) == (problems, notes)
        assert "managing it" in (result.problems + result.notes)[0]


async def test_the_workloads_have_no_value_from_a_secret_and_none_that_is_generated():
    text = """{apiVersion: v1, kind: ConfigMap, metadata: {name: made}, data: {salt: "{{ randAlphaNum 9 }}",
              both: "salt {{ randAlphaNum 9 }} password {{ (getResource "login").data.password | b64dec }}"}}"""
    namespace, cluster, profile = example("profile.yaml")
    profile["spec"] |= {"helmCharts": [], "policyRefs": [{"kind": "ConfigMap", "name": "open"}]}
    profile["spec"]["templateResourceRefs"] = [reference("Secret", "login")]
    sources = stored("ConfigMap", "open", {"a": text}, TEMPLATE), stored("Secret", "login", {"password": "hunter2"})
    documents = [Document(each, "f", 1) for each in (namespace, cluster, profile, *sources)]
    result = await render([build_worker()], documents, workloads=True)
    assert [each["data"] for each in result.objects if each["kind"] == "ConfigMap"] == [{"salt": MASK, "both": MASK}]
    assert "hunter2" not in json.dumps(result.objects)
    plain = await render([build_worker()], documents)
    assert [each["kind"] for each in plain.objects] == ["ClusterSummary", "RenderedManifests"]


def test_a_diff_of_workloads_has_only_those_that_change():
    site = MemorySite()
    site.add_cluster()
    site.profile(policyRefs=[site.policy("p", site.note("same"), site.note("changed"), site.note("gone"))])
    site.shows()
    text = "---\n".join(map(dump_yaml, [site.note("same"), site.note("changed", a="c"), site.note("new")]))
    edit = Document(site.note("p", **{"objects.yaml": text}), "f", 1)
    found = asyncio.run(
        preview([build_worker()], [edit], site.harness.scheduler.home, namespace="site", workloads=True)
    )
    changes = [(each.before, each.after) for each in found.pairs if each.cluster and each.before != each.after]
    names = [tuple(dig(each, "metadata", "name") for each in pair) for pair in changes]
    assert names == [("changed", "changed"), ("gone", None), (None, "new")]


async def test_a_lua_source_has_sveltoss_helpers():
    script = """local json = require("json")
    function evaluate()
      local facts = getResource(resources, "facts")
      local data = {team = getAnnotation(facts, "team"), none = getLabel(facts, "none"), back = base64Decode("aGk=")}
      for _, text in ipairs({"a", "ab", "abc", "é\\255"}) do data["of" .. #text .. text:byte()] = base64Encode(text) end
      return {resources = json.encode({apiVersion = "v1", kind = "ConfigMap", metadata = {name = "x"}, data = data})}
    end"""
    (shown,), _ = await manifests(
        stored("ConfigMap", "script", {"lua": script}, {"projectsveltos.io/lua": "ok"}),
        stored("ConfigMap", "facts", {}, {"team": "blue"}),
        templateResourceRefs=[reference("ConfigMap", "facts")],
        policyRefs=[{"kind": "ConfigMap", "name": "script"}],
    )
    encoded = {"of197": "YQ==", "of297": "YWI=", "of397": "YWJj", "of3195": "w6n/"}
    assert shown["objects"][0]["data"] == {"team": "blue", "none": "", "back": "hi"} | encoded


async def test_a_secret_of_another_type_is_no_source():
    shown, result = await manifests(stored("Secret", "any", {"a": "b"}), policyRefs=[{"kind": "Secret", "name": "any"}])
    assert shown == [] and f"must have the type {VALUES_SECRET}" in result.problems[0]
