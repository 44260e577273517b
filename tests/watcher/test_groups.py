from kubebus_engine import Key
from kubebus_watcher import metrics
from kubebus_watcher.index import Inputs, Job


def counted(*roots):
    metrics.count_groups(
        {
            Job("worker", Key("example.com", "Thing", "", str(number))): Inputs("", "", state, {}, {}, (), group)
            for number, (group, state) in enumerate(roots)
        }
    )
    (family,) = metrics.GROUPED_ROOTS.collect()
    return {(sample.labels["group"], sample.labels["state"]): sample.value for sample in family.samples}


def test_only_the_largest_groups_are_named_and_every_root_is_counted():
    small = [(f"small-{number:03}", "ready") for number in range(250)]
    series = counted(*small, ("web", "ready"), ("web", "ready"), ("web", "failed"), ("", "ready"))
    assert len({group for group, _ in series}) == 201
    assert (series["web", "ready"], series["web", "failed"], series["(other)", "ready"]) == (2, 1, 51)
    assert counted(("web", "ready")) == {("web", "ready"): 1}
