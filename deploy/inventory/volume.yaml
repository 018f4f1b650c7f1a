apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: inventory
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 2Gi}
