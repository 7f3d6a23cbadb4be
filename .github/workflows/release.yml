name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  base:
    needs: ci
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    permissions:
      contents: read
      packages: write
    outputs:
      image: ${{ steps.names.outputs.repository }}@${{ steps.push.outputs.digest }}
    steps:
      - uses: actions/checkout@v5
      - id: names
        run: |
          . hack/pins.sh
          echo "debian=${image[debian]:?}" >>"$GITHUB_OUTPUT"
          # A registry takes no capitals.
          echo "repository=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/dozekube-base" >>"$GITHUB_OUTPUT"
      - uses: docker/setup-qemu-action@v3
        with:
          platforms: arm64
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - id: push
        uses: docker/build-push-action@v6
        with:
          context: deploy/node/image
          file: deploy/node/image/Containerfile
          build-args: DEBIAN=${{ steps.names.outputs.debian }}
          platforms: linux/amd64,linux/arm64
          # Releases pull by digest. The tag keeps the image from being cleared away as unused.
          tags: ${{ steps.names.outputs.repository }}:${{ github.ref_name }}
          labels: org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
          push: true

  dist:
    needs: base
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: ./.github/actions/go
      - uses: mamba-org/setup-micromamba@v2
      - run: make test-install
      - run: make dist "VERSION=$GITHUB_REF_NAME" "NODE_BASE=$BASE"
        env:
          BASE: ${{ needs.base.outputs.image }}
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  # As a new user: with the released program, an empty cache and no login.
  first-start:
    needs: dist
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: ubuntu-24.04, arch: amd64}
          - {runner: ubuntu-24.04-arm, arch: arm64}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/go
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - run: sudo dpkg --install dist/*_${{ matrix.arch }}.deb
      - run: |
          dozekube start 2>&1 | tee start.log
          dozekube delete
          if grep -q Building start.log; then
            echo "::error::The base image was not pulled. A new package is private: make dozekube-base public in its settings, and run this job again."
            exit 1
          fi
      - run: make test-official
        env:
          E2E_BINARY: /usr/bin/dozekube

  draft:
    needs: first-start
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --draft --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
