# DHCP needs the node's own network, which the namespace rackwright forbids.
apiVersion: v1
kind: Namespace
metadata:
  name: rackwright-dnsmasq
  labels:
    pod-security.kubernetes.io/enforce: privileged
