apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: image
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 60Gi}
