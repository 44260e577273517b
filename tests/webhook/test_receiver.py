"""The service's HTTP side, with each git server's headers and a cluster in memory."""

import hmac
import io
import json
from unittest.mock import AsyncMock
from urllib.parse import urlencode

import aiohttp
import pytest

from kubebus_application import build_worker
from kubebus_engine import kind_of
from kubebus_engine.cache import watch
from kubebus_engine.core.serving import listening
from kubebus_runtime.testing import Harness
from kubebus_webhook import service
from kubebus_webhook.followers import Followers
from kubebus_webhook.providers import PROVIDERS, Push
from kubebus_webhook.receiver import Receiver
from kubebus_webhook.rules import LiveRules
from tests.application.manifests import HOME, application, application_set, settings_map
from tests.engine.apps import thing

URL, MAIN, SECRET = "https://git.example.com/team/shop", "refs/heads/main", "open sesame"
GITHUB = {"ref": MAIN, "repository": {"html_url": URL, "default_branch": "main"}, "commits": [{"added": None}]}


def signature(body, secret=SECRET):
    return hmac.new(secret.encode(), body, "sha256").hexdigest()


def from_github(body, secret=SECRET, event="push"):
    return {"X-GitHub-Event": event, "X-Hub-Signature-256": f"sha256={signature(body, secret)}"}


SENDERS = {
    "github": (GITHUB, from_github),
    "gitea": (GITHUB, lambda body, secret: {"X-Gogs-Event": "push", "X-Gogs-Signature": signature(body, secret)}),
    "gitlab": (
        {"ref": MAIN, "project": {"web_url": URL, "default_branch": "main"}},
        lambda _, secret: {"X-Gitlab-Event": "Push Hook", "X-Gitlab-Token": secret},
    ),
    "bitbucket": (
        {
            "push": {"changes": [{"new": {"type": "branch", "name": "main"}}]},
            "repository": {"links": {"html": {"href": URL}}},
        },
        lambda _, secret: {"X-Event-Key": "repo:push", "X-Hook-UUID": secret},
    ),
    "bitbucket-server": (
        {"changes": [{"ref": {"id": MAIN}}], "repository": {"links": {"clone": [{"href": f"{URL}.git"}]}}},
        lambda body, secret: {
            "X-Event-Key": "repo:refs_changed",
            "X-Hub-Signature": f"sha256={signature(body, secret)}",
        },
    ),
}
SENDERS["bitbucket-signed"] = (
    SENDERS["bitbucket"][0],
    lambda body, secret: {"X-Event-Key": "repo:push", "X-Hub-Signature": f"sha256={signature(body, secret)}"},
)


def app(name="shop", url=URL, **source):
    return application(name, url, "shop", source=source)


def following(*manifests):
    followers = Followers()
    for each in manifests:
        followers.take(kind_of(each).group_kind, watch.Changed("ADDED", each))
    return followers


def woken(*manifests, ref=MAIN, files=()):
    return [key.name for key in following(*manifests).of(Push([URL], [ref], "main", frozenset(files)))]


class Server:
    def __init__(self):
        self.harness, self.woken = Harness(build_worker(), namespace=HOME), []
        self.followers = following(app())
        self.set_secrets({each.key: f"{SECRET}\n" for each in PROVIDERS})

    def set_secrets(self, data):
        self.harness.apply(thing("v1", "Secret", "argocd-secret", HOME, stringData=data))

    async def wake(self, roots):
        self.woken += [each.name for each in roots]

    async def post(self, body, headers, **options):
        async with aiohttp.request("POST", self.url, data=io.BytesIO(body), headers=headers, **options) as response:
            return response.status


@pytest.fixture
async def server():
    server = Server()
    routes = Receiver(LiveRules(server.harness.scheduler.home, HOME), server.followers, server.wake).routes()
    async with listening(routes, "127.0.0.1:0") as address:
        server.url = f"http://{address}/api/webhook"
        yield server


@pytest.mark.parametrize("sender", SENDERS)
async def test_a_push_counts_only_with_the_right_secret(server, sender):
    event, headers = SENDERS[sender]
    body = json.dumps(event).encode()
    assert (await server.post(body, headers(body, "a guess")), server.woken) == (401, [])
    assert (await server.post(body, headers(body, SECRET)), server.woken) == (200, ["shop"])


async def test_with_no_secret_nothing_is_taken(server):
    body = json.dumps(GITHUB).encode()
    server.set_secrets({})
    assert await server.post(body, {"X-GitHub-Event": "push"}) == 401
    assert await server.post(body, from_github(body, "")) == 401
    assert not server.woken


