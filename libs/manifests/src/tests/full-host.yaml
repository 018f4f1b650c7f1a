# Sets every field that the API carries.
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata:
  name: n1
  namespace: rack-a
  labels: {rack: a}
  annotations:
    note: kept
    baremetalhost.metal3.io/detached: '{"deleteAction":"delay","force":true}'
    baremetalhost.metal3.io/paused: someone
    inspect.metal3.io: ""
    inspect.metal3.io/hardwaredetails: '{"ramMebibytes":2048}'
    rackwright.io/bmc-ca-secret: authorities
    rackwright.io/discover-boot-mac: "true"
    rackwright.io/erase: nvme-format
    rackwright.io/node: prod/n1
    rackwright.io/spare-disks: '[{"serialNumber":"D1"},{"rotational":true}]'
    reboot.metal3.io: '{"force":true}'
    reboot.metal3.io/fence: '{"mode":"hard"}'
spec:
  online: true
  bmc: {address: "redfish://192.0.2.1", credentialsName: bmc, disableCertificateVerification: true}
  bootMACAddress: 52:54:00:ab:cd:ef
  bootMode: UEFISecureBoot
  image: {url: "oci://example.com/os", checksum: ab, checksumType: sha512, format: raw, ociAuthSecretName: pull}
  customDeploy: {method: install}
  rootDeviceHints: &hints
    deviceName: /dev/sda
    hctl: 0:0:0:1
    model: M
    vendor: V
    serialNumber: S
    minSizeGigabytes: 100
    wwn: "0x1"
    wwnWithExtension: "0x12"
    wwnVendorExtension: "0x2"
    rotational: false
  hardwareProfile: dell
  automatedCleaningMode: disabled
  userData: {name: user, namespace: rack-a}
  networkData: {name: network}
  metaData: {name: meta}
  preprovisioningNetworkDataName: early
  inspectionMode: disabled
  externallyProvisioned: true
  disablePowerOff: true
  raid:
    hardwareRAIDVolumes:
      - {name: root, level: 1+0, sizeGibibytes: 0, rotational: true, numberOfPhysicalDisks: 2, controller: c, physicalDisks: [a, b]}
    softwareRAIDVolumes: []
  architecture: x86_64
  consumerRef: {apiVersion: example.com/v1, kind: Machine, namespace: rack-a, name: m1, uid: u1}
  description: top of the rack
status:
  operationalStatus: error
  errorType: provisioned registration error
  errorMessage: refused
  errorCount: 2
  poweredOn: true
  hardwareProfile: dell
  lastUpdated: 2026-01-02T03:04:05Z
  provisioning:
    state: externally provisioned
    ID: p1
    bootMode: legacy
    image: {url: "http://192.0.2.2/os", checksum: cd}
    customDeploy: {method: earlier}
    rootDeviceHints: *hints
    raid:
      hardwareRAIDVolumes: []
      softwareRAIDVolumes: [{level: "1", sizeGibibytes: 10, physicalDisks: [*hints, *hints]}]
  triedCredentials: {credentials: {name: bmc, namespace: rack-a}, credentialsVersion: "8"}
  goodCredentials: {credentials: {name: bmc, namespace: rack-a}, credentialsVersion: "7"}
  operationHistory:
    register: {start: 2026-01-01T00:00:01Z, end: 2026-01-01T00:00:02Z}
    inspect: {start: 2026-01-01T00:00:03Z, end: 2026-01-01T00:00:04Z}
    provision: {start: 2026-01-01T00:00:05Z, end: 2026-01-01T00:00:06Z}
    deprovision: {start: 2026-01-01T00:00:07Z, end: null}
  hardware:
    systemVendor: {manufacturer: Acme, productName: R1, serialNumber: S1}
    firmware: {bios: {vendor: B, version: "1.2", date: 01/02/2026}}
    ramMebibytes: 4096
    cpu: {arch: x86_64, model: C, clockMegahertz: 2400.5, flags: [sse], count: 8}
    hostname: n1.example.com
    nics:
      - name: eth0
        model: 0x1 0x2
        mac: 52:54:00:ab:cd:ef
        ip: 192.0.2.3
        speedGbps: 25
        vlans: [{id: 4094, name: last}]
        vlanId: 7
        pxe: true
        pciAddress: 0000:3b:00.0
        lldp: {switchID: sw, portID: p7, switchSystemName: tor}
    storage:
      - name: /dev/sda
        alternateNames: [/dev/sda]
        rotational: true
        type: HDD
        sizeBytes: 8000000000000
        vendor: V
        model: M
        serialNumber: S
        wwn: "0x1"
        wwnVendorExtension: "0x2"
        wwnWithExtension: "0x12"
        hctl: 0:0:0:1
