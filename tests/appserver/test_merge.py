"""The strategic merge, with `kubectl patch --local` as the judge."""

import copy
import json
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubebus.stack.programs import program
from kubebus_appserver.manifests.merge import PatchError, merge_pod_template

NAMES = list("abcde")
TEXT = st.sampled_from(["x", "y", "z"])
LABELS = st.dictionaries(st.sampled_from(NAMES), TEXT, min_size=1, max_size=3)
WORDS = st.lists(TEXT, max_size=3)
NUMBERS = [80, 81, 82, 83]

# A strategy is a value that is replaced whole, a dict is a map, and a tuple is a keyed list: key, its values, fields.
CONTAINER = {
    "image": TEXT,
    "args": WORDS,
    "envFrom": st.lists(st.fixed_dictionaries({"prefix": TEXT}), max_size=2),
    "env": ("name", NAMES, {"value": TEXT}),
    "ports": ("containerPort", NUMBERS, {"name": TEXT}),
    "volumeMounts": ("mountPath", NAMES, {"name": TEXT}),
    "volumeDevices": ("devicePath", NAMES, {"name": TEXT}),
    "resources": {"limits": LABELS, "claims": st.lists(st.fixed_dictionaries({"name": TEXT}), max_size=2)},
}
TEMPLATE = {
    "metadata": {"labels": dict.fromkeys(NAMES, TEXT)},
    "spec": {
        "containers": ("name", NAMES, CONTAINER),
        "initContainers": ("name", NAMES, {"image": TEXT, "env": CONTAINER["env"]}),
        "volumes": ("name", NAMES, {"emptyDir": {"medium": TEXT}, "secret": {"secretName": TEXT}}),
        "imagePullSecrets": ("name", NAMES, {}),
        "schedulingGates": ("name", NAMES, {}),
        "resourceClaims": ("name", NAMES, {"resourceClaimName": TEXT}),
        "hostAliases": ("ip", NAMES, {"hostnames": WORDS}),
        "topologySpreadConstraints": ("topologyKey", NAMES, {"whenUnsatisfiable": TEXT}),
        "tolerations": st.lists(st.fixed_dictionaries({"key": TEXT}), max_size=2),
        "readinessGates": st.lists(st.fixed_dictionaries({"conditionType": TEXT}), max_size=2),
        "securityContext": {
            "runAsUser": st.sampled_from(NUMBERS),
            "supplementalGroups": st.lists(st.just(1), max_size=2),
        },
    },
}


def values(shape):
    if isinstance(shape, dict):
        return st.fixed_dictionaries({}, optional={name: values(each) for name, each in shape.items()})
    if isinstance(shape, tuple):
        key, keys, fields = shape
        item = st.builds(lambda name, rest: {key: name} | rest, st.sampled_from(keys), values(fields))
        return st.lists(item, max_size=4, unique_by=lambda each: each[key])
    return shape


def draw_patch(draw, shape, original):
    """Directives and nulls go only where there is something to merge with: elsewhere kubectl mislays them."""
    if not original or not isinstance(shape, dict | tuple):
        return draw(values(shape))
    choice = draw(st.sampled_from(["merge"] * 5 + ["replace", "delete", "special"]))
    if isinstance(shape, dict):
        if choice in ("replace", "delete"):
            return draw(values(shape)) | {"$patch": choice}
        return draw_fields(draw, shape, original)
    key, keys, fields = shape
    if choice == "replace":
        return [*draw(values(shape)), {"$patch": "replace"}]
    present, patch = {each[key]: each for each in original}, []
    for name in draw(st.lists(st.sampled_from(keys), unique=True, max_size=4)):
        if choice == "delete" and draw(st.booleans()):
            patch.append({key: name, "$patch": "delete"})
        elif name not in present:
            patch.append({key: name} | draw(values(fields)))
        else:
            item = {key: name} | draw_fields(draw, fields, present[name])
            patch.append(item | {"$retainKeys": list(item)} if choice == "special" and "emptyDir" in fields else item)
    return patch


def draw_fields(draw, shape, original):
    patch = {}
    for name in (name for name in shape if draw(st.booleans())):
        if name != "containers" and draw(st.integers(0, 7)) == 7:
            patch[name] = None
            continue
        patch[name] = draw_patch(draw, shape[name], original.get(name))
        is_plain_list = isinstance(shape[name], tuple) and not any("$patch" in each for each in patch[name])
        if is_plain_list and original.get(name) and draw(st.integers(0, 3)) == 3:
            key = shape[name][0]
            order = [each[key] for each in patch[name]]
            for each in original[name]:
                if each[key] not in order and draw(st.booleans()):
                    order.insert(draw(st.integers(0, len(order))), each[key])
            if order:
                patch[f"$setElementOrder/{name}"] = [{key: each} for each in order]
    return patch


