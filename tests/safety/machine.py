"""A team that edits, mistypes, suffers outages and restores backups. A subclass does each of those to one worker."""

from hypothesis import strategies
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from kubebus_engine import Kind, is_terminating
from tests.engine.apps import claim, config_map, thing

PLACES, PARTS = ("dev", "prod"), ("one", "two")
PROTECTED = "protected"
NAMESPACE, CLAIM = Kind("v1", "Namespace"), Kind("v1", "PersistentVolumeClaim")
places, parts = strategies.sampled_from(PLACES), strategies.sampled_from(PARTS)


def manifest_of(name, place):
    if name == "namespace":
        return thing(*NAMESPACE, place)
    return config_map(name, place, options="Prune=false,Delete=false" if name == PROTECTED else None)


class Team(RuleBasedStateMachine):
    """Each place is a namespace, whose objects come from two parts of the input.

    `wanted` is what the last valid edit asked for. A subclass has `FAULTS`, `publish`, `restore` and `objects`.
    """

    def __init__(self):
        super().__init__()
        self.wanted = {place: {"one": {"a", "namespace", PROTECTED}, "two": {"b"}} for place in PLACES}
        self.faults = set()
        self.uids = {}  # of each object that has been seen, and that no valid input has dropped since
        self.deploy()

    @rule(place=places, part=parts, name=strategies.sampled_from(["extra", "namespace", PROTECTED]))
    def add_or_drop_an_object(self, place, part, name):
        if place in self.wanted:
            name, part = (f"{part}-extra", part) if name == "extra" else (name, "one")
            self.wanted[place][part] ^= {name}
            self.deploy()

    @rule(place=places)
    def add_or_drop_a_place(self, place):
        if place not in self.wanted:
            self.wanted[place] = {"one": {"a", "namespace"}, "two": {"b"}}
        elif len(self.wanted) > 1:
            del self.wanted[place]
        self.deploy()

    @rule(data=strategies.data())
    def something_goes_wrong(self, data):
        self.faults.add(data.draw(strategies.sampled_from(self.FAULTS)))
        self.deploy()

    @precondition(lambda self: self.faults)
    @rule()
    def all_is_mended(self):
        self.faults.clear()
        self.deploy()

    @rule(place=places)
    def someone_makes_a_claim_by_hand(self, place):
        if NAMESPACE.key(place) in self.objects():
            self.add_by_hand(claim("by-hand", place))
            self.deploy()

    @rule(place=places)
    def a_backup_is_restored_without_status(self, place):
        self.restore(place)
        self.deploy()

    @invariant()
    def nothing_goes_unless_a_whole_valid_input_dropped_it(self):
        live = {key: each["metadata"]["uid"] for key, each in self.objects().items() if not is_terminating(each)}
        kept = {key for key in live | self.uids if key.name in (PROTECTED, "by-hand")} | self.wanted_keys()
        lost = [str(key) for key, uid in self.uids.items() if key in kept and live.get(key) != uid]
        assert not lost, f"lost {lost} under {self.faults or 'no fault'}"
        self.uids = {key: uid for key, uid in live.items() if key in kept}

    @invariant()
    def with_no_fault_all_that_is_wanted_is_there(self):
        """Otherwise a worker that did nothing at all would pass."""
        assert self.faults or self.wanted_keys() <= self.objects().keys()

    def wanted_keys(self):
        return {
            NAMESPACE.key(place) if name == "namespace" else Kind("v1", "ConfigMap").key(name, place)
            for place, given in self.wanted.items()
            for name in given["one"] | given["two"]
        }

    def manifests(self, place, part):
        return [manifest_of(name, place) for name in sorted(self.wanted[place][part])]

    def deploy(self):
        self.publish()
        self.last = self.harness.run()
