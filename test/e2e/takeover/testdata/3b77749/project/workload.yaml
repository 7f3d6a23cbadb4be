apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: db}
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: db
      image: docker.io/library/busybox:1.37
      command: [sleep, 1d]
      volumeMounts: [{name: claim, mountPath: /claim}, {name: host, mountPath: /host}]
  volumes:
    - {name: claim, persistentVolumeClaim: {claimName: data}}
    - {name: host, hostPath: {path: /data/db, type: DirectoryOrCreate}}
