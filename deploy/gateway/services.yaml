apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
