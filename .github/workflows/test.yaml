name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test, test-race, test-release, test-upgrade, generate]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: 1.26.x
      - uses: actions/cache@v4
        if: startsWith(matrix.target, 'test')
        with:
          path: ~/.cache/plumbline-dev
          key: programs-${{ runner.os }}-${{ hashFiles('hack/programs/go.sum', 'internal/testenv/controlplane/programs/*.go') }}
      - run: make ${{ matrix.target }}
      - name: Check that no file has changed
        run: git add --all && git diff --cached --exit-code
