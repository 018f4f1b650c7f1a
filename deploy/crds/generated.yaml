---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: baremetalhosts.metal3.io
spec:
  group: metal3.io
  names:
    kind: BareMetalHost
    listKind: BareMetalHostList
    plural: baremetalhosts
    shortNames:
    - bmh
    - bmhost
    singular: baremetalhost
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - description: How it is doing
      jsonPath: .status.operationalStatus
      name: Status
      priority: 1
      type: string
    - description: Where it is in its life
      jsonPath: .status.provisioning.state
      name: State
      type: string
    - description: Who has claimed it
      jsonPath: .spec.consumerRef.name
      name: Consumer
      type: string
    - description: Where its BMC is
      jsonPath: .spec.bmc.address
      name: BMC
      priority: 1
      type: string
    - description: Whether it should be powered on
      jsonPath: .spec.online
      name: Online
      type: string
    - description: What failed last
      jsonPath: .status.errorType
      name: Error
      type: string
    - description: How long ago it was created
      jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A server behind a BMC.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The type of the object.
            type: string
          metadata:
            type: object
          spec:
            description: What is wanted of a host.
            properties:
              architecture:
                description: Its CPU architecture, such as "x86_64".
                type: string
              automatedCleaningMode:
                default: metadata
                description: >-
                  Whether partition tables and signatures are erased on all disks, before and
                  after use.
                enum:
                - metadata
                - disabled
                type: string
              bmc:
                description: How to reach it. Without this the host is unmanaged.
                properties:
                  address:
                    description: Such as "redfish-virtualmedia://192.0.2.10/redfish/v1/Systems/1".
                    type: string
                  credentialsName:
                    description: A Secret in the host's namespace, with the keys "username" and "password".
                    type: string
                  disableCertificateVerification:
                    description: Accepts any TLS certificate.
                    type: boolean
                required:
                - address
                - credentialsName
                type: object
              bootMACAddress:
                description: A MAC that the machine must have. It cannot change once it is set.
                pattern: "[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}"
                type: string
              bootMode:
                description: How it boots; UEFI unless set.
                enum:
                - UEFI
                - UEFISecureBoot
                - legacy
                type: string
              consumerRef:
                description: Who has claimed it.
                properties:
                  apiVersion:
                    description: Its API group and version.
                    type: string
                  fieldPath:
                    description: The part that is meant.
                    type: string
                  kind:
                    description: Its kind.
                    type: string
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace.
                    type: string
                  resourceVersion:
                    description: The version that is meant.
                    type: string
                  uid:
                    description: Its UID.
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              customDeploy:
                description: A deployment step of the agent, in place of an image.
                properties:
                  method:
                    description: Its name.
                    type: string
                required:
                - method
                type: object
              description:
                description: Free text.
                type: string
              disablePowerOff:
                description: It is never powered off; a restart takes the place of each power cycle.
                type: boolean
              externallyProvisioned:
                description: "Somebody else installed it: only its power is managed."
                type: boolean
              firmware:
                description: >-
                  BIOS settings in a form that is no longer supported. Refused on a host with a
                  BMC.
                properties:
                  simultaneousMultithreadingEnabled:
                    description: Whether a core runs several threads.
                    enum:
                    - true
                    - false
                    type: boolean
                  sriovEnabled:
                    description: Whether devices may offer virtual functions.
                    enum:
                    - true
                    - false
                    type: boolean
                  virtualizationEnabled:
                    description: Whether the processors may run virtual machines.
                    enum:
                    - true
                    - false
                    type: boolean
                type: object
              hardwareProfile:
                description: "Names a set of default hints: unknown, libvirt, openstack, dell, dell-raid or empty."
                type: string
              image:
                description: Its operating system. Removing it, or changing its URL, deprovisions the host.
                properties:
                  checksum:
                    description: A digest in hex, or the URL of a file that lists it. Not used for a live ISO.
                    type: string
                  checksumType:
                    description: The algorithm of the digest. Unless set, its length tells.
                    enum:
                    - md5
                    - sha256
                    - sha512
                    - auto
                    type: string
                  format:
                    description: What the file holds. A live ISO is booted as it is, and never written to a disk.
                    enum:
                    - raw
                    - qcow2
                    - vdi
                    - vmdk
                    - live-iso
                    type: string
                  ociAuthSecretName:
                    description: A Secret with registry credentials, for an oci URL.
                    type: string
                  url:
                    description: Where it is.
                    type: string
                required:
                - url
                type: object
              inspectionMode:
                description: Whether it is inspected; it is unless this says "disabled".
                enum:
                - disabled
                - agent
                type: string
              metaData:
                description: More metadata for the config drive, under the key "metaData" or "value".
                properties:
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace.
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              networkData:
                description: Network data for the config drive, under the key "networkData" or "value".
                properties:
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace.
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              online:
                description: Whether it should be powered on. Provisioning starts only while this is true.
                type: boolean
              preprovisioningNetworkDataName:
                description: A Secret with network data for the agent. Also the default for the config drive.
                type: string
              raid:
                description: The RAID layout.
                properties:
                  hardwareRAIDVolumes:
                    description: Absent or null keeps the controllers' volumes; an empty list deletes them.
                    items:
                      description: One volume of a RAID controller.
                      properties:
                        controller:
                          description: The controller that holds it.
                          type: string
                        level:
                          description: Its RAID level.
                          enum:
                          - "0"
                          - "1"
                          - "2"
                          - "5"
                          - "6"
                          - 1+0
                          - 5+0
                          - 6+0
                          type: string
                        name:
                          description: Unique within the host.
                          maxLength: 64
                          type: string
                        numberOfPhysicalDisks:
                          description: How many disks it takes.
                          minimum: 1.0
                          type: integer
                        physicalDisks:
                          description: That controller's names for its disks.
                          items:
                            type: string
                          type: array
                        rotational:
                          description: Whether its disks must spin, or must not.
                          type: boolean
                        sizeGibibytes:
                          description: Absent or 0 means all the space.
                          minimum: 0.0
                          type: integer
                      required:
                      - level
                      type: object
                    nullable: true
                    type: array
                  softwareRAIDVolumes:
                    description: Volumes that the operating system assembles.
                    items:
                      description: One software RAID volume.
                      properties:
                        level:
                          description: Its RAID level.
                          enum:
                          - "0"
                          - "1"
                          - 1+0
                          type: string
                        physicalDisks:
                          description: Selects its disks.
                          items:
                            description: Selects a disk. Every field that is set must match.
                            properties:
                              deviceName:
                                description: Equals the device, or its link under /dev/disk/by-path.
                                type: string
                              hctl:
                                description: Equals the SCSI address, as host:channel:target:lun.
                                type: string
                              minSizeGigabytes:
                                description: The least capacity, in GiB.
                                minimum: 0.0
                                type: integer
                              model:
                                description: Is part of the model.
                                type: string
                              rotational:
                                description: Whether the disk must spin, or must not.
                                type: boolean
                              serialNumber:
                                description: Equals the serial number.
                                type: string
                              vendor:
                                description: Is part of the vendor.
                                type: string
                              wwn:
                                description: Equals the world wide name.
                                type: string
                              wwnVendorExtension:
                                description: Equals the extension of the world wide name.
                                type: string
                              wwnWithExtension:
                                description: Equals the world wide name with its extension.
                                type: string
                            type: object
                          minItems: 2
                          type: array
                        sizeGibibytes:
                          description: Absent or 0 means all the space.
                          minimum: 0.0
                          type: integer
                      required:
                      - level
                      type: object
                    maxItems: 2
                    nullable: true
                    type: array
                type: object
              rootDeviceHints:
                description: Selects the disk for the image. Without this, the hardware profile does.
                properties:
                  deviceName:
                    description: Equals the device, or its link under /dev/disk/by-path.
                    type: string
                  hctl:
                    description: Equals the SCSI address, as host:channel:target:lun.
                    type: string
                  minSizeGigabytes:
                    description: The least capacity, in GiB.
                    minimum: 0.0
                    type: integer
                  model:
                    description: Is part of the model.
                    type: string
                  rotational:
                    description: Whether the disk must spin, or must not.
                    type: boolean
                  serialNumber:
                    description: Equals the serial number.
                    type: string
                  vendor:
                    description: Is part of the vendor.
                    type: string
                  wwn:
                    description: Equals the world wide name.
                    type: string
                  wwnVendorExtension:
                    description: Equals the extension of the world wide name.
                    type: string
                  wwnWithExtension:
                    description: Equals the world wide name with its extension.
                    type: string
                type: object
              taints:
                description: For whoever makes a Node of the host. Rackwright does not read them.
                items:
                  description: Keeps pods off a Node.
                  properties:
                    effect:
                      description: What happens to other pods, such as "NoSchedule".
                      type: string
                    key:
                      description: What a pod must tolerate.
                      type: string
                    timeAdded:
                      description: When it was added.
                      format: date-time
                      type: string
                    value:
                      description: Goes with the key.
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                type: array
              userData:
                description: User data for the config drive, under the key "userData" or "value".
                properties:
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace.
                    type: string
                type: object
                x-kubernetes-map-type: atomic
            required:
            - online
            type: object
          status:
            description: What is known of a host.
            properties:
              conditions:
                description: The same in summary. Progressing names the step under way, and Ready the error.
                items:
                  description: One aspect of how an object is doing.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The generation of the object that this answers.
                      format: int64
                      minimum: 0.0
                      type: integer
                    reason:
                      description: Why, in one CamelCase word.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Which aspect.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              errorCount:
                default: 0
                description: Failures since a state was last completed.
                type: integer
              errorMessage:
                description: Why it failed.
                type: string
              errorType:
                description: What failed last.
                enum:
                - provisioned registration error
                - registration error
                - inspection error
                - preparation error
                - provisioning error
                - power management error
                - servicing error
                type: string
              goodCredentials:
                description: The credentials that last worked.
                properties:
                  credentials:
                    description: Which Secret.
                    properties:
                      name:
                        description: Its name.
                        type: string
                      namespace:
                        description: Its namespace.
                        type: string
                    type: object
                    x-kubernetes-map-type: atomic
                  credentialsVersion:
                    description: Which version.
                    type: string
                type: object
              hardware:
                description: The inventory.
                properties:
                  cpu:
                    description: The processors, taken together.
                    properties:
                      arch:
                        description: Such as "x86_64" or "aarch64".
                        type: string
                      clockMegahertz:
                        description: The highest clock rate.
                        format: double
                        type: number
                      count:
                        description: Hardware threads in all sockets.
                        type: integer
                      flags:
                        description: Feature flags.
                        items:
                          type: string
                        type: array
                      model:
                        description: The model name of the first processor.
                        type: string
                    type: object
                  firmware:
                    description: Its firmware.
                    properties:
                      bios:
                        description: The BIOS or UEFI firmware.
                        properties:
                          date:
                            description: Its release date, as the vendor spells it.
                            type: string
                          vendor:
                            description: Who wrote it.
                            type: string
                          version:
                            description: Its version, as the vendor spells it.
                            type: string
                        type: object
                    type: object
                  hostname:
                    description: The name that the network gave the host.
                    type: string
                  nics:
                    description: Network ports. A port with several addresses appears once for each.
                    items:
                      description: A network port.
                      properties:
                        ip:
                          description: One IPv4 or IPv6 address.
                          type: string
                        lldp:
                          description: The switch at the other end.
                          properties:
                            portID:
                              description: The port on that switch.
                              type: string
                            switchID:
                              description: The switch's chassis ID.
                              type: string
                            switchSystemName:
                              description: The switch's name.
                              type: string
                          type: object
                        mac:
                          description: Its hardware address.
                          pattern: "[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}"
                          type: string
                        model:
                          description: PCI vendor and product IDs, joined by a space.
                          type: string
                        name:
                          description: The kernel's name for it, or the BMC's.
                          type: string
                        pciAddress:
                          description: Such as "0000:3b:00.0".
                          type: string
                        pxe:
                          description: Whether the host boots from this port.
                          type: boolean
                        speedGbps:
                          description: Link speed.
                          type: integer
                        vlanId:
                          description: The untagged VLAN.
                          format: int32
                          maximum: 4094.0
                          minimum: 0.0
                          type: integer
                        vlans:
                          description: VLANs available on the port.
                          items:
                            description: A VLAN.
                            properties:
                              id:
                                description: Its number.
                                format: int32
                                maximum: 4094.0
                                minimum: 0.0
                                type: integer
                              name:
                                description: The switch's name for it.
                                type: string
                            type: object
                          type: array
                      type: object
                    type: array
                  ramMebibytes:
                    description: Installed memory.
                    type: integer
                  storage:
                    description: Disks.
                    items:
                      description: A disk.
                      properties:
                        alternateNames:
                          description: Its device and its by-path link.
                          items:
                            type: string
                          type: array
                        hctl:
                          description: Its SCSI address, as host:channel:target:lun.
                          type: string
                        model:
                          description: Its model.
                          type: string
                        name:
                          description: Its by-path link if it has one, else its device. From a BMC, the drive's name.
                          type: string
                        rotational:
                          description: Whether it spins.
                          type: boolean
                        serialNumber:
                          description: Its serial number.
                          type: string
                        sizeBytes:
                          description: Its capacity.
                          format: int64
                          type: integer
                        type:
                          description: Its technology.
                          enum:
                          - HDD
                          - SSD
                          - NVME
                          type: string
                        vendor:
                          description: Its maker.
                          type: string
                        wwn:
                          description: Its world wide name.
                          type: string
                        wwnVendorExtension:
                          description: The vendor's extension of that name.
                          type: string
                        wwnWithExtension:
                          description: The name and its extension together.
                          type: string
                      type: object
                    type: array
                  systemVendor:
                    description: Who made the system.
                    properties:
                      manufacturer:
                        description: Its maker.
                        type: string
                      productName:
                        description: Its model.
                        type: string
                      serialNumber:
                        description: Its serial number.
                        type: string
                    type: object
                type: object
              hardwareProfile:
                description: The hardware profile, fixed at registration.
                type: string
              lastUpdated:
                description: When this status last changed.
                format: date-time
                type: string
              operationHistory:
                description: When each operation last ran.
                properties:
                  deprovision:
                    description: Deprovisioning.
                    properties:
                      end:
                        description: When it ended, if it has.
                        format: date-time
                        nullable: true
                        type: string
                      start:
                        description: When it began.
                        format: date-time
                        nullable: true
                        type: string
                    type: object
                  inspect:
                    description: Inspection.
                    properties:
                      end:
                        description: When it ended, if it has.
                        format: date-time
                        nullable: true
                        type: string
                      start:
                        description: When it began.
                        format: date-time
                        nullable: true
                        type: string
                    type: object
                  provision:
                    description: Provisioning.
                    properties:
                      end:
                        description: When it ended, if it has.
                        format: date-time
                        nullable: true
                        type: string
                      start:
                        description: When it began.
                        format: date-time
                        nullable: true
                        type: string
                    type: object
                  register:
                    description: Registration.
                    properties:
                      end:
                        description: When it ended, if it has.
                        format: date-time
                        nullable: true
                        type: string
                      start:
                        description: When it began.
                        format: date-time
                        nullable: true
                        type: string
                    type: object
                type: object
              operationalStatus:
                description: How it is doing.
                enum:
                - ""
                - OK
                - discovered
                - error
                - delayed
                - detached
                - servicing
                type: string
              poweredOn:
                description: The last power state that the BMC reported.
                type: boolean
              provisioning:
                description: Its state, and the settings in effect.
                properties:
                  ID:
                    description: Given at registration.
                    type: string
                  bootMode:
                    description: The boot mode in effect.
                    enum:
                    - UEFI
                    - UEFISecureBoot
                    - legacy
                    type: string
                  customDeploy:
                    description: The deployment step that provisioned it.
                    properties:
                      method:
                        description: Its name.
                        type: string
                    required:
                    - method
                    type: object
                  firmware:
                    description: The BIOS settings that were last applied.
                    properties:
                      simultaneousMultithreadingEnabled:
                        description: Whether a core runs several threads.
                        enum:
                        - true
                        - false
                        type: boolean
                      sriovEnabled:
                        description: Whether devices may offer virtual functions.
                        enum:
                        - true
                        - false
                        type: boolean
                      virtualizationEnabled:
                        description: Whether the processors may run virtual machines.
                        enum:
                        - true
                        - false
                        type: boolean
                    type: object
                  image:
                    description: What it runs, once provisioned.
                    properties:
                      checksum:
                        description: A digest in hex, or the URL of a file that lists it. Not used for a live ISO.
                        type: string
                      checksumType:
                        description: The algorithm of the digest. Unless set, its length tells.
                        enum:
                        - md5
                        - sha256
                        - sha512
                        - auto
                        type: string
                      format:
                        description: What the file holds. A live ISO is booted as it is, and never written to a disk.
                        enum:
                        - raw
                        - qcow2
                        - vdi
                        - vmdk
                        - live-iso
                        type: string
                      ociAuthSecretName:
                        description: A Secret with registry credentials, for an oci URL.
                        type: string
                      url:
                        description: Where it is.
                        type: string
                    required:
                    - url
                    type: object
                  raid:
                    description: The RAID layout that was last applied.
                    properties:
                      hardwareRAIDVolumes:
                        description: Absent or null keeps the controllers' volumes; an empty list deletes them.
                        items:
                          description: One volume of a RAID controller.
                          properties:
                            controller:
                              description: The controller that holds it.
                              type: string
                            level:
                              description: Its RAID level.
                              enum:
                              - "0"
                              - "1"
                              - "2"
                              - "5"
                              - "6"
                              - 1+0
                              - 5+0
                              - 6+0
                              type: string
                            name:
                              description: Unique within the host.
                              maxLength: 64
                              type: string
                            numberOfPhysicalDisks:
                              description: How many disks it takes.
                              minimum: 1.0
                              type: integer
                            physicalDisks:
                              description: That controller's names for its disks.
                              items:
                                type: string
                              type: array
                            rotational:
                              description: Whether its disks must spin, or must not.
                              type: boolean
                            sizeGibibytes:
                              description: Absent or 0 means all the space.
                              minimum: 0.0
                              type: integer
                          required:
                          - level
                          type: object
                        nullable: true
                        type: array
                      softwareRAIDVolumes:
                        description: Volumes that the operating system assembles.
                        items:
                          description: One software RAID volume.
                          properties:
                            level:
                              description: Its RAID level.
                              enum:
                              - "0"
                              - "1"
                              - 1+0
                              type: string
                            physicalDisks:
                              description: Selects its disks.
                              items:
                                description: Selects a disk. Every field that is set must match.
                                properties:
                                  deviceName:
                                    description: Equals the device, or its link under /dev/disk/by-path.
                                    type: string
                                  hctl:
                                    description: Equals the SCSI address, as host:channel:target:lun.
                                    type: string
                                  minSizeGigabytes:
                                    description: The least capacity, in GiB.
                                    minimum: 0.0
                                    type: integer
                                  model:
                                    description: Is part of the model.
                                    type: string
                                  rotational:
                                    description: Whether the disk must spin, or must not.
                                    type: boolean
                                  serialNumber:
                                    description: Equals the serial number.
                                    type: string
                                  vendor:
                                    description: Is part of the vendor.
                                    type: string
                                  wwn:
                                    description: Equals the world wide name.
                                    type: string
                                  wwnVendorExtension:
                                    description: Equals the extension of the world wide name.
                                    type: string
                                  wwnWithExtension:
                                    description: Equals the world wide name with its extension.
                                    type: string
                                type: object
                              minItems: 2
                              type: array
                            sizeGibibytes:
                              description: Absent or 0 means all the space.
                              minimum: 0.0
                              type: integer
                          required:
                          - level
                          type: object
                        maxItems: 2
                        nullable: true
                        type: array
                    type: object
                  rootDeviceHints:
                    description: The hints in effect.
                    properties:
                      deviceName:
                        description: Equals the device, or its link under /dev/disk/by-path.
                        type: string
                      hctl:
                        description: Equals the SCSI address, as host:channel:target:lun.
                        type: string
                      minSizeGigabytes:
                        description: The least capacity, in GiB.
                        minimum: 0.0
                        type: integer
                      model:
                        description: Is part of the model.
                        type: string
                      rotational:
                        description: Whether the disk must spin, or must not.
                        type: boolean
                      serialNumber:
                        description: Equals the serial number.
                        type: string
                      vendor:
                        description: Is part of the vendor.
                        type: string
                      wwn:
                        description: Equals the world wide name.
                        type: string
                      wwnVendorExtension:
                        description: Equals the extension of the world wide name.
                        type: string
                      wwnWithExtension:
                        description: Equals the world wide name with its extension.
                        type: string
                    type: object
                  state:
                    description: Where it is in its life.
                    type: string
                required:
                - ID
                - state
                type: object
              triedCredentials:
                description: The credentials last tried.
                properties:
                  credentials:
                    description: Which Secret.
                    properties:
                      name:
                        description: Its name.
                        type: string
                      namespace:
                        description: Its namespace.
                        type: string
                    type: object
                    x-kubernetes-map-type: atomic
                  credentialsVersion:
                    description: Which version.
                    type: string
                type: object
            required:
            - errorCount
            - errorMessage
            - operationalStatus
            - poweredOn
            - provisioning
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hardwaredata.metal3.io
spec:
  group: metal3.io
  names:
    kind: HardwareData
    listKind: HardwareDataList
    plural: hardwaredata
    shortNames:
    - hd
    singular: hardwaredata
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - description: How long ago it was created
      jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The inventory of the BareMetalHost of the same name.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The type of the object.
            type: string
          metadata:
            type: object
          spec:
            description: The inventory of a host.
            properties:
              hardware:
                description: What inspection found, or what is supplied in its place.
                properties:
                  cpu:
                    description: The processors, taken together.
                    properties:
                      arch:
                        description: Such as "x86_64" or "aarch64".
                        type: string
                      clockMegahertz:
                        description: The highest clock rate.
                        format: double
                        type: number
                      count:
                        description: Hardware threads in all sockets.
                        type: integer
                      flags:
                        description: Feature flags.
                        items:
                          type: string
                        type: array
                      model:
                        description: The model name of the first processor.
                        type: string
                    type: object
                  firmware:
                    description: Its firmware.
                    properties:
                      bios:
                        description: The BIOS or UEFI firmware.
                        properties:
                          date:
                            description: Its release date, as the vendor spells it.
                            type: string
                          vendor:
                            description: Who wrote it.
                            type: string
                          version:
                            description: Its version, as the vendor spells it.
                            type: string
                        type: object
                    type: object
                  hostname:
                    description: The name that the network gave the host.
                    type: string
                  nics:
                    description: Network ports. A port with several addresses appears once for each.
                    items:
                      description: A network port.
                      properties:
                        ip:
                          description: One IPv4 or IPv6 address.
                          type: string
                        lldp:
                          description: The switch at the other end.
                          properties:
                            portID:
                              description: The port on that switch.
                              type: string
                            switchID:
                              description: The switch's chassis ID.
                              type: string
                            switchSystemName:
                              description: The switch's name.
                              type: string
                          type: object
                        mac:
                          description: Its hardware address.
                          pattern: "[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}"
                          type: string
                        model:
                          description: PCI vendor and product IDs, joined by a space.
                          type: string
                        name:
                          description: The kernel's name for it, or the BMC's.
                          type: string
                        pciAddress:
                          description: Such as "0000:3b:00.0".
                          type: string
                        pxe:
                          description: Whether the host boots from this port.
                          type: boolean
                        speedGbps:
                          description: Link speed.
                          type: integer
                        vlanId:
                          description: The untagged VLAN.
                          format: int32
                          maximum: 4094.0
                          minimum: 0.0
                          type: integer
                        vlans:
                          description: VLANs available on the port.
                          items:
                            description: A VLAN.
                            properties:
                              id:
                                description: Its number.
                                format: int32
                                maximum: 4094.0
                                minimum: 0.0
                                type: integer
                              name:
                                description: The switch's name for it.
                                type: string
                            type: object
                          type: array
                      type: object
                    type: array
                  ramMebibytes:
                    description: Installed memory.
                    type: integer
                  storage:
                    description: Disks.
                    items:
                      description: A disk.
                      properties:
                        alternateNames:
                          description: Its device and its by-path link.
                          items:
                            type: string
                          type: array
                        hctl:
                          description: Its SCSI address, as host:channel:target:lun.
                          type: string
                        model:
                          description: Its model.
                          type: string
                        name:
                          description: Its by-path link if it has one, else its device. From a BMC, the drive's name.
                          type: string
                        rotational:
                          description: Whether it spins.
                          type: boolean
                        serialNumber:
                          description: Its serial number.
                          type: string
                        sizeBytes:
                          description: Its capacity.
                          format: int64
                          type: integer
                        type:
                          description: Its technology.
                          enum:
                          - HDD
                          - SSD
                          - NVME
                          type: string
                        vendor:
                          description: Its maker.
                          type: string
                        wwn:
                          description: Its world wide name.
                          type: string
                        wwnVendorExtension:
                          description: The vendor's extension of that name.
                          type: string
                        wwnWithExtension:
                          description: The name and its extension together.
                          type: string
                      type: object
                    type: array
                  systemVendor:
                    description: Who made the system.
                    properties:
                      manufacturer:
                        description: Its maker.
                        type: string
                      productName:
                        description: Its model.
                        type: string
                      serialNumber:
                        description: Its serial number.
                        type: string
                    type: object
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
