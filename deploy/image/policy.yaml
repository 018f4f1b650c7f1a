apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: image
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: image}
  ingress:
    - ports: [{port: 7700}]
      from:
        - podSelector:
            matchExpressions:
              - key: app.kubernetes.io/name
                operator: In
                values: [firmware, gateway, inventory]
    # BMCs and agents, from outside the cluster.
    - ports: [{port: 7703}]
