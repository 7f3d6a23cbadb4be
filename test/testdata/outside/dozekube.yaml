apiVersion: dozekube.io/v1
addons:
  widgets: {source: ./crd.yaml}
