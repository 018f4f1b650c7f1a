apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: rollout
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
