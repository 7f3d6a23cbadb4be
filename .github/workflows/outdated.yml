name: Outdated

on:
  schedule:
    - cron: "23 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        target: [outdated, vulncheck]
    steps:
      - uses: actions/checkout@v5
      # The Go that a release is built with, since its standard library is checked too.
      - uses: ./.github/actions/go
      - run: make ${{ matrix.target }}
        env:
          GITHUB_TOKEN: ${{ github.token }}
