apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: inventory-east
  labels: {app.kubernetes.io/name: inventory}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: inventory, rackwright.io/site: east}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: firmware-east
  labels: {app.kubernetes.io/name: firmware}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: firmware, rackwright.io/site: east}
