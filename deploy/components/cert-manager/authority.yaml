# Whoever can have this Issuer sign a certificate can take any role, so it serves nothing else.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: rackwright
spec:
  ca: {secretName: rackwright-issuer}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: rackwright-issuer
spec:
  secretName: rackwright-issuer
  issuerRef: {kind: Issuer, name: self-signed}
  isCA: true
  commonName: Rackwright CA
  duration: 87600h
  # With the same key, what it signed before a renewal stays valid.
  privateKey: {algorithm: ECDSA, size: 256, encoding: PKCS8, rotationPolicy: Never}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: self-signed
spec:
  selfSigned: {}
