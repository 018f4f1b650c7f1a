# One replica may always go, and so may any that is not ready, so no budget holds a drain for long.
# A site has budgets of its own, since a pod under two cannot be evicted.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: chart
  labels: {app.kubernetes.io/name: chart}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: chart}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: firmware
  labels: {app.kubernetes.io/name: firmware}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: firmware}
    matchExpressions: [{key: rackwright.io/site, operator: DoesNotExist}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
  labels: {app.kubernetes.io/name: gateway}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: gateway}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: image
  labels: {app.kubernetes.io/name: image}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: image}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: inventory
  labels: {app.kubernetes.io/name: inventory}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: inventory}
    matchExpressions: [{key: rackwright.io/site, operator: DoesNotExist}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: machine
  labels: {app.kubernetes.io/name: machine}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: machine}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: maintenance
  labels: {app.kubernetes.io/name: maintenance}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: maintenance}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: network
  labels: {app.kubernetes.io/name: network}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: network}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rollout
  labels: {app.kubernetes.io/name: rollout}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: rollout}