@st.composite
def cases(draw):
    original = {"metadata": draw(values(TEMPLATE["metadata"])), "spec": draw(values(TEMPLATE["spec"]))}
    return original, {name: draw_fields(draw, TEMPLATE[name], each) if each else {} for name, each in original.items()}


def by_kubectl(original, patch):
    document = {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "t"}, "template": original}
    command = [program("kubectl"), "patch", "--local", "-f", "-", "-o", "json", "-p", json.dumps({"template": patch})]
    done = subprocess.run(command, input=json.dumps(document), capture_output=True, text=True, check=False)
    return json.loads(done.stdout)["template"] if done.returncode == 0 else done.stderr


@settings(max_examples=50)
@given(cases())
def test_it_agrees_with_kubectl(case):
    untouched = copy.deepcopy(case)
    assert merge_pod_template(*case) == by_kubectl(*case)
    assert case == untouched


POD = {
    "spec": {
        "initContainers": [{"name": "first"}, {"name": "second"}],
        "containers": [{"name": "main", "args": ["a"]}],
        "volumes": [{"name": "tmp", "emptyDir": {}}],
    }
}
BOTH_PROTOCOLS = [{"containerPort": 53, "protocol": protocol} for protocol in ("TCP", "UDP")]


@pytest.mark.parametrize(
    "spec",
    [
        {"containers": []},
        {"initContainers": [{"name": "new"}]},
        {"initContainers": [{"name": "first"}, {"name": "new"}]},
        {"initContainers": [{"name": "second"}, {"name": "first"}]},
        {"initContainers": [{"name": "new"}, {"name": "first", "$patch": "delete"}]},
        {"initContainers": [{"name": "unknown", "$patch": "delete"}]},
        {"$setElementOrder/initContainers": [{"name": "second"}, {"name": "first"}]},
        {"containers": [{"name": "main", "args": []}, {"name": "dns", "ports": BOTH_PROTOCOLS}]},
        {"volumes": [{"name": "tmp", "$retainKeys": ["name", "secret"], "secret": {"secretName": "s"}}]},
        {"affinity": {"$patch": "delete"}, "dnsConfig": {"searches": None}},
    ],
    ids=json.dumps,
)
def test_known_corners_agree_with_kubectl(spec):
    assert merge_pod_template(POD, {"spec": spec}) == by_kubectl(POD, {"spec": spec})


@pytest.mark.parametrize(
    ("spec", "added"),
    [
        ({"containers": None}, {}),
        ({"nodeSelector": {"$patch": "replace", "a": "b"}}, {"nodeSelector": {"a": "b"}}),
        ({"tolerations": [{"$patch": "replace"}, {"key": "a", "value": None}]}, {"tolerations": [{"key": "a"}]}),
        ({"hostAliases": [{"ip": "a", "$retainKeys": ["ip"]}]}, {"hostAliases": [{"ip": "a"}]}),
    ],
)
def test_containers_stay_and_no_directive_gets_through(spec, added):
    assert merge_pod_template(POD, {"spec": spec}) == {"spec": POD["spec"] | added}


@pytest.mark.parametrize(
    ("spec", "error"),
    [
        ({"containers": [{"image": "a"}]}, "spec.containers[0] needs name"),
        ({"containers": [None]}, "spec.containers[0] needs name"),
        ({"hostAliases": [{"hostnames": []}]}, "spec.hostAliases[0] needs ip"),
        ({"containers": [{"name": "main", "env": {"A": "b"}}]}, "spec.containers[0].env must be a list"),
        ({"volumes": [{"name": "tmp", "$patch": "merge"}]}, "spec.volumes[0].$patch must be delete or replace"),
        ({"volumes": [{"name": "tmp", "$retainKeys": ["secret"]}]}, "spec.volumes[0].$retainKeys must list name"),
        ({"tolerations": [{"$patch": "delete"}]}, "spec.tolerations[0] cannot be deleted"),
        ({"$setElementOrder/tolerations": []}, "spec.$setElementOrder/tolerations must be"),
        ({"$pach": "replace"}, "spec has the unknown directive $pach"),
        ("text", "spec must be a map"),
    ],
)
def test_errors_name_the_field(spec, error):
    with pytest.raises(PatchError) as raised:
        merge_pod_template(POD, {"spec": spec})
    assert str(raised.value).startswith(f"podTemplate.{error}")
