.PHONY: test-vm

test-vm: build bundle ## Run the main job with Docker and cgroup v2, as a plain user in a QEMU guest (slow)
	hack/vm.sh
