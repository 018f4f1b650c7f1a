apiVersion: v1
kind: Service
metadata:
  name: rollout
spec:
  ports:
    - {name: grpc, port: 7700, targetPort: grpc}
    - {name: metrics, port: 9090, targetPort: metrics}
