# kubectl apply --server-side -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [base]

# Turn on any of these, and keep their order.
components:
  #- dnsmasq # For hosts that boot by PXE. See dnsmasq/settings.env.
  #- components/site # Needs high-availability.
  #- components/high-availability
  #- components/cert-manager
  #- monitoring # Needs the Prometheus Operator.
  #- components/without-charts
  #- components/without-machines
  #- components/without-metal3
  #- components/without-node-maintenances
  #- components/without-repairman
  #- components/without-rollouts
  #- components/without-sriov
  - settings
