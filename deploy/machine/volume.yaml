apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: machine
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 2Gi}
