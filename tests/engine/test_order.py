import pytest
from hypothesis import given
from hypothesis import strategies as st

from kubebus_engine import key_of
from kubebus_engine.core.hooks import SyncPhase, hook_phases, is_ordinary, wave_of
from kubebus_engine.gitops.sync.tasks import Task, in_order
from tests.engine.apps import A, config_map, crd, deployment, instance, thing

DEFINITION = crd(group="example.com")
PROVIDERS = [DEFINITION, thing("v1", "Namespace", "one"), thing("v1", "Namespace", "two")]
# In the order of their kinds and names.
OTHERS = [config_map("a", "two"), config_map("b", "one"), deployment("a", "one"), instance(DEFINITION, "a", "two")]
PHASES = [SyncPhase.PRE_SYNC, SyncPhase.SYNC, SyncPhase.POST_SYNC]
places = st.lists(st.tuples(st.integers(0, 2), st.integers(-1, 1)), min_size=7, max_size=7)


def tasks_at(places):
    pairs = zip(PROVIDERS + OTHERS, places, strict=True)
    return [Task(key_of(each), PHASES[phase], wave, each) for each, (phase, wave) in pairs]


@given(places, st.randoms())
def test_the_order_of_the_files_does_not_matter(places, random):
    shuffled = random.sample(tasks_at(places), 7)
    assert [task.key for task in in_order(shuffled)] == [task.key for task in in_order(tasks_at(places))]


@given(places)
def test_phase_then_wave_then_kind_then_name(places):
    ordered = in_order(tasks_at(places))
    moments = [(PHASES.index(task.phase), task.wave) for task in ordered]
    assert (len(moments), moments) == (7, sorted(moments))
    expected = [OTHERS[index] for index in sorted(range(4), key=lambda index: places[3 + index])]
    assert [task.target for task in ordered if task.target in OTHERS] == expected


@given(places)
def test_namespaces_and_crds_come_before_what_needs_them(places):
    order = [task.target for task in in_order(tasks_at(places))]
    for provider, user in ((0, 3), (1, 1), (1, 2), (2, 0), (2, 3)):
        assert order.index(PROVIDERS[provider]) < order.index(OTHERS[user])


@pytest.mark.parametrize(
    ("ours", "helms", "phases", "ordinary"),
    [
        ("", "", [], True),
        ("PostSync, PreSync", "", ["PreSync", "PostSync"], False),
        ("Skip", "pre-install", [], False),
        ("Unheard", "", [], False),
        ("", "pre-install,pre-upgrade,post-delete", ["PreSync", "PostDelete"], False),
        ("Sync", "post-install", ["Sync"], False),
        ("", "crd-install", [], True),
        ("", "test", [], False),
    ],
)
def test_hook_annotations(ours, helms, phases, ordinary):
    manifest = config_map("map", notes={A + "hook": ours, "helm.sh/hook": helms})
    assert (hook_phases(manifest), is_ordinary(manifest)) == (phases, ordinary)


@pytest.mark.parametrize(("wave", "weight", "expected"), [("-3", "7", -3), ("soon", "7", 7), ("1.5", "", 0)])
def test_waves(wave, weight, expected):
    assert wave_of(config_map("map", wave=wave, notes={"helm.sh/hook-weight": weight})) == expected
