apiVersion: v1
kind: Service
metadata:
  name: image
spec:
  ports:
    - {name: grpc, port: 7700, targetPort: grpc}
    - {name: metrics, port: 9090, targetPort: metrics}
---
# BMCs, agents and inventory download from this. Its address goes into RACKWRIGHT_IMAGE_URL in
# ../settings/settings.env.
apiVersion: v1
kind: Service
metadata:
  name: image-http
spec:
  type: LoadBalancer
  ports:
    - {name: http, port: 80, targetPort: http}
