version: "2"
run:
  timeout: 20m
  build-tags: [install, long]
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gochecknoinits
    - misspell
    - nolintlint
    - unconvert
  settings:
    depguard:
      # An import points down this list, never up.
      rules:
        cli:
          files: ["**/pkg/cli/**"]
          deny:
            - {pkg: github.com/dozekube/dozekube/pkg/internal/session, desc: call an operation of package cluster}
            - {pkg: github.com/dozekube/dozekube/pkg/internal/kube, desc: call an operation of package cluster}
            - {pkg: github.com/dozekube/dozekube/pkg/internal/node/driver, desc: call an operation of package cluster}
            - {pkg: github.com/dozekube/dozekube/pkg/internal/node/remote, desc: call an operation of package cluster}
        product:
          files: ["**/pkg/**", "!**/pkg/internal/dev/**"]
          deny:
            - {pkg: github.com/dozekube/dozekube/pkg/internal/dev, desc: the product does not link its generators}
        internal:
          files: ["**/pkg/internal/**"]
          deny:
            - {pkg: github.com/dozekube/dozekube/pkg/cli, desc: an import points down}
            - {pkg: github.com/dozekube/dozekube/pkg/autopause, desc: an import points down}
            - {pkg: github.com/dozekube/dozekube/pkg/reaper, desc: an import points down}
            - {pkg: github.com/dozekube/dozekube/pkg/controller, desc: an import points down}
            - {pkg: github.com/dozekube/dozekube/pkg/node, desc: an import points down}
        core:
          files: ["**/pkg/**", "!**/pkg/cli/**", "!**/pkg/internal/kind/**"]
          deny:
            - {pkg: github.com/dozekube/dozekube/pkg/internal/kind, desc: the core does not know of kind}
            - {pkg: sigs.k8s.io/kind, desc: the core does not know of kind}
        host:
          files: ["**/pkg/internal/host/**"]
          deny:
            - &cluster {pkg: github.com/dozekube/dozekube/pkg/internal/cluster, desc: an import points down}
        snapshot:
          files: ["**/pkg/internal/snapshot/**"]
          deny:
            - *cluster
            - &host {pkg: github.com/dozekube/dozekube/pkg/internal/host, desc: an import points down}
        addon:
          files: ["**/pkg/internal/addon/**"]
          deny:
            - *cluster
            - *host
            - &snapshot {pkg: github.com/dozekube/dozekube/pkg/internal/snapshot, desc: an import points down}
        session:
          files: ["**/pkg/internal/session/**"]
          deny:
            - *cluster
            - *host
            - *snapshot
            - &addon {pkg: github.com/dozekube/dozekube/pkg/internal/addon, desc: an import points down}
        kube:
          files: ["**/pkg/internal/kube/**"]
          deny:
            - *cluster
            - *host
            - *snapshot
            - *addon
            - &session {pkg: github.com/dozekube/dozekube/pkg/internal/session, desc: an import points down}
        onnode:
          files: ["**/pkg/internal/onnode/**"]
          deny:
            - *cluster
            - *host
            - *snapshot
            - *addon
            - *session
            - &kube {pkg: github.com/dozekube/dozekube/pkg/internal/kube, desc: an import points down}
        node:
          files: ["**/pkg/internal/node/**"]
          deny:
            - *cluster
            - *host
            - *snapshot
            - *addon
            - *session
            - *kube
            - &onnode {pkg: github.com/dozekube/dozekube/pkg/internal/onnode, desc: an import points down}
        parts:
          files: ["**/pkg/internal/parts/**"]
          deny:
            - *cluster
            - *host
            - *snapshot
            - *addon
            - *session
            - *kube
            - *onnode
            - &node {pkg: github.com/dozekube/dozekube/pkg/internal/node, desc: an import points down}
        state:
          files: ["**/pkg/internal/state/**"]
          deny:
            - *cluster
            - *host
            - *snapshot
            - *addon
            - *session
            - *kube
            - *onnode
            - *node
            - &parts {pkg: github.com/dozekube/dozekube/pkg/internal/parts, desc: an import points down}
        base:
          files: ["**/pkg/internal/base/**"]
          deny:
            - *cluster
            - *host
            - *snapshot
            - *addon
            - *session
            - *kube
            - *onnode
            - *node
            - *parts
            - &state {pkg: github.com/dozekube/dozekube/pkg/internal/state, desc: an import points down}
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
