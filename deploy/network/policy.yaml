apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: network
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: network}
  ingress:
    - ports: [{port: 7700}]
      from:
        - podSelector:
            matchExpressions:
              - key: app.kubernetes.io/name
                operator: In
                values: [dashboard, gateway, rollout]
    # Node agents, from their nodes' own addresses.
    - ports: [{port: 7705}]
