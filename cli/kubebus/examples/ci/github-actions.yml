# Save as .github/workflows/plan.yml. It keeps one comment on each pull request up to date.
# Set the repository variable KUBEBUS_PACKAGE to where kubebus comes from: a wheel's URL, or git+URL@COMMIT.
name: Plan

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0 # the plan starts at the merge base
          submodules: recursive
          persist-credentials: false
      - uses: astral-sh/setup-uv@v6
      - uses: actions/cache@v4
        with:
          path: ~/.cache/kubebus # helm and kubectl
          key: kubebus-${{ vars.KUBEBUS_PACKAGE }}

      - name: Plan
        env:
          KUBEBUS_PACKAGE: ${{ vars.KUBEBUS_PACKAGE }}
          DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        run: |
          git remote set-head origin "$DEFAULT_BRANCH"
          uvx --no-config --from "$KUBEBUS_PACKAGE" kubebus plan --base "origin/$GITHUB_BASE_REF" --head HEAD \
            --fail-on data-loss,immutable --output markdown > "$RUNNER_TEMP/plan.md"

      - name: Comment
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          IS_FORK: ${{ github.event.pull_request.head.repo.full_name != github.repository }}
        run: |
          cd "$RUNNER_TEMP"
          [ -s plan.md ] || echo "### kubebus plan failed; see the job's log" > plan.md
          cat plan.md >> "$GITHUB_STEP_SUMMARY"
          [ "$IS_FORK" = false ] || exit 0 # a fork's token cannot write
          { echo '<!-- kubebus plan -->'; cat plan.md; } > comment.md
          issues="$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues"
          ours='.[] | select(.user.type == "Bot" and (.body | startswith("<!-- kubebus plan -->"))) | .id'
          ids=$(gh api --paginate "$issues/$NUMBER/comments" --jq "$ours")
          if [ -n "$ids" ]; then
            gh api --silent --method PATCH "$issues/comments/${ids%%$'\n'*}" --field body=@comment.md
          else
            gh api --silent "$issues/$NUMBER/comments" --field body=@comment.md
          fi
