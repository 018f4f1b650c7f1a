# These names resolve to every ready replica, so that clients balance and fail over by themselves.
# kustomization.yaml gives each caller the option in the annotation.
apiVersion: v1
kind: Service
metadata:
  name: inventory-replicas
  labels: {app.kubernetes.io/name: inventory}
  annotations:
    rackwright.io/option: --inventory-server=inventory-replicas:7700
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: inventory}
  ports:
    - {name: grpc, port: 7700, targetPort: grpc}
---
apiVersion: v1
kind: Service
metadata:
  name: firmware-replicas
  labels: {app.kubernetes.io/name: firmware}
  annotations:
    rackwright.io/option: --firmware-server=firmware-replicas:7700
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: firmware}
  ports:
    - {name: grpc, port: 7700, targetPort: grpc}
