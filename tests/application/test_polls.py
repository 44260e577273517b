"""A settled Application's polls read nothing from the cluster, and miss nothing."""

import itertools

from kubebus_engine import key_of
from kubebus_runtime.bus.messages import Change, Event
from tests.application.manifests import SELF_HEAL
from tests.engine.apps import CONFIG_MAP, config_map
from tests.support.services import metric, on_bus, passes, running, wait_until_quiet
from tests.support.waiting import eventually


def settled(site):
    site.push(config_map("a"))
    site.create(syncPolicy=SELF_HEAL)
    site.shows()


def test_a_poll_costs_no_request_and_an_unrelated_commit_one(stack, site, settings):
    with running(stack, "application", settings | {"KUBEBUS_APPLICATION_POLL_SECONDS": "0.3"}) as worker:

        def cost_of(change):
            """The requests from before a change until three polls after it. Each is counted once it is answered."""
            before = metric(worker, "kubebus_api_requests_total")
            change()
            passed = passes(worker)
            eventually(lambda: passes(worker) >= passed + 3)
            return metric(worker, "kubebus_api_requests_total") - before

        def unrelated_commit():
            site.shows(revision=site.repository.commit({"README.md": f"edition {next(editions)}"}))

        editions = itertools.count()
        settled(site)
        # A watcher that lags sees a poll's write before its lease, and asks for a whole pass. That only ever adds.
        eventually(lambda: cost_of(lambda: None) == 0)
        eventually(lambda: cost_of(unrelated_commit) == 1)
        site.cluster.patch(CONFIG_MAP, "a", site.name, {"data": {"a": "edited"}})
        eventually(lambda: site.config_maps() == {"a": {"a": "1"}})
        site.shows(revision=site.push(config_map("b")))
        assert list(site.config_maps()) == ["b"]


def test_a_push_event_brings_the_commit_long_before_the_next_poll(stack, site, settings):
    with running(stack, "application", settings | {"KUBEBUS_APPLICATION_POLL_SECONDS": "86400"}) as worker:
        settled(site)
        wait_until_quiet(worker)
        commit, root = site.push(config_map("b")), key_of(site.read())
        on_bus(
            stack, lambda bus: bus.enqueue("application", Event(root=root, cause=Change(object=root, type="pushed")))
        )
        site.shows(revision=commit)
        assert list(site.config_maps()) == ["b"]
