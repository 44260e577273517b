"""Who is told what, on a cluster in memory. The messages go to receivers on loopback."""

import asyncio
import email.policy
import json

import pytest

from kubebus_application.models import InvalidSpec
from kubebus_application.notifications.expressions import evaluate
from kubebus_application.notifications.reconcile import Notifier
from kubebus_application.notifications.record import NOTIFIED
from kubebus_application.notifications.sending import Request, Undelivered, Unreachable
from kubebus_application.notifications.worker import build_notifier
from kubebus_application.settings import Settings
from kubebus_engine import dig, key_of
from kubebus_runtime import Effect, timestamp
from kubebus_runtime.testing import Harness
from tests.application.manifests import APPLICATION, HOME, application, project, settings_map
from tests.engine.apps import thing
from tests.support.receivers import mail_server, web_server

SUBSCRIBE, TOKEN, LONG_AGO = "notifications.argoproj.io/subscribe.", "xoxb-very-secret", "2020-01-01T00:00:00Z"


class Office:
    def __init__(self, web):
        self.web = web
        self.harness = Harness(build_notifier(), project(), namespace=HOME)
        self.harness.apply(
            thing("v1", "Secret", "argocd-notifications-secret", stringData={"token": f"{TOKEN}\n"}),
            application("shop", "https://git.example.com/shop", "shop"),
        )
        self.harness.patch(APPLICATION, "shop", {"metadata": {"creationTimestamp": timestamp()}})
        self.configure({})

    def configure(self, data):
        services = {
            "service.webhook.hook": f"url: {self.web.url}/hook",
            "service.slack": f"{{token: $token, apiURL: '{self.web.url}/api/'}}",
        }
        self.harness.apply(settings_map("argocd-notifications-cm", services | data))

    def subscribe(self, name, recipients=""):
        self.annotate({SUBSCRIBE + name: recipients})

    def annotate(self, notes):
        self.harness.patch(APPLICATION, "shop", {"metadata": {"annotations": notes}})

    def sync(self, phase="Succeeded", revision="abc", at=None):
        state = {"phase": phase, "syncResult": {"revision": revision}}
        state |= dict.fromkeys(("startedAt", "finishedAt"), at or timestamp())
        return self.status(operationState=state)

    def health(self, health):
        return self.status(health={"status": health, "lastTransitionTime": timestamp()}, sync={"status": "Synced"})

    def status(self, **fields):
        self.harness.patch(APPLICATION, "shop", {"status": fields})
        return self.run()

    def run(self):
        """The requests that were sent."""
        self.last, self.web.requests[:] = self.harness.run(), []
        for effect in (each for each in self.last.writes if isinstance(each, Effect)):
            asyncio.run(effect.run())
        self.application = self.last.get(APPLICATION, "shop", HOME)
        self.condition = self.last.conditions[key_of(self.application)]
        return list(self.web.requests)


@pytest.fixture
def office():
    with web_server() as web:
        yield Office(web)


def texts(requests):
    return [json.loads(each.body)["text"] for each in requests]


def test_each_sync_is_told_once_with_no_trigger_or_template_configured(office):
    office.subscribe("on-sync-succeeded.hook")
    office.subscribe("on-sync-failed.hook")
    assert office.run() == office.sync("Running") == []
    assert texts(office.sync()) == ["Sync of shop: Succeeded at abc"]
    assert office.run() == []
    assert texts(office.sync("Failed", "def")) == ["Sync of shop: Failed at def"]


def test_health_is_told_each_time_that_it_degrades(office):
    office.subscribe("on-health-degraded.slack", "ops; shop")
    first = office.health("Degraded")
    assert [json.loads(each.body) for each in first] == [
        {"channel": name, "text": "shop is Degraded and Synced"} for name in ("ops", "shop")
    ]
    assert {(each.path, each.headers["Authorization"]) for each in first} == {
        ("/api/chat.postMessage", f"Bearer {TOKEN}")
    }
    assert [len(office.health(each)) for each in ("Degraded", "Healthy", "Degraded")] == [0, 0, 2]


def test_an_application_with_no_subscription_is_not_written(office):
    assert office.sync() == office.last.writes == []


def test_old_news_is_set_aside_and_what_follows_is_sent(office):
    office.harness.patch(APPLICATION, "shop", {"metadata": {"creationTimestamp": LONG_AGO}})
    office.subscribe("on-sync-succeeded.hook")
    assert office.sync(at=LONG_AGO) == office.run() == []
    assert len(office.sync(revision="def", at=LONG_AGO)) == 1  # as after a long outage


