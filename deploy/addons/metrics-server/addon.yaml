name: metrics-server
description: Measures the CPU and memory of nodes and pods, for kubectl top and autoscaling.
images:
  MetricsServer: ${metrics-server.image}
# Left running, it would scrape a frozen kubelet and forget what it had measured.
freezePods: true
settings:
  - name: resolution
    type: duration
    default: 15s
    min: 10s
    max: 2m
    description: Time between measurements.
