apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: inventory
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: inventory}
  ingress:
    - ports: [{port: 7700}]
      from:
        - podSelector:
            matchExpressions:
              - key: app.kubernetes.io/name
                operator: In
                values: [dashboard, firmware, gateway, rollout]
    # Agents and BMCs, from outside the cluster.
    - ports: [{port: 7702}, {port: 7712}]
