"""A resource that uses nothing new renders as it did. Any other byte in a Pod template would roll a workload."""

import json
import subprocess
import sys

from tests.appserver.gitlabs import inputs, storage
from tests.support.release import RELEASE

SIDECARS = {
    "spec": {"containers": [{"name": name, "image": "mine"} for name in ("sidekiq", "gitlab-shell", "certificates")]}
}
GITLABS = [
    {},
    {"appConfig": {"smtp": {"address": "mail.example.com"}}},
    {"version": "17.3.0", "edition": "ce", "redis": {"authentication": None}, "podTemplate": SIDECARS},
    {"version": "18.4.0", "externalUrl": "http://code.example.com:8080/git", "tls": None, "appServer": {"replicas": 3}},
    storage(
        provider={"aws": {"endpoint": None, "region": "zürich & co"}}, destinations={"lfs": None, "ciSecureFiles": None}
    ),
]


def rendered(python, objects):
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    command = [python, "-P", "-m", "kubebus", "render", "-", "--output=json"]
    return json.loads(subprocess.run(command, input=text, text=True, stdout=subprocess.PIPE, check=True).stdout)[
        "items"
    ]


def test_a_gitlab_renders_as_it_did(python_of):
    objects = [each for index, spec in enumerate(GITLABS) for each in inputs(spec, namespace=f"site-{index}")]
    released = rendered(python_of(RELEASE), objects)
    assert len(released) == 10 * len(GITLABS)
    assert list(map(rolling, rendered(sys.executable, objects))) == list(map(rolling, released))


def rolling(manifest):
    """Without what may change under running Pods: the routing, and how a new Pod asks for STARTTLS."""
    if manifest["kind"] in ("Service", "Ingress"):
        return manifest["metadata"]
    return json.dumps(manifest).replace("enable_starttls_auto: true", "enable_starttls: true")