def test_argo_cds_controller_is_left_to_it_and_its_record_counts(office):
    labels = {"app.kubernetes.io/part-of": "argocd", "app.kubernetes.io/component": "notifications-controller"}
    controller = thing("apps/v1", "Deployment", "argocd-notifications-controller", spec={"replicas": 1})
    controller["metadata"]["labels"] = labels
    trigger = "[{when: 'true', oncePer: app.status.operationState.syncResult.revision, send: [kubebus-sync]}]"
    office.configure({"trigger.any": trigger})
    office.harness.apply(controller)
    office.subscribe("any.slack", "ops")
    assert (office.sync(), office.condition.reason) == ([], "ArgoCDIsNotifying")
    office.annotate({NOTIFIED: json.dumps({"abc:any:[0].X_5TO4MPCKAyY0ipFgr6_IraRNs:slack:ops": 1})})
    office.harness.apply(controller | {"spec": {"replicas": 0}})
    assert office.run() == []
    assert len(office.sync(revision="def")) == 1


def test_subscriptions_of_projects_lists_and_defaults(office):
    defaults = "[{recipients: ['slack:all']}, {recipients: ['slack:none'], selector: team=other}]"
    office.configure({"subscriptions": defaults, "defaultTriggers": "[on-sync-failed]"})
    listed = "[{trigger: [on-sync-failed], destinations: [{service: slack, recipients: [listed, all]}]}]"
    office.annotate({"notifications.argoproj.io/subscriptions": listed, SUBSCRIBE + "slack": "bare"})
    owner = project()
    owner["metadata"]["annotations"] = {SUBSCRIBE + "on-sync-failed.slack": "project"}
    office.harness.apply(owner)
    assert sorted(json.loads(each.body)["channel"] for each in office.sync("Error")) == [
        "all",
        "bare",
        "listed",
        "project",
    ]


def test_a_template_gives_the_whole_request(office):
    hook = {"method": "PUT", "path": "/{{.app.metadata.name}}", "body": "{{.context.site | upper}} {{.secrets.token}}"}
    office.configure(
        {
            "context": "site: eu",
            "service.webhook.hook": f"{{url: '{office.web.url}/', headers: [{{name: X-Key, value: key $token}}]}}",
            "trigger.done": "- when: app.status.operationState.phase in ['Succeeded']\n  send: [own]",
            "template.own": json.dumps(
                {"webhook": {"hook": hook}, "slack": {"attachments": '[{"title": "{{.recipient}}"}]'}}
            ),
        }
    )
    office.subscribe("done.hook")
    office.subscribe("done.slack", 'the "ops"')
    own, slack = office.sync()
    assert (own.method, own.path, own.body, own.headers["X-Key"]) == ("PUT", "/shop", f"EU {TOKEN}\n", f"key {TOKEN}")
    assert json.loads(slack.body) == {"channel": 'the "ops"', "attachments": [{"title": 'the "ops"'}]}


@pytest.mark.parametrize("tls", [False, True])
def test_mail(office, tls):
    with mail_server(tls=tls) as server:
        options = {"host": "127.0.0.1", "port": server.port, "from": "cd@example.com", "insecure_skip_verify": True}
        office.configure({"service.email.post": json.dumps(options | {"username": "cd", "password": "$token"})})
        office.subscribe("on-sync-failed.post", "ops@example.com")
        office.sync("Failed")
    ((login, is_encrypted, text),) = server.mails
    mail = email.message_from_bytes(text, policy=email.policy.default)
    assert (mail["Subject"], mail["To"]) == ("Sync of shop: Failed at abc", "ops@example.com")
    assert (login, is_encrypted, mail.get_content_type()) == (f"\0cd\0{TOKEN}", tls, "text/plain")


def test_a_promotion_is_told_to_its_stage_and_its_pipeline(office):
    def holder(kind, name, trigger):
        return thing("v2.edp.epam.com/v1", kind, name, "team", notes={f"{SUBSCRIBE}{trigger}.slack": name})

    def promotion(name, phase):
        spec, status = {"pipeline": "shop", "stage": "prod", "tags": {"web": "1.2"}}, {"phase": phase}
        return thing("kubebus.dev/v1alpha1", "Promotion", name, "team", spec=spec, status=status | finished)

    finished = {"finished": timestamp()}
    office.harness.apply(
        holder("Stage", "shop-prod", "on-promotion-succeeded"),
        holder("CDPipeline", "shop", "on-promotion-failed"),
        *(promotion(*each) for each in (("a", "Succeeded"), ("b", "Failed"), ("c", "Deploying"))),
    )
    assert sorted(tuple(json.loads(each.body).values()) for each in office.run()) == [
        ("shop", "Promotion b to prod: Failed\nweb=1.2"),
        ("shop-prod", "Promotion a to prod: Succeeded\nweb=1.2"),
    ]
    assert office.run() == []


