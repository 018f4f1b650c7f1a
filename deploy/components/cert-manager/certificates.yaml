# The URI is the role. Clients expect the first DNS name, whatever address they dial; the loopback
# names let grpcurl in through a forwarded port.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: rackwright-tls-admin
spec:
  secretName: rackwright-tls-admin
  commonName: admin
  uris: [spiffe://rackwright/admin]
  usages: [digital signature, client auth]
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: rackwright-tls-viewer
spec:
  secretName: rackwright-tls-viewer
  commonName: viewer
  uris: [spiffe://rackwright/viewer]
  usages: [digital signature, client auth]
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: rackwright-tls-gateway
  labels: {app.kubernetes.io/name: gateway}
spec:
  secretName: rackwright-tls-gateway
  commonName: gateway
  uris: [spiffe://rackwright/gateway]
  usages: [digital signature, client auth]
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: rackwright-tls-inventory
  labels: {app.kubernetes.io/name: inventory}
spec:
  secretName: rackwright-tls-inventory
  commonName: inventory
  uris: [spiffe://rackwright/inventory]
  dnsNames: [inventory.rackwright.internal, localhost]
  ipAddresses: [127.0.0.1, '::1']
  usages: [digital signature, client auth, server auth]
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: rackwright-tls-image
  labels: {app.kubernetes.io/name: image}
spec:
  secretName: rackwright-tls-image
  commonName: image
  uris: [spiffe://rackwright/image]
  dnsNames: [image.rackwright.internal, localhost]
  ipAddresses: [127.0.0.1, '::1']
  usages: [digital signature, client auth, server auth]
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: rackwright-tls-maintenance
  labels: {app.kubernetes.io/name: maintenance}
spec:
  secretName: rackwright-tls-maintenance
  commonName: maintenance
  uris: [spiffe://rackwright/maintenance]
  dnsNames: [maintenance.rackwright.internal, localhost]
  ipAddresses: [127.0.0.1, '::1']
  usages: [digital signature, client auth, server auth]
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: rackwright-tls-firmware
  labels: {app.kubernetes.io/name: firmware}
spec:
  secretName: rackwright-tls-firmware
  commonName: firmware
  uris: [spiffe://rackwright/firmware]
  dnsNames: [firmware.rackwright.internal, localhost]
  ipAddresses: [127.0.0.1, '::1']
  usages: [digital signature, client auth, server auth]
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: rackwright-tls-network
  labels: {app.kubernetes.io/name: network}
spec:
  secretName: rackwright-tls-network
  commonName: network
  uris: [spiffe://rackwright/network]
  dnsNames: [network.rackwright.internal, localhost]
  ipAddresses: [127.0.0.1, '::1']
  usages: [digital signature, client auth, server auth]
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: rackwright-tls-chart
  labels: {app.kubernetes.io/name: chart}
spec:
  secretName: rackwright-tls-chart
  commonName: chart
  uris: [spiffe://rackwright/chart]
  dnsNames: [chart.rackwright.internal, localhost]
  ipAddresses: [127.0.0.1, '::1']
  usages: [digital signature, client auth, server auth]
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: rackwright-tls-machine
  labels: {app.kubernetes.io/name: machine}
spec:
  secretName: rackwright-tls-machine
  commonName: machine
  uris: [spiffe://rackwright/machine]
  dnsNames: [machine.rackwright.internal, localhost]
  ipAddresses: [127.0.0.1, '::1']
  usages: [digital signature, client auth, server auth]
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: rackwright-tls-rollout
  labels: {app.kubernetes.io/name: rollout}
spec:
  secretName: rackwright-tls-rollout
  commonName: rollout
  uris: [spiffe://rackwright/rollout]
  dnsNames: [rollout.rackwright.internal, localhost]
  ipAddresses: [127.0.0.1, '::1']
  usages: [digital signature, client auth, server auth]
