apiVersion: v1
kind: Service
metadata:
  name: network
spec:
  ports:
    - {name: grpc, port: 7700, targetPort: grpc}
    - {name: metrics, port: 9090, targetPort: metrics}
---
# Node agents dial this, by RACKWRIGHT_NODE_AGENT_URL in ../settings/settings.env.
apiVersion: v1
kind: Service
metadata:
  name: network-agents
spec:
  ports:
    - {name: agents, port: 7705, targetPort: agents}
