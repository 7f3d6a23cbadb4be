.PHONY: test-vm

test-vm: build setup-test ## Run the main job on cgroup v2 in a QEMU guest (slow; ENGINES=docker, rootless-podman or rootless-docker picks some)
	hack/bundle.sh node
	hack/vm.sh $(ENGINES)