async def test_a_secret_may_refer_to_another_and_the_reference_is_no_secret(server):
    body, other = json.dumps(GITHUB).encode(), thing("v1", "Secret", "hooks", HOME, stringData={"github": SECRET})
    server.set_secrets({"webhook.github.secret": "$hooks:github"})
    assert await server.post(body, from_github(body, "$hooks:github")) == 401
    other["metadata"]["labels"] = {"app.kubernetes.io/part-of": "argocd"}
    server.harness.apply(other)
    assert await server.post(body, from_github(body)) == 200


@pytest.mark.parametrize("chunked", [None, True])
async def test_an_oversized_request_is_refused_even_if_signed(server, chunked):
    body = json.dumps(GITHUB | {"padding": "x" * 2**20}).encode()
    assert await server.post(body, from_github(body), chunked=chunked) == 200
    server.harness.apply(settings_map("argocd-cm", {"webhook.maxPayloadSizeMB": "1"}))
    assert (await server.post(body, from_github(body), chunked=chunked), server.woken) == (413, ["shop"])


async def test_forms_pings_and_broken_bodies(server):
    form = urlencode({"payload": json.dumps(GITHUB)}).encode()
    assert await server.post(form, from_github(form)) == 200
    assert await server.post(b"{}", from_github(b"{}", event="ping")) == 200
    assert [await server.post(body, from_github(body)) for body in (b"{", b"[]", b"{}")] == [400] * 3
    assert server.woken == ["shop"]


def test_every_spelling_of_the_url_is_woken_and_no_other_repository():
    same = [f"{URL}.git/", URL.upper(), "git@git.example.com:team/shop.git", "http://me@git.example.com:3000/team/shop"]
    same += ["ssh://git@git.example.com:2222/team/shop.git", "ssh://git@ssh.git.example.com:443/team/shop"]
    others = [f"{URL}-2", "https://example.com/team/shop", "https://git.example.com/other/team/shop"]
    assert [url for url in same + others if woken(app(url=url))] == same


@pytest.mark.parametrize(
    ("ref", "expected"),
    [
        (MAIN, ["", "HEAD", "main", MAIN]),
        ("refs/heads/team/main", ["team/main"]),
        ("refs/tags/v1.2.0", ["v1.2.0", "1.x", ">=1.0.0"]),
    ],
)
def test_only_those_that_follow_the_ref_are_woken(ref, expected):
    revisions = ["", "HEAD", "main", MAIN, "team/main", "v1.2.0", "v1.1.0", "1.x", ">=1.0.0", "a1" * 20]
    assert [each for each in revisions if woken(app(targetRevision=each), ref=ref)] == expected


def test_several_sources_and_nested_generators():
    sources = [{"repoURL": "https://charts.example.com", "chart": "shop"}, {"repoURL": URL, "ref": "values"}]
    git = {"git": {"repoURL": URL, "revision": "main"}}
    nested = {"matrix": {"generators": [{"list": {}}, {"merge": {"generators": ["a slip", git]}}]}}
    manifests = [
        application_set("nested", [nested], "x"),
        application_set("templated", [{"git": {"repoURL": "{{ .url }}", "revision": "{{ .branch }}"}}], "x"),
        application_set("listed", [{"list": {}}], "x"),
        application("several", "unused", "shop", sources=sources),
    ]
    assert woken(*manifests) == ["nested", "templated", "several"]


@pytest.mark.parametrize(
    ("changed", "queued"),
    [("apps/c/templates/x.yaml", [("c", 0), ("a", 2), ("b", 2)]), ("README.md", [("a", 0), ("b", 0), ("c", 0)])],
)
async def test_those_whose_folder_has_changed_get_a_head_start(changed, queued):
    followers, bus = following(*(app(name, path=f"./apps/{name}/") for name in "abc")), AsyncMock()
    await service._wake(bus, followers.of(Push([URL], [MAIN], "main", frozenset([changed]))))
    assert [(call.args[1].root.name, call.args[1].delay) for call in bus.enqueue.await_args_list] == queued


def test_what_is_deleted_or_missing_from_a_new_list_is_forgotten():
    followers, kind = following(app("a"), app("b"), app("c")), kind_of(app()).group_kind
    for event in (watch.ListStarted(None), watch.Listed([app("b"), app("c")]), watch.ListFinished("1")):
        followers.take(kind, event)
    followers.take(kind, watch.Changed("DELETED", app("b")))
    assert [key.name for key in followers.of(Push([URL], [MAIN]))] == ["c"]
