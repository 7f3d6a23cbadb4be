#!/usr/bin/env bash
# Installs what a make target needs and is missing.
# On Debian and Ubuntu it uses apt. Elsewhere it names what is missing.
set -euo pipefail
cd "$(dirname "$0")/.."

have() { command -v "$1" >/dev/null || [ -x "/usr/sbin/$1" ]; }

packages=()
need() { have "$1" || packages+=("${@:2}"); }

need_engine() {
  if have docker && docker info >/dev/null 2>&1; then return; fi
  need podman podman runc netavark aardvark-dns catatonit uidmap
  need runc runc
  need iptables iptables
}

install_packages() {
  [ ${#packages[@]} -gt 0 ] || return 0
  if ! have apt-get; then
    echo "Missing: ${packages[*]} (Docker will do in place of Podman). Install them and run this again." >&2
    exit 1
  fi
  local as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  echo "Installing with apt: ${packages[*]}" >&2
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${packages[@]}" >/dev/null
}

# from_conda PROGRAM PACKAGE [PIN] puts a program that Debian lacks, or has too old, in .tools/bin.
from_conda() {
  [ ! -x ".tools/bin/$1" ] || return 0
  if ! have micromamba; then
    have "$1" && return
    echo "Missing: $1. Install it, or install micromamba, which fetches it from conda-forge." >&2
    exit 1
  fi
  local package
  package=$2=$(awk -v name="${3:-$2}" '$1 == name { print $2 }' internal/pins/pins.txt)
  echo "Installing from conda-forge into .tools: $package" >&2
  micromamba create -q -y -p "$(realpath -m ".tools/$1")" --override-channels -c conda-forge "$package" >/dev/null
  mkdir -p .tools/bin
  ln -sf "../$1/bin/$1" ".tools/bin/$1"
}

# Go 1.21 and later fetch the toolchain that go.mod names by themselves.
need go golang-go ca-certificates

case ${1:-} in
  run) need_engine ;;
  test)
    need_engine
    need gcc gcc libc6-dev # for the race detector
    need git git
    need ssh openssh-client
    need ip iproute2
    ;;
  bundle)
    need mmdebstrap mmdebstrap
    need newuidmap uidmap
    need setcap libcap2-bin
    [ -s /usr/share/keyrings/debian-archive-keyring.gpg ] || packages+=(debian-archive-keyring)
    [ -s /etc/ssl/certs/ca-certificates.crt ] || packages+=(ca-certificates)
    ;;
  compile)
    need gcc gcc libc6-dev
    need make make
    need bzip2 bzip2
    need pkg-config pkgconf
    pkg-config --exists libseccomp 2>/dev/null || packages+=(libseccomp-dev)
    ;;
  dist) from_conda goreleaser goreleaser ;;
  lint) for tool in golangci-lint actionlint shellcheck; do from_conda $tool $tool; done ;;
  actionlint) from_conda actionlint actionlint ;;
  shellcheck) from_conda shellcheck shellcheck ;;
  docs) from_conda hugo hugo ;;
  # The real clients that end-to-end tests drive.
  helm) from_conda helm kubernetes-helm packaged-helm ;;
  kustomize) from_conda kustomize kustomize ;;
  k9s) from_conda k9s k9s ;;
  tilt) from_conda tilt tilt ;;
  minikube) from_conda minikube minikube ;;
  docker) from_conda docker docker-cli ;;
  *) echo "usage: $0 run|test|bundle|compile|dist|lint|actionlint|shellcheck|docs|helm|kustomize|k9s|tilt|minikube|docker" >&2 && exit 2 ;;
esac
install_packages

if ! go list -m >/dev/null; then
  echo "Missing: Go $(awk '$1 == "go" { print $2 }' go.mod) or later, from https://go.dev/dl/" >&2
  exit 1
fi
