name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test, test-argo-cd, docs, test-upgrade, test-package, chaos]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # test-upgrade installs the last release from history
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/kubebus
          key: programs-${{ matrix.target }}-${{ hashFiles('cli/kubebus/stack/programs.py', 'tests/support/upstream.yaml') }}
      - run: make "$TARGET"
        env:
          TARGET: ${{ matrix.target }}
          CHAOS_ARGS: --faults 12 --failing-objects 300

  compose:
    name: Compose smoke test
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: compose/smoke-test.sh
      - if: failure()
        run: docker compose logs --no-color
