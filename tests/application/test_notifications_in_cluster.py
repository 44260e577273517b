"""Two replicas tell of each sync once, whatever the receivers do, and across a restart."""

import json

from tests.application.manifests import SELF_HEAL, settings_map
from tests.engine.apps import CONFIG_MAP, config_map, thing
from tests.support.receivers import web_server
from tests.support.services import kubebus, passes, running, wait_until_quiet
from tests.support.waiting import eventually

SUBSCRIBE, KEY = "notifications.argoproj.io/subscribe.on-sync-succeeded.", "a-secret-part-of-the-url"


def test_once_with_two_replicas_a_failing_receiver_and_a_restart(stack, site, settings):
    def told():
        return [json.loads(each.body)["text"].split()[5] for each in web.requests if each.status == 200]

    def deploy(name):
        commit = site.push(config_map(name))
        site.refresh()
        site.shows(revision=commit)
        return commit

    with web_server() as web:
        with running(stack, "application", settings, replicas=2) as workers:
            site.push(config_map("a"))
            site.create(syncPolicy=SELF_HEAL)
            commits = [site.shows()["sync"]["revision"]]
            assert not passes(workers, worker="notifications")
            site.patch({"metadata": {"annotations": {SUBSCRIBE + "hook": ""}}})
            site.cluster.apply(
                thing("v1", "Secret", "argocd-notifications-secret", site.home, stringData={"key": KEY}),
                settings_map("argocd-notifications-cm", {"service.webhook.hook": f"url: {web.url}/$key"}, site.home),
            )
            eventually(lambda: told() == commits)
            web.awake.clear()
            web.status = 500
            deploy("b")
            eventually(lambda: len(web.requests) > 1)
            commits.append(deploy("c"))  # while the receiver hangs
            web.awake.set()
            eventually(lambda: "NotificationFailed" in kubebus("status", env=stack.env).stdout)
            assert all(KEY not in each.log.read_text() for each in workers)
        web.status = 200
        with running(stack, "application", settings, replicas=2) as workers:
            eventually(lambda: told() == commits)
            commits.append(deploy("d"))
            eventually(lambda: told() == commits)
            wait_until_quiet(workers)
            assert told() == commits
            site.cluster.delete(CONFIG_MAP, "argocd-notifications-cm", site.home)
            site.delete()
            eventually(lambda: not site.read())
            wait_until_quiet(workers)
