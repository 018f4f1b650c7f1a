# A replica passes on to another what is not its own to answer.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: chart-replicas
  labels: {app.kubernetes.io/name: chart}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: chart}
  ingress:
    - ports: [{port: 7700}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: chart}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: firmware-replicas
  labels: {app.kubernetes.io/name: firmware}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: firmware}
  ingress:
    - ports: [{port: 7700}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: firmware}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: image-replicas
  labels: {app.kubernetes.io/name: image}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: image}
  ingress:
    - ports: [{port: 7700}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: image}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: inventory-replicas
  labels: {app.kubernetes.io/name: inventory}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: inventory}
  ingress:
    - ports: [{port: 7700}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: inventory}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: machine-replicas
  labels: {app.kubernetes.io/name: machine}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: machine}
  ingress:
    - ports: [{port: 7700}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: machine}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: maintenance-replicas
  labels: {app.kubernetes.io/name: maintenance}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: maintenance}
  ingress:
    - ports: [{port: 7700}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: maintenance}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: network-replicas
  labels: {app.kubernetes.io/name: network}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: network}
  ingress:
    - ports: [{port: 7700}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: network}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rollout-replicas
  labels: {app.kubernetes.io/name: rollout}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: rollout}
  ingress:
    - ports: [{port: 7700}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: rollout}
