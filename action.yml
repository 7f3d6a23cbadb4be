name: dozekube
description: Start a Kubernetes cluster from a cluster file, with its parts and a snapshot of it cached.
branding: {icon: moon, color: blue}

inputs:
  file:
    description: The cluster file. Without one, the cluster is a default one.
    default: ""
  flags:
    description: Further flags of dozekube start, separated by white space.
    default: ""
  run:
    description: A bash script to run with the cluster. If it fails, the cluster's logs are saved.
    default: ""
  version:
    description: A release of dozekube, such as v1.2.3. The default is the action's own version, which is built with Go unless it is a release.
    default: ""
  snapshot:
    description: Whether to cache a snapshot of the new cluster, and start from it in later jobs. With auto, that is done if the file lists addons and has no secrets.
    default: auto
  cache-key:
    description: More text for the snapshot's key, such as a hash of the charts that the file names.
    default: ""

outputs:
  name:
    description: The name of the cluster, which later steps also have in DOZEKUBE_PROFILE.
    value: ${{ steps.plan.outputs.name }}
  kubeconfig:
    description: The path of its kubeconfig, which later steps also have in KUBECONFIG.
    value: ${{ steps.plan.outputs.kubeconfig }}

runs:
  using: composite
  steps:
    - name: Install dozekube
      shell: bash
      env:
        VERSION: ${{ inputs.version }}
      run: |
        bin=$RUNNER_TEMP/dozekube/bin
        mkdir -p "$bin"
        # The runner unpacks an action into a folder that is named for its reference.
        version=${VERSION:-${GITHUB_ACTION_PATH##*/}}
        if [[ $version =~ ^v?([0-9]+\.[0-9]+\.[0-9]+[-+.0-9A-Za-z]*)$ ]]; then
          number=${BASH_REMATCH[1]}
          name=dozekube_${number}_linux_$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
          mirror=${DOZEKUBE_MIRROR:-https://}
          from=${mirror%/}/github.com/dozekube/dozekube/releases/download/v$number
          cd "$RUNNER_TEMP/dozekube"
          curl --fail --silent --show-error --location --retry 3 --remote-name-all "$from/$name.tar.gz" "$from/SHA256SUMS"
          grep --fixed-strings " $name.tar.gz" SHA256SUMS | sha256sum --check --quiet
          tar -xzf "$name.tar.gz" -C "$bin" --strip-components 1 "$name/dozekube"
        elif [[ -n $VERSION ]]; then
          echo "::error::version must be a release such as v1.2.3, or be left out."
          exit 1
        else
          CGO_ENABLED=0 GOWORK=off GOTOOLCHAIN=auto go build -C "$GITHUB_ACTION_PATH" -buildvcs=false -ldflags '-s -w' -o "$bin/" ./cmd/...
        fi
        echo "$bin" >>"$GITHUB_PATH"
        echo "DOZEKUBE_PROGRAM=$bin/dozekube" >>"$GITHUB_ENV"

    - name: Name the cluster and its caches
      id: plan
      shell: bash
      env:
        FILE: ${{ inputs.file }}
        FLAGS: ${{ inputs.flags }}
        SNAPSHOT: ${{ inputs.snapshot }}
        MORE: ${{ inputs.cache-key }}
      run: |
        if [[ -n $FILE && ! -f $FILE ]]; then
          echo "::error::$FILE does not exist. Check the repository out before this step."
          exit 1
        fi
        case $SNAPSHOT in
          true | false) ;;
          # A snapshot holds the cluster's Secrets, and a pull request from a fork can read the cache.
          auto) if grep -qs addons "$FILE" && ! grep -qiE 'from(Env|File)|valuesFiles' "$FILE"; then SNAPSHOT=true; fi ;;
          *) echo "::error::snapshot must be auto, true or false." && exit 1 ;;
        esac
        digest() { { cat "$DOZEKUBE_PROGRAM" "${FILE:-/dev/null}"; printf '%s\n' "$FLAGS" "$@"; } | sha256sum | cut -c 1-32; }
        name=ci-$(od -An -N4 -tx1 /dev/urandom | tr -d ' ') dir=$RUNNER_TEMP/dozekube
        {
          echo "name=$name"
          echo "kubeconfig=$dir/$name.kubeconfig"
          echo "logs=$dir/$name.log"
          echo "parts=${DOZEKUBE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/dozekube}/official"
          echo "parts-key=dozekube-parts-$(digest)"
          [[ $SNAPSHOT != true ]] || echo "snapshot=$dir/snapshot.tar"
          echo "snapshot-key=dozekube-snapshot-$(digest "$MORE")"
        } >>"$GITHUB_OUTPUT"
        printf '%s\n' "DOZEKUBE_PROFILE=$name" "KUBECONFIG=$dir/$name.kubeconfig" >>"$GITHUB_ENV"
        rm -f "$dir/snapshot.tar" # It is another cluster's, if a job has two.

    - name: Restore the parts
      id: parts
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.plan.outputs.parts }}
        key: ${{ steps.plan.outputs.parts-key }}

    - name: Restore the snapshot
      id: snapshot
      if: steps.plan.outputs.snapshot != ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.plan.outputs.snapshot }}
        key: ${{ steps.plan.outputs.snapshot-key }}

    - name: Start the cluster
      shell: bash
      env:
        FILE: ${{ inputs.file }}
        FLAGS: ${{ inputs.flags }}
        SNAPSHOT: ${{ steps.plan.outputs.snapshot }}
      run: |
        read -r -a flags <<<"${FLAGS//$'\n'/ }"
        [[ -z $FILE ]] || flags+=("--file=$FILE")
        [[ ! -f $SNAPSHOT ]] || flags+=("--from-snapshot=$SNAPSHOT")
        dozekube start --kubeconfig "$KUBECONFIG" "${flags[@]}"
        if [[ -n $SNAPSHOT && ! -f $SNAPSHOT ]]; then
          dozekube snapshot save new
          dozekube snapshot export new "$SNAPSHOT"
          dozekube snapshot delete new
        fi

    # Both are saved at once, so that a job whose tests fail leaves them too.
    - name: Save the parts
      if: steps.parts.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.plan.outputs.parts }}
        key: ${{ steps.plan.outputs.parts-key }}

    - name: Save the snapshot
      if: steps.plan.outputs.snapshot != '' && steps.snapshot.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.plan.outputs.snapshot }}
        key: ${{ steps.plan.outputs.snapshot-key }}

    - name: Run the script
      if: inputs.run != ''
      shell: bash
      env:
        SCRIPT: ${{ inputs.run }}
      run: bash --noprofile --norc -eo pipefail -c "$SCRIPT"

    - name: Gather the logs
      if: failure() && steps.plan.outputs.logs != ''
      shell: bash
      env:
        LOGS: ${{ steps.plan.outputs.logs }}
      run: dozekube logs --length 500 --file "$LOGS" || echo "The cluster has no logs."

    - name: Save the logs
      if: failure() && steps.plan.outputs.logs != ''
      uses: actions/upload-artifact@v4
      with:
        name: dozekube-logs-${{ steps.plan.outputs.name }}
        path: ${{ steps.plan.outputs.logs }}
        if-no-files-found: ignore
