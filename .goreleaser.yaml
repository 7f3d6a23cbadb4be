# What make dist builds. hack/dist.sh sets the variables and narrows the targets.
version: 2
project_name: dozekube

snapshot:
  version_template: "{{ .Env.PACKAGE_VERSION }}"

builds:
  - main: ./cmd/dozekube
    ldflags: ["{{ .Env.LDFLAGS }}"]
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64, windows_arm64]

archives:
  - name_template: "dozekube_{{ .Env.FILE_VERSION }}_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    format_overrides: [{goos: windows, formats: [zip]}]
    files: [LICENSE, {src: bin/completions/*, dst: completions}]

nfpms:
  - file_name_template: "dozekube_{{ .Env.FILE_VERSION }}_{{ .Arch }}"
    formats: [deb, rpm]
    maintainer: '{{ envOrDefault "DEB_MAINTAINER" "The dozekube project" }}'
    homepage: &homepage https://github.com/dozekube/dozekube
    description: &description Kubernetes cluster for development that sleeps when idle
    license: &license Apache-2.0
    section: devel
    priority: optional
    contents:
      - {src: bin/completions/dozekube.bash, dst: /usr/share/bash-completion/completions/dozekube}
      - {src: bin/completions/dozekube.fish, dst: /usr/share/fish/vendor_completions.d/dozekube.fish}
      - {src: bin/completions/dozekube.zsh, dst: /usr/share/zsh/vendor-completions/_dozekube, packager: deb}
      - {src: bin/completions/dozekube.zsh, dst: /usr/share/zsh/site-functions/_dozekube, packager: rpm}
      - {src: LICENSE, dst: /usr/share/doc/dozekube/copyright}
    overrides:
      deb: {recommends: [ca-certificates, docker.io | docker-ce | podman]}
      rpm: {recommends: [ca-certificates, podman]}

brews:
  - homepage: *homepage
    description: *description
    license: *license
    repository: {owner: dozekube, name: homebrew-tap}
    skip_upload: true
    url_template: "https://github.com/dozekube/dozekube/releases/download/v{{ .Env.FILE_VERSION }}/{{ .ArtifactName }}"
    extra_install: |
      bash_completion.install "completions/dozekube.bash" => "dozekube"
      zsh_completion.install "completions/dozekube.zsh" => "_dozekube"
      fish_completion.install "completions/dozekube.fish"
    test: system bin/"dozekube", "version"

checksum:
  name_template: SHA256SUMS

release:
  github: {owner: dozekube, name: dozekube}
