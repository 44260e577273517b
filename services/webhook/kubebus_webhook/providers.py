"""How each git server proves that a request is its own, and how it describes a push."""

import hmac
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from kubebus_engine import dig


class Push(NamedTuple):
    urls: list[str]
    refs: list[str]  # in full, such as refs/heads/main
    default_branch: str = ""  # empty if the server does not say
    files: frozenset[str] = frozenset()  # may be incomplete, so it only decides who goes first


class Provider(NamedTuple):
    """`key` is in argocd-secret. The header `proof` holds that secret itself, or with `signs` the body's HMAC."""

    key: str
    proof: str
    signs: bool
    event_header: str
    push_events: tuple[str, ...]
    read: Callable[[Any], Push]

    def has_sent(self, headers: Mapping[str, str], body: bytes, secret: bytes) -> bool:
        given = headers.get(self.proof, "").encode(errors="replace")
        if self.signs:
            given, expected = given.removeprefix(b"sha256="), hmac.new(secret, body, "sha256").hexdigest().encode()
        else:
            expected = secret
        return bool(secret) and hmac.compare_digest(given, expected)


def _github(event: Any) -> Push:
    return _with_commits(event, event["repository"], "html_url", "clone_url", "ssh_url")


def _gitlab(event: Any) -> Push:
    if "ref" not in event:  # a system hook, about something other than a push
        return Push([], [])
    return _with_commits(event, event["project"], "web_url", "git_http_url", "git_ssh_url")


def _with_commits(event: Any, repository: Any, *url_fields: str) -> Push:
    lists = (commit.get(name) for commit in event.get("commits") or () for name in ("added", "modified", "removed"))
    return Push(
        [str(repository[name]) for name in url_fields if repository.get(name)],
        [str(event["ref"])],
        str(repository.get("default_branch") or ""),
        frozenset(str(file) for files in lists for file in files or ()),
    )


def _bitbucket_cloud(event: Any) -> Push:
    changed = (change.get("new") or change["old"] for change in event["push"]["changes"])
    refs = [f"refs/{'tags' if 'tag' in each['type'] else 'heads'}/{each['name']}" for each in changed]
    return Push([str(event["repository"]["links"]["html"]["href"])], refs)


def _bitbucket_server(event: Any) -> Push:
    urls = [str(link["href"]) for link in dig(event, "repository", "links", "clone", default=())]
    return Push(urls, [str(change["ref"]["id"]) for change in event["changes"]])


_GITLAB_EVENTS = ("Push Hook", "Tag Push Hook", "System Hook")
# Gitea and Forgejo send the headers of both Gogs and GitHub, so either secret serves for them.
PROVIDERS = (
    Provider("webhook.gogs.secret", "X-Gogs-Signature", True, "X-Gogs-Event", ("push",), _github),
    Provider("webhook.github.secret", "X-Hub-Signature-256", True, "X-GitHub-Event", ("push",), _github),
    Provider("webhook.gitlab.secret", "X-Gitlab-Token", False, "X-Gitlab-Event", _GITLAB_EVENTS, _gitlab),
    Provider("webhook.bitbucket.uuid", "X-Hook-UUID", False, "X-Event-Key", ("repo:push",), _bitbucket_cloud),
    Provider(
        "webhook.bitbucketserver.secret", "X-Hub-Signature", True, "X-Event-Key", ("repo:push",), _bitbucket_cloud
    ),
    Provider(
        "webhook.bitbucketserver.secret",
        "X-Hub-Signature",
        True,
        "X-Event-Key",
        ("repo:refs_changed", "mirror:repo_synchronized"),
        _bitbucket_server,
    ),
)
