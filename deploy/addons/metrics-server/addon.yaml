name: metrics-server
description: Measures the CPU and memory of nodes and pods, for kubectl top and autoscaling.
images:
  MetricsServer: registry.k8s.io/metrics-server/metrics-server:v0.8.1
# Left running, it would scrape a frozen kubelet and forget what it had measured.
freezePods: true
settings:
  - name: resolution
    type: duration
    default: 15s
    min: 10s
    max: 2m
    description: Time between measurements.
