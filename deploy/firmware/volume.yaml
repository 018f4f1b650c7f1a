apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: firmware
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 2Gi}
