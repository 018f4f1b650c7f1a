apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
    - {name: metrics, port: 9090, targetPort: metrics}
