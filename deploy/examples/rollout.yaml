# A new BIOS, two BIOS settings and eight SR-IOV functions for every simulated server, with one
# reboot each. `rackwright demo` runs this file. To run it by hand:
#
#   rackwright sim --listen 127.0.0.1:8000 --manifests hosts.yaml   # in one terminal
#   rackwright up                                                   # in another
#   rackwright apply -f hosts.yaml
#   rackwright wait hosts --all --for=state=available
#   rackwright plan -f deploy/examples/rollout.yaml
#   rackwright apply -f deploy/examples/rollout.yaml
#
# Those hosts run nothing and have no nodes, so they get only the firmware and the settings.
---
# The budget. It holds for this rollout, and for whatever else disrupts these nodes.
apiVersion: rackwright.io/v1alpha1
kind: MaintenancePolicy
metadata:
  name: one-per-rack
spec:
  selector:
    matchLabels: {pool: simulated}
  maxUnavailable: 4
  topology:
    - {label: rack, maxUnavailable: 1}
---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetworkNodePolicy
metadata:
  name: dpdk
  namespace: sriov-network-operator
  annotations:
    # Each node keeps the layout that it has, until this rollout comes to it.
    rackwright.io/rollout: tune-up
spec:
  resourceName: dpdk
  nodeSelector: {pool: simulated}
  nicSelector:
    pfNames: [eth0]
  numVfs: 8
  # This needs kernel arguments, and so a reboot. It shares the firmware's.
  deviceType: vfio-pci
---
apiVersion: rackwright.io/v1alpha1
kind: Rollout
metadata:
  name: tune-up
spec:
  # With no selector it takes every host. To choose by label:
  #   selector: {matchLabels: {rack: a}}
  firmware:
    # As `rackwright get firmware` shows it. Other models get neither the image nor the settings.
    - model: RW-1000
      updates:
        - component: bios
          # A host that runs this version already is not flashed.
          version: 2.1.0
          # The simulator serves this. Give a real image its `checksum` too.
          url: http://127.0.0.1:8000/sim/firmware/bios-2.1.0.bin
      biosSettings:
        SriovGlobalEnable: Enabled
        SysProfile: Performance
  sriovPolicies: [dpdk]
  strategy:
    # One host goes first, and any failure there halts the rollout.
    canaries: 1
    # The budget above still decides how many of a wave are down at once.
    waveSize: 75%
    # How long a wave must stay healthy before the next begins. Give real servers minutes.
    soak: 1s
    maxFailures: 0
