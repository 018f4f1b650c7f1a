apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: maintenance
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 2Gi}
