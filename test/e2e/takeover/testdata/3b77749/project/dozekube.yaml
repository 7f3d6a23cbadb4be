apiVersion: dozekube.io/v1
name: stored-shop
kubernetesVersion: v1.34.3
isolated: true
dnsDomain: shop.test
serviceClusterIPRange: 10.112.0.0/16
apiServerNames: [api.shop.test]
extraConfig: [kubelet.max-pods=50]
registryMirrors: ["https://mirror.shop.test"]
autoPauseInterval: 1h
addons:
  pod-reaper: {enabled: false}
  shelf:
    source: ./shelf
    namespace: shop
    values:
      label: oak
      password: {fromEnv: SHELF_PASSWORD}
