"""`kubebus.dev/depends-on` under `kubebus plan`."""

from kubebus_engine import merge_patch
from tests.plan.repositories import application, config
from tests.plan.scenes import NEW_IMAGE, SHOP, brief, planned


def needing(name, other):
    needs = {"metadata": {"annotations": {"kubebus.dev/depends-on": other}}}
    return {f"roots/{name}.yaml": [merge_patch(application(name), needs)]}


def test_workloads_are_shown_although_they_would_wait(gitops):
    plan = planned(gitops, SHOP | needing("shop", "elsewhere"), NEW_IMAGE)
    assert (brief(plan), plan["errors"]) == (["update Deployment web restart"], [])


def test_a_new_cycle_is_named(gitops):
    db = needing("db", "shop") | {"apps/db/a.yaml": [config("db", 1)]}
    plan = planned(gitops, SHOP | db, NEW_IMAGE | needing("shop", "db"))
    assert "shop -> db -> shop" in " ".join(plan["notes"])
    assert "update Deployment web restart" in brief(plan)
