apiVersion: v1
kind: Service
metadata:
  name: simulator
spec:
  ports:
    - {name: redfish, port: 8000, targetPort: redfish}
