name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  # The whole suite needs the stand-ins, for older versions of Kubernetes and for earlier releases.
  suite:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # Tests build the earlier releases.
      - uses: ./.github/actions/go
      - uses: mamba-org/setup-micromamba@v2
      - name: Make room for the stand-ins and the node images
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /usr/local/.ghcup
      # Tests mount small disks and cut routes, which takes root.
      - run: sudo env "PATH=$PATH" .ci/run
      - if: failure()
        run: sudo chmod -R a+rX /tmp/dozekube-e2e-logs || true
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: cluster-logs-suite
          path: /tmp/dozekube-e2e-logs
          if-no-files-found: ignore

  unit:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/go
      - run: go list ./... | grep -v /test/ | xargs go test
        env:
          CGO_ENABLED: "0"

  official:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/go
      - run: make test-official
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: cluster-logs-${{ matrix.runner }}
          path: /tmp/dozekube-e2e-logs
          if-no-files-found: ignore

  cross:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/go
      - run: make cross

  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: ./
        with:
          run: dozekube kubectl get nodes
