apiVersion: v1
kind: Service
metadata:
  name: inventory
spec:
  ports:
    - {name: grpc, port: 7700, targetPort: grpc}
    - {name: metrics, port: 9090, targetPort: metrics}
---
# Agents dial this. Its address goes into RACKWRIGHT_AGENT_URL in ../settings.env.
apiVersion: v1
kind: Service
metadata:
  name: inventory-agents
spec:
  type: LoadBalancer
  ports:
    - {name: agents, port: 7702, targetPort: agents}
