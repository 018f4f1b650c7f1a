# It never calls Kubernetes, so it gets no token and no role.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: dashboard
automountServiceAccountToken: false