def sending(template):
    return {"trigger.x": "[{when: 'true', send: [t]}]", "template.t": json.dumps(template)}


@pytest.mark.parametrize(
    ("data", "subscription", "named"),
    [
        ({"service.teams": "recipientUrls: {}"}, "on-sync-failed.teams", "service.teams is not supported"),
        ({}, "on-sync-failed.slakc", "no service 'slakc'"),
        ({}, "on-sync-faild.slack", "no key trigger.on-sync-faild"),
        ({}, "slack", "names no trigger"),
        ({"service.slack": "token: $tokn"}, "on-sync-failed.slack", "$tokn"),
        ({"service.slack": "token: ["}, "on-sync-failed.slack", "service.slack"),
        ({"service.email": "{host: x, port: $token}"}, "on-sync-failed.email", "port"),
        ({"trigger.x": "[{when: repo.GetAppDetails().Type == 'Helm'}]"}, "x.slack", "repo.GetAppDetails"),
        (sending({"message": "{{ call .repo.GetAppDetails }}"}), "x.slack", ".repo.GetAppDetails"),
        (sending({"message": "{{ fail .secrets.token }}"}), "x.slack", "a template fails"),
        (sending({"slack": {"groupingKey": "a"}}), "x.slack", "slack.groupingKey"),
        ({"config.yaml": "triggers: []"}, "on-deployed.slack", "config.yaml is not supported"),
    ],
)
def test_what_cannot_be_honoured_is_named_and_stops_no_other(office, data, subscription, named):
    office.configure(data)
    office.subscribe(subscription, "ops")
    office.subscribe("on-sync-failed.hook")
    assert [each.path for each in office.sync("Failed")] == ["/hook"]
    assert office.condition.reason == "NotificationRefused"
    assert named in office.condition.message and TOKEN not in office.condition.message


def test_the_record_stays_small(office):
    office.subscribe("on-sync-succeeded.hook")
    office.annotate({NOTIFIED: json.dumps({f"old-{n}": n for n in range(100)})})
    assert (len(office.sync()), office.run()) == (1, [])
    record = json.loads(dig(office.application, "metadata", "annotations", NOTIFIED))
    assert len(record) == 100 and "old-0" not in record


async def test_a_dead_service_gets_one_attempt_at_a_time():
    class Dead:
        attempts = 0

        async def send(self):
            self.attempts += 1
            raise Unreachable("dead")

    notifier, dead = Notifier(Settings(), 0), Dead()
    for _ in range(20):
        with pytest.raises(Unreachable):
            await notifier.deliver("hook", dead)
    assert dead.attempts == 2


async def test_a_failure_quotes_no_url():
    with web_server() as web, pytest.raises(Undelivered, match=r"^the receiver answered with the status 500$"):
        web.status = 500
        await Request("POST", f"{web.url}/{TOKEN}", {}, "", True).send()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("app.phase in ['A', \"B\"] && app.n + 1 * 2 == 4", True),
        ("app.phase not in ['B'] or not (app.n > 1)", False),
        ("app.absent.phase != 'A'", None),
        ("app.absent?.a.b == nil", True),
        ("app.absent != nil and app.absent.phase == 'A'", False),
        ("app.absent ?? app.list[0]", "first"),
        ("app['phase'] matches '^[AB]$' and app.list[0] startsWith 'f' and len(app.list) == 1", True),
        ("!time.Parse(app.at).Add(1 * time.Minute).Before(time.Parse(app.at))", True),
        ("time.Now().Sub(time.Parse(app.at)).Hours() >= 2", True),
    ],
)
def test_expressions(text, expected):
    assert evaluate(text, {"app": {"phase": "B", "n": 2, "list": ["first"], "at": LONG_AGO}}) == expected


@pytest.mark.parametrize("text", ["any(app.list, {# > 1})", "app.n ==", "app.at.Format('x')", "ap.n", "app.n = 1", "'"])
def test_an_expression_that_is_not_understood_is_refused(text):
    with pytest.raises(InvalidSpec):
        evaluate(text, {})
