# Add to .gitlab-ci.yml. It keeps one comment on each merge request up to date. Set two CI/CD variables:
#   KUBEBUS_PACKAGE     where kubebus comes from: a wheel's URL, or git+URL@COMMIT
#   PLAN_COMMENT_TOKEN  a project access token with the role Reporter and the scope api; masked
plan:
  image: ghcr.io/astral-sh/uv:python3.12-bookworm
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  resource_group: plan-$CI_MERGE_REQUEST_IID
  variables:
    GIT_DEPTH: "0" # the plan starts at the merge base
    GIT_SUBMODULE_STRATEGY: recursive
  script:
    - git fetch --quiet origin '+refs/heads/*:refs/remotes/origin/*'
    - >-
      uvx --no-config --from "$KUBEBUS_PACKAGE" kubebus plan
      --base "origin/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME" --head HEAD
      --fail-on data-loss,immutable --output markdown > .git/plan.md
  after_script:
    - |
      python3 -I - <<'END'
      import itertools, json, os, pathlib, urllib.request

      def call(method, path, body=None):
          headers = {"PRIVATE-TOKEN": os.environ["PLAN_COMMENT_TOKEN"], "Content-Type": "application/json"}
          data = body and json.dumps({"body": body}).encode()
          request = urllib.request.Request(os.environ["CI_API_V4_URL"] + path, data, headers, method=method)
          return json.load(urllib.request.urlopen(request))

      notes = "/projects/{CI_MERGE_REQUEST_PROJECT_ID}/merge_requests/{CI_MERGE_REQUEST_IID}/notes".format(**os.environ)
      mark, me, plan = "<!-- kubebus plan -->\n", call("GET", "/user")["id"], pathlib.Path(".git/plan.md")
      text = mark + (plan.exists() and plan.read_text("utf-8") or "### kubebus plan failed; see the job's log")
      plan.unlink(missing_ok=True)
      pages = itertools.takewhile(bool, (call("GET", f"{notes}?per_page=100&page={n}") for n in itertools.count(1)))
      ours = (n["id"] for page in pages for n in page if n["author"]["id"] == me and n["body"].startswith(mark))
      if found := next(ours, None):
          call("PUT", f"{notes}/{found}", text)
      else:
          call("POST", notes, text)
      END
