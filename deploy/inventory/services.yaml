apiVersion: v1
kind: Service
metadata:
  name: inventory
spec:
  ports:
    - {name: grpc, port: 7700, targetPort: grpc}
    - {name: metrics, port: 9090, targetPort: metrics}
---
# Agents dial this, and BMCs with their events. Its address goes into RACKWRIGHT_AGENT_URL and
# RACKWRIGHT_EVENT_URL in ../settings/settings.env.
apiVersion: v1
kind: Service
metadata:
  name: inventory-agents
spec:
  type: LoadBalancer
  ports:
    - {name: agents, port: 7702, targetPort: agents}
    - {name: events, port: 7712, targetPort: events}
