apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: network
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 2Gi}
