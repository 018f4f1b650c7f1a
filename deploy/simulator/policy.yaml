apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: simulator
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: simulator}
  ingress:
    - ports: [{port: 8000}]
      from:
        - podSelector:
            matchExpressions:
              - {key: app.kubernetes.io/name, operator: In, values: [firmware, inventory]}
