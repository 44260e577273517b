"""The CI examples' own scripts, run against a server that keeps comments as GitHub's and GitLab's APIs do."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from kubebus.stack.programs import conda_program
from kubebus_engine import load_yaml
from tests.plan.objects import workload
from tests.plan.repositories import URL, application
from tests.support.git import Repository
from tests.support.pages import CHECKOUT

EXAMPLES = CHECKOUT / "examples" / "ci"
US, SOMEONE = {"id": 7, "type": "Bot"}, {"id": 8, "type": "User"}
# Somebody has copied the mark, and must not have their comment edited.
QUOTE = {"id": 1, "body": "<!-- kubebus plan -->\nmine", "user": SOMEONE, "author": SOMEONE}


@pytest.fixture
def forge():
    comments = [dict(QUOTE)]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            is_first_page = parse_qs(urlsplit(self.path).query).get("page", ["1"]) == ["1"]
            self.answer(US if self.path == "/user" else comments * is_first_page)

        def do_POST(self):
            comments.append({"id": len(comments) + 1, "user": US, "author": US} | self.body())
            self.answer(comments[-1])

        def do_PUT(self):
            (comment := comments[int(self.path.rpartition("/")[2]) - 1]).update(self.body())
            self.answer(comment)

        do_PATCH = do_PUT

        def body(self):
            return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

        def answer(self, value):
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n" + json.dumps(value).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", comments
        server.shutdown()


def github(url, folder):
    steps = load_yaml((EXAMPLES / "github-actions.yml").read_text())["jobs"]["plan"]["steps"]
    env = {"DEFAULT_BRANCH": "main", "GITHUB_BASE_REF": "main", "GITHUB_REPOSITORY": "acme/gitops", "NUMBER": "1"}
    env |= {"GITHUB_API_URL": url, "GH_TOKEN": "none", "IS_FORK": "false", "DO_NOT_TRACK": "1", "CI": "true"}
    env |= {"RUNNER_TEMP": str(folder), "GITHUB_STEP_SUMMARY": str(folder / "summary")}
    (folder / "gh").symlink_to(conda_program("gh", "gh", "2.102.0"))
    return [step["run"] for step in steps if "run" in step], env


def gitlab(url, _):
    job = load_yaml((EXAMPLES / "gitlab-ci.yml").read_text())["plan"]
    env = {"CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main", "CI_MERGE_REQUEST_IID": "1", "CI_API_V4_URL": url}
    return job["script"] + job["after_script"], env | {"CI_MERGE_REQUEST_PROJECT_ID": "2", "PLAN_COMMENT_TOKEN": "none"}


@pytest.mark.parametrize("system", [github, gitlab])
def test_one_comment_is_posted_and_then_updated(system, forge, tmp_path):
    url, comments = forge
    scripts, env = system(url, tmp_path)
    origin = Repository(tmp_path / "origin")
    origin.commit({"shop.yaml": [application("shop")], "apps/shop/a.yaml": [workload()]})
    clone = Repository(tmp_path / "clone")
    clone.git("remote", "add", "origin", URL)
    clone.git("config", f"url.{origin.url}.insteadOf", URL)
    clone.git("pull", "-q", "origin", "main")
    (tmp_path / "uvx").write_text('#!/bin/sh\nshift 3\nexec "$@"\n')  # kubebus is installed here already
    (tmp_path / "uvx").chmod(0o700)
    env |= {"HOME": str(tmp_path), "PATH": f"{tmp_path}:{Path(sys.executable).parent}:{os.defpath}"}
    for tag in ("2", "3"):
        clone.commit({"apps/shop/a.yaml": [workload(image=f"shop:{tag}")]})
        for script in scripts:
            subprocess.run(["bash", "-ec", script], cwd=clone.folder, env=env, check=True)
        assert [each["body"] for each in comments[:-1]] == [QUOTE["body"]]
        assert f"shop:1 -> shop:{tag}" in comments[-1]["body"]


def test_actionlint_accepts_the_workflow():
    command = [conda_program("actionlint", "actionlint", "1.7.12"), EXAMPLES / "github-actions.yml"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")
