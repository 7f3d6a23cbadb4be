name: Go
description: Install the newest patch of the Go that go.mod names.
runs:
  using: composite
  steps:
    # Given go.mod itself, setup-go would take the very patch that stands there, with none of the later fixes.
    - id: minor
      shell: bash
      run: awk -F '[ .]' '$1 == "go" { print "version=" $2 "." $3 }' go.mod >>"$GITHUB_OUTPUT"
    - uses: actions/setup-go@v6
      with:
        go-version: ${{ steps.minor.outputs.version }}
        check-latest: true
