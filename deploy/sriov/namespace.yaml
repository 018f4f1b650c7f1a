apiVersion: v1
kind: Namespace
metadata:
  name: sriov-network-operator
  labels:
    # The node agent and the device plugin are privileged.
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/warn: privileged
