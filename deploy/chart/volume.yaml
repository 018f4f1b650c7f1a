apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: chart
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 2Gi}
