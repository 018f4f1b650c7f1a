apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetwork
metadata: {name: "100", namespace: ops}
spec:
  networkNamespace: apps
  resourceName: fast
  capabilities: '{"mac": true}'
  ipam: '{"type": "static"}'
  metaPlugins: '{"type": "tuning"}, {"type": "vrf"}'
  linkState: enable
  vlan: 100
  vlanQoS: 3
  vlanProto: 802.1ad
  spoofChk: "off"
  trust: "on"
  minTxRate: 0
  maxTxRate: 1000
  logLevel: debug
  logFile: /var/log/cni.log
---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovIBNetwork
metadata: {name: "n", namespace: ops}
spec: {resourceName: fabric, linkState: auto}
---
apiVersion: sriovnetwork.openshift.io/v1
kind: OVSNetwork
metadata: {name: tenant.ovs, namespace: ops}
spec:
  resourceName: offload
  bridge: br0
  vlan: 7
  mtu: 9000
  trunk: [{id: 0}, {minID: 10, maxID: 20}]
  interfaceType: dpdk
---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetworkNodePolicy
metadata: {name: default, namespace: ops}
spec:
  resourceName: offload
  nodeSelector: {rack: a}
  nicSelector:
    vendor: 15b3
    deviceID: 101d
    rootDevices: ["0000:3b:00.0"]
    pfNames: ["p0#0-3"]
    netFilter: "openstack/NetworkID:1"
  priority: 0
  numVfs: 8
  mtu: 9000
  deviceType: netdevice
  isRdma: true
  needVhostNet: true
  linkType: ETH
  eSwitchMode: switchdev
  vdpaType: vhost
  excludeTopology: true
  externallyManaged: true
  bridge:
    ovs:
      bridge: {datapathType: netdev, externalIDs: {a: b}, otherConfig: {c: d}}
      uplink:
        interface: {type: dpdk, options: {e: f}, externalIDs: {g: h}, otherConfig: {i: j}}
---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetworkPoolConfig
metadata: {name: edge, namespace: ops}
spec:
  maxUnavailable: 25%
  nodeSelector:
    matchLabels: {rack: a}
    matchExpressions: [{key: role, operator: NotIn, values: [storage, control]}]
---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetworkPoolConfig
metadata: {name: offload, namespace: ops}
spec:
  ovsHardwareOffloadConfig: {name: workers}
---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovOperatorConfig
metadata: {name: default, namespace: ops}
spec:
  configDaemonNodeSelector: {sriov: "true"}
  enableInjector: true
  enableOperatorWebhook: true
  logLevel: 2
  disableDrain: true
  configurationMode: systemd
  useCDI: true
  disablePlugins: [mellanox]
  enableOvsOffload: true
  featureGates: {metricsExporter: true, parallelNicConfig: false}
---
apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetworkNodeState
metadata: {name: w0, namespace: ops}
spec:
  interfaces:
    - pciAddress: "0000:3b:00.0"
      name: p0
      numVfs: 8
      mtu: 9000
      linkType: eth
      eSwitchMode: switchdev
      externallyManaged: true
      vfGroups:
        - {resourceName: r, policyName: p, deviceType: netdevice, vfRange: 0-3, mtu: 4000, isRdma: true, vdpaType: vhost}
  bridges:
    ovs:
      - {name: br0, bridge: {}, uplinks: [{pciAddress: "0000:3b:00.0", name: p0, interface: {}}]}
status:
  syncStatus: Failed
  lastSyncError: the NIC is busy
  bridges: {}
  interfaces:
    - pciAddress: "0000:3b:00.0"
      name: p0
      vendor: 15b3
      deviceID: 101d
      driver: mlx5_core
      mac: "52:54:00:00:00:01"
      mtu: 1500
      numVfs: 1
      totalvfs: 16
      linkType: ETH
      linkSpeed: 25000 Mb/s
      linkAdminState: up
      eSwitchMode: legacy
      netFilter: "openstack/NetworkID:1"
      externallyManaged: true
      Vfs:
        - vfID: 0
          pciAddress: "0000:3b:00.2"
          name: p0v0
          vendor: 15b3
          deviceID: "101e"
          driver: vfio-pci
          mac: "52:54:00:00:00:02"
          guid: "02:00:00:00:00:00:00:01"
          mtu: 1400
          Vlan: 7
          assigned: a pod
          vdpaType: vhost
          representorName: p0_0
