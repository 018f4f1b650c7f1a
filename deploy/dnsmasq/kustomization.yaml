# Network boot: DHCP and TFTP for hosts that boot by PXE. Turned on in ../kustomization.yaml.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources: [namespace.yaml, daemonset.yaml]

configMapGenerator:
  - name: dnsmasq-settings
    namespace: rackwright-dnsmasq
    envs: [settings.env]
  - name: dnsmasq-files
    namespace: rackwright-dnsmasq
    files: [common.conf, dhcp.conf, proxy.conf]

patches:
  - target: {kind: Deployment, name: image}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --network-boot}
