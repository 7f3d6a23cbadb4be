name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  make:
    name: make ${{ matrix.targets }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        targets: [run test, lint docs-check, cross]
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # A test builds the last release.
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      # hack/setup.sh gets the linter and Hugo with it.
      - uses: mamba-org/setup-micromamba@v2
      - run: make ${{ matrix.targets }}
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: cluster-logs-${{ strategy.job-index }}
          path: /tmp/dozekube-e2e-logs
          if-no-files-found: ignore

  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: ./
        with:
          run: dozekube kubectl get nodes

  release:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: make
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v2
      - run: make test-install dist
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
