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
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bmceventsubscriptions.metal3.io
spec:
  group: metal3.io
  names:
    kind: BMCEventSubscription
    listKind: BMCEventSubscriptionList
    plural: bmceventsubscriptions
    shortNames:
    - bes
    - bmcevent
    singular: bmceventsubscription
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.error
      name: Error
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Asks a host's BMC to send its events somewhere.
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
            description: Whose events go where. It cannot change.
            properties:
              context:
                description: Text that the BMC sends along with each event.
                type: string
              destination:
                description: The URL that the BMC posts events to.
                type: string
              hostName:
                description: A host in the same namespace.
                type: string
              httpHeadersRef:
                description: HTTP headers for the BMC to send, one for each key.
                properties:
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace.
                    type: string
                type: object
                x-kubernetes-map-type: atomic
            type: object
          status:
            description: How the subscription stands.
            properties:
              error:
                description: Why it could not be made.
                type: string
              subscriptionID:
                description: The BMC's name for it.
                type: string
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
  name: dataimages.metal3.io
spec:
  group: metal3.io
  names:
    kind: DataImage
    listKind: DataImageList
    plural: dataimages
    singular: dataimage
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An ISO for a virtual CD drive of the host of the same name.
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
            description: >-
              What is to be attached. A change takes effect when the installed host is next
              powered on.
            properties:
              url:
                description: Where the BMC fetches it from.
                type: string
            required:
            - url
            type: object
          status:
            description: What is attached.
            properties:
              attachedImage:
                description: The image in the drive.
                properties:
                  url:
                    description: Where it is.
                    type: string
                required:
                - url
                type: object
              error:
                description: Why it could not be attached or removed.
                properties:
                  count:
                    description: How many attempts have failed.
                    type: integer
                  message:
                    description: The last cause.
                    type: string
                required:
                - count
                - message
                type: object
              lastReconciled:
                description: When any of this last changed.
                format: date-time
                type: string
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
  name: preprovisioningimages.metal3.io
spec:
  group: metal3.io
  names:
    kind: PreprovisioningImage
    listKind: PreprovisioningImageList
    plural: preprovisioningimages
    shortNames:
    - ppimg
    singular: preprovisioningimage
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Asks an image builder for the boot image of the host of the same name.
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
            description: What the image must be.
            properties:
              acceptFormats:
                description: The formats that the host can boot, the best first.
                items:
                  enum:
                  - iso
                  - initrd
                  type: string
                type: array
              architecture:
                description: The host's processor architecture.
                type: string
              networkDataName:
                description: A Secret with network settings to build in.
                type: string
            type: object
          status:
            description: What has been built.
            properties:
              architecture:
                description: The architecture that it is for.
                type: string
              conditions:
                description: How each aspect of the build stands.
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
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              extraKernelParams:
                description: What to add to that kernel's command line.
                type: string
              format:
                description: How the image is packed.
                enum:
                - iso
                - initrd
                type: string
              imageUrl:
                description: >-
                  Where the image is. Empty for Rackwright's own, which is put together for each
                  boot.
                type: string
              kernelUrl:
                description: Where the kernel for an initrd is.
                type: string
              networkData:
                description: The Secret that was built in.
                properties:
                  name:
                    description: Its name.
                    type: string
                  version:
                    description: Its resource version at the time.
                    type: string
                type: object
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
  name: hostfirmwaresettings.metal3.io
spec:
  group: metal3.io
  names:
    kind: HostFirmwareSettings
    listKind: HostFirmwareSettingsList
    plural: hostfirmwaresettings
    shortNames:
    - hfs
    singular: hostfirmwaresettings
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The BIOS settings of the host of the same name.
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
            description: The BIOS settings that are wanted.
            properties:
              settings:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  x-kubernetes-int-or-string: true
                description: Values by name. A setting that is not listed stays as it is.
                type: object
            required:
            - settings
            type: object
          status:
            description: The BIOS settings as they are.
            properties:
              conditions:
                description: Whether the spec is valid, and whether it differs from the values in effect.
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
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastUpdated:
                description: When the values or the schema last changed.
                format: date-time
                type: string
              schema:
                description: The FirmwareSchema that describes them.
                properties:
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace.
                    type: string
                required:
                - name
                - namespace
                type: object
              settings:
                additionalProperties:
                  type: string
                description: The values in effect, without passwords.
                type: object
            required:
            - settings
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
  name: firmwareschemas.metal3.io
spec:
  group: metal3.io
  names:
    kind: FirmwareSchema
    listKind: FirmwareSchemaList
    plural: firmwareschemas
    singular: firmwareschema
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: What the settings of a BIOS may be.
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
            description: The settings of one kind of BIOS.
            properties:
              hardwareModel:
                description: That host's model.
                type: string
              hardwareVendor:
                description: The vendor of the first host that had it.
                type: string
              schema:
                additionalProperties:
                  description: What one setting may be.
                  properties:
                    allowable_values:
                      description: The values of an enumeration.
                      items:
                        type: string
                      type: array
                    attribute_type:
                      description: Its type.
                      enum:
                      - Enumeration
                      - String
                      - Integer
                      - Boolean
                      - Password
                      type: string
                    lower_bound:
                      description: The least integer.
                      type: integer
                    max_length:
                      description: The length of the longest string.
                      type: integer
                    min_length:
                      description: The length of the shortest string.
                      type: integer
                    read_only:
                      description: Whether it cannot be set.
                      type: boolean
                    unique:
                      description: Whether its value is particular to one server, as a serial number is.
                      type: boolean
                    upper_bound:
                      description: The greatest integer.
                      type: integer
                  type: object
                description: By name, without passwords.
                type: object
            required:
            - schema
            type: object
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostfirmwarecomponents.metal3.io
spec:
  group: metal3.io
  names:
    kind: HostFirmwareComponents
    listKind: HostFirmwareComponentsList
    plural: hostfirmwarecomponents
    singular: hostfirmwarecomponents
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The firmware images of the host of the same name.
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
            description: The firmware that is wanted.
            properties:
              updates:
                description: At most one for each component. Each URL is flashed once.
                items:
                  description: One firmware image.
                  properties:
                    component:
                      description: "`bios`, `bmc`, or `nic:` and the ID of a network adapter."
                      type: string
                    url:
                      description: An http or https URL.
                      type: string
                  required:
                  - component
                  - url
                  type: object
                type: array
            required:
            - updates
            type: object
          status:
            description: What the host runs, and what was flashed.
            properties:
              components:
                description: The last known versions.
                items:
                  description: The firmware of one part.
                  properties:
                    component:
                      description: Which part.
                      type: string
                    currentVersion:
                      description: What it ran when it was last seen.
                      type: string
                    initialVersion:
                      description: What it ran when it was first seen.
                      type: string
                    lastVersionFlashed:
                      description: What the last update gave it.
                      type: string
                    updatedAt:
                      description: When that was verified.
                      format: date-time
                      type: string
                  required:
                  - component
                  - initialVersion
                  type: object
                type: array
              conditions:
                description: Whether the spec is valid, and whether it asks for something new.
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
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastUpdated:
                description: When the updates or versions last changed.
                format: date-time
                type: string
              updates:
                description: The updates that have begun and not failed.
                items:
                  description: One firmware image.
                  properties:
                    component:
                      description: "`bios`, `bmc`, or `nic:` and the ID of a network adapter."
                      type: string
                    url:
                      description: An http or https URL.
                      type: string
                  required:
                  - component
                  - url
                  type: object
                type: array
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
  name: hostupdatepolicies.metal3.io
spec:
  group: metal3.io
  names:
    kind: HostUpdatePolicy
    listKind: HostUpdatePolicyList
    plural: hostupdatepolicies
    singular: hostupdatepolicy
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: When the firmware of the host of the same name may change.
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
            description: |-
              With `onPreparing`, the default, only while the host has no operating system. With `onReboot`,
              also during a reboot that someone else orders.
            properties:
              firmwareSettings:
                description: For BIOS settings.
                enum:
                - onPreparing
                - onReboot
                type: string
              firmwareUpdates:
                description: For firmware images.
                enum:
                - onPreparing
                - onReboot
                type: string
            type: object
          status:
            description: Always empty.
            type: object
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostclaims.metal3.io
spec:
  group: metal3.io
  names:
    kind: HostClaim
    listKind: HostClaimList
    plural: hostclaims
    singular: hostclaim
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A tenant's request for a host. Rackwright does not act on it.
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
            description: Which host is wanted, and what it is to run.
            properties:
              consumerRef:
                description: What the host is claimed for.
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
                description: A deployment step of the agent.
                properties:
                  method:
                    description: Its name.
                    type: string
                required:
                - method
                type: object
              failureDomain:
                description: The failure domain to prefer.
                type: string
              hostSelector:
                description: Which hosts would do.
                properties:
                  inNamespace:
                    description: The only namespace to look in.
                    type: string
                  matchExpressions:
                    description: Further tests of its labels.
                    items:
                      description: A test of one label.
                      properties:
                        key:
                          description: The label.
                          type: string
                        operator:
                          description: How it is compared.
                          type: string
                        values:
                          description: What it is compared with.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      - values
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that it must have.
                    type: object
                type: object
              image:
                description: An operating system image.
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
              metaData:
                description: The metadata of its config drive.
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
                description: The network data of its config drive.
                properties:
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace.
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              poweredOn:
                description: Whether it is to be on.
                type: boolean
              userData:
                description: The user data of its config drive.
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
            - poweredOn
            type: object
          status:
            description: What the claim has got.
            properties:
              bareMetalHost:
                description: The host.
                properties:
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace.
                    type: string
                required:
                - name
                - namespace
                type: object
              conditions:
                description: How each aspect of the claim stands.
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
                type: array
              hardwareData:
                description: The host's inventory.
                properties:
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace.
                    type: string
                required:
                - name
                - namespace
                type: object
              lastUpdated:
                description: When this last changed.
                format: date-time
                type: string
              poweredOn:
                description: Whether the host is on.
                type: boolean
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
  name: hostdeploypolicies.metal3.io
spec:
  group: metal3.io
  names:
    kind: HostDeployPolicy
    listKind: HostDeployPolicyList
    plural: hostdeploypolicies
    singular: hostdeploypolicy
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Who may claim the hosts of a namespace. Rackwright does not act on it.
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
            description: Whose claims are granted.
            properties:
              hostClaimNamespaces:
                description: The namespaces that claims may come from.
                properties:
                  hasLabels:
                    description: Labels that they must have.
                    items:
                      description: A label of a namespace.
                      properties:
                        name:
                          description: Its key.
                          type: string
                        value:
                          description: Its value.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  nameMatches:
                    description: A regular expression for their names.
                    type: string
                  names:
                    description: Their names.
                    items:
                      type: string
                    type: array
                type: object
            type: object
          status:
            description: A policy reports nothing.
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
  annotations:
    api-approved.kubernetes.io: unapproved, kept for compatibility with repairman
  name: maintenancerequests.repairman.k8s.io
spec:
  group: repairman.k8s.io
  names:
    kind: MaintenanceRequest
    listKind: MaintenanceRequestList
    plural: maintenancerequests
    singular: maintenancerequest
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - format: byte
      jsonPath: .spec.name
      name: Name
      type: string
    - format: byte
      jsonPath: .spec.type
      name: Type
      type: string
    - format: byte
      jsonPath: .spec.state
      name: State
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Asks for a node to work on. The requester cordons and drains it.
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
            description: Which node, and how far the work has come.
            properties:
              name:
                description: The name of the node.
                type: string
              state:
                description: Rackwright sets Approved, and the requester the others.
                enum:
                - Pending
                - Approved
                - InProgress
                - Completed
                type: string
              type:
                description: What the name names. A request with no type is never approved.
                enum:
                - node
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: "Empty: the state is in the spec."
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: unapproved, kept for compatibility with repairman
  name: maintenancelimits.repairman.k8s.io
spec:
  group: repairman.k8s.io
  names:
    kind: MaintenanceLimit
    listKind: MaintenanceLimitList
    plural: maintenancelimits
    singular: maintenancelimit
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - format: int32
      jsonPath: .spec.limit
      name: Percent
      type: integer
    - format: int32
      jsonPath: .status.limit
      name: Count
      type: integer
    name: v1
    schema:
      openAPIV3Schema:
        description: >-
          The share of the nodes that may be unavailable. Only the one named node has any
          effect.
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
            description: The share, and what counts against it.
            properties:
              limit:
                description: A percentage. It rounds down, but never below one node.
                maximum: 100.0
                minimum: 0.0
                type: integer
              policies:
                description: "Which nodes count as unavailable: NotReady, Unschedulable or None."
                items:
                  type: string
                type: array
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: The arithmetic of the limit.
            properties:
              limit:
                description: The share as a count, less the unavailable nodes.
                type: integer
              unavailable:
                additionalProperties:
                  type: string
                description: Each unavailable node, with the first policy that it matches.
                type: object
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: unapproved, kept for compatibility with repairman
  name: maintenanceselectors.repairman.k8s.io
spec:
  group: repairman.k8s.io
  names:
    kind: MaintenanceSelector
    listKind: MaintenanceSelectorList
    plural: maintenanceselectors
    singular: maintenanceselector
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.total
      name: Nodes
      type: integer
    - jsonPath: .status.pending
      name: Pending
      type: integer
    - jsonPath: .status.completed
      name: Completed
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: Files one MaintenanceRequest for each node that it selects.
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
            description: Which nodes.
            properties:
              nodeSelector:
                description: Absent selects no node, and empty selects all.
                properties:
                  matchExpressions:
                    description: Further terms.
                    items:
                      description: One term of a selector.
                      properties:
                        key:
                          description: The label.
                          type: string
                        operator:
                          description: What is asked of it.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: At least one for In and NotIn, and otherwise none.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must have these values.
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: How far the requests have come.
            properties:
              approved:
                description: How many are approved.
                type: integer
              completed:
                description: How many are completed.
                type: integer
              conditions:
                description: Valid tells whether the selector can be read.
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
                type: array
              inProgress:
                description: How many are being worked on.
                type: integer
              nodes:
                description: "At most a hundred nodes: those at work, then the pending, then the completed."
                items:
                  description: A node and its request.
                  properties:
                    name:
                      description: The node.
                      type: string
                    request:
                      description: The name of its MaintenanceRequest.
                      type: string
                    state:
                      description: The state of that request.
                      enum:
                      - Pending
                      - Approved
                      - InProgress
                      - Completed
                      type: string
                  required:
                  - name
                  - request
                  - state
                  type: object
                type: array
              pending:
                description: How many requests wait for approval.
                type: integer
              total:
                description: How many nodes have a request.
                type: integer
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodemaintenances.maintenance.nvidia.com
spec:
  group: maintenance.nvidia.com
  names:
    kind: NodeMaintenance
    listKind: NodeMaintenanceList
    plural: nodemaintenances
    singular: nodemaintenance
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.nodeName
      name: Node
      type: string
    - jsonPath: .spec.requestorID
      name: Requestor
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=='Failed')].reason
      name: Failed
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Asks for a node, cordoned and drained. Deleting it gives the node back.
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
            description: Who wants which node, and how it is to be prepared.
            properties:
              additionalRequestors:
                description: Others who share the request. Its deletion waits until they have left.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              cordon:
                default: true
                description: Whether the node is cordoned.
                type: boolean
              drainSpec:
                description: What to evict. Absent evicts nothing.
                properties:
                  deleteEmptyDir:
                    default: false
                    description: Also evicts pods that have an emptyDir volume.
                    type: boolean
                  force:
                    default: false
                    description: Also evicts pods that have no controller.
                    type: boolean
                  podEvictionFilters:
                    description: If there are any, evicts only the pods that one of these matches.
                    items:
                      description: Matches some pods.
                      properties:
                        byResourceNameRegex:
                          description: Matches a pod that asks for a resource with such a name.
                          type: string
                      type: object
                    type: array
                  podSelector:
                    description: Evicts only the pods with these labels.
                    type: string
                  timeoutSeconds:
                    default: 300
                    description: When the drain fails. Zero means never.
                    format: int32
                    minimum: 0.0
                    type: integer
                type: object
              nodeName:
                description: The node.
                type: string
                x-kubernetes-validations:
                - message: Value is immutable
                  rule: self == oldSelf
              requestorID:
                description: Who asks, as a domain name.
                maxLength: 63
                minLength: 2
                pattern: >-
                  ^([a-z0-9A-Z]([-a-z0-9A-Z]*[a-z0-9A-Z])?(\.[a-z0-9A-Z]([-a-z0-9A-Z]*[a-z0-9A-Z])?)*)$
                type: string
                x-kubernetes-validations:
                - message: Value is immutable
                  rule: self == oldSelf
              waitForPodCompletion:
                description: Pods that are left to finish first.
                properties:
                  podSelector:
                    description: Their labels.
                    example: app=my-workloads
                    type: string
                  timeoutSeconds:
                    default: 0
                    description: When to go ahead without them. Zero means never.
                    format: int32
                    minimum: 0.0
                    type: integer
                type: object
            required:
            - nodeName
            - requestorID
            type: object
          status:
            description: How far the node is from being ready for the work.
            properties:
              conditions:
                description: The work may begin once Ready is True.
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
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              drain:
                description: How far the drain has come.
                properties:
                  drainProgress:
                    description: The percentage of those that are gone.
                    format: int32
                    minimum: 0.0
                    type: integer
                  evictionPods:
                    description: Pods that were to be evicted.
                    format: int32
                    minimum: 0.0
                    type: integer
                  totalPods:
                    description: Pods on the node.
                    format: int32
                    minimum: 0.0
                    type: integer
                  waitForEviction:
                    description: Those that are still there.
                    items:
                      type: string
                    type: array
                required:
                - drainProgress
                - evictionPods
                - totalPods
                type: object
              waitForCompletion:
                description: The pods that have yet to finish.
                items:
                  type: string
                type: array
            type: object
        type: object
    selectableFields:
    - jsonPath: .spec.nodeName
    - jsonPath: .spec.requestorID
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: maintenancepolicies.rackwright.io
spec:
  group: rackwright.io
  names:
    kind: MaintenancePolicy
    listKind: MaintenancePolicyList
    plural: maintenancepolicies
    singular: maintenancepolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.unavailable
      name: Unavailable
      type: integer
    - jsonPath: .status.maxUnavailable
      name: Max
      type: integer
    - jsonPath: .status.conditions[?(@.type=='Valid')].status
      name: Valid
      type: string
    - jsonPath: .status.closedBecause
      name: Closed
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          When, and how many, nodes may be taken down. Every policy that matches a node
          applies.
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
            description: >-
              The limits. An amount is a count, or a percentage that rounds down but not
              below one.
            properties:
              approval:
                description: Manual makes each claim wait for a person. Absent means Automatic.
                enum:
                - Automatic
                - Manual
                type: string
              drain:
                description: What drains may do on these nodes.
                properties:
                  deleteEmptyDirData:
                    description: Also evicts pods that have an emptyDir volume.
                    type: boolean
                  force:
                    description: Also evicts pods that have no controller.
                    type: boolean
                  gracePeriod:
                    description: In place of each pod's own.
                    type: string
                  skipWaitForDelete:
                    description: Does not wait for a pod that has been terminating for longer than this.
                    type: string
                  timeout:
                    description: When the drain fails. Absent means an hour, and 0s never.
                    type: string
                type: object
              hours:
                description: When windows may open. Absent means always.
                properties:
                  periods:
                    description: At least one.
                    items:
                      description: The same hours on some days of the week.
                      properties:
                        days:
                          description: The days on which it starts, such as Mon. None means every day.
                          items:
                            type: string
                          type: array
                        end:
                          description: Such as "04:00". If this is not after the start, it is on the next day.
                          type: string
                        start:
                          description: Such as "22:00".
                          type: string
                      required:
                      - end
                      - start
                      type: object
                    type: array
                  timeZone:
                    description: An IANA name, such as Europe/Berlin.
                    type: string
                required:
                - periods
                - timeZone
                type: object
              maxUnavailable:
                description: The amount of them that may be unavailable. Absent sets no overall limit.
                nullable: true
                x-kubernetes-int-or-string: true
              maxUnavailableControlPlane:
                description: The same for each cluster's control-plane nodes. Absent means 1.
                nullable: true
                x-kubernetes-int-or-string: true
              ownNodeLast:
                default: true
                description: Whether the node that runs Rackwright goes last.
                type: boolean
              paused:
                description: No window opens.
                type: boolean
              selector:
                description: The nodes that it covers. Absent means all.
                properties:
                  matchExpressions:
                    description: Further terms.
                    items:
                      description: One term of a selector.
                      properties:
                        key:
                          description: The label.
                          type: string
                        operator:
                          description: What is asked of it.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: At least one for In and NotIn, and otherwise none.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must have these values.
                    type: object
                type: object
              topology:
                description: Limits for each rack, zone or the like.
                items:
                  description: >-
                    Limits by the value of one label. Nodes that lack the label form one domain
                    together.
                  properties:
                    label:
                      description: Such as topology.kubernetes.io/zone.
                      type: string
                    maxDomains:
                      description: How many domains may have unavailable nodes at once.
                      format: int64
                      minimum: 1.0
                      type: integer
                    maxUnavailable:
                      description: The amount of each domain that may be unavailable.
                      nullable: true
                      x-kubernetes-int-or-string: true
                  required:
                  - label
                  type: object
                type: array
            type: object
          status:
            description: How the policy stands.
            properties:
              closedBecause:
                description: Why it lets no window open now.
                type: string
              conditions:
                description: Valid tells whether the spec can be read. An invalid policy approves nothing.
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
                type: array
              maxUnavailable:
                description: The overall limit, as a count.
                format: int64
                type: integer
              nodes:
                description: How many nodes it covers.
                format: int64
                type: integer
              observedGeneration:
                description: The generation that this answers.
                format: int64
                type: integer
              unavailable:
                description: How many of its nodes are in a window or down.
                format: int64
                type: integer
              unavailableNodes:
                description: The first hundred of them.
                items:
                  type: string
                type: array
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
  name: maintenancewindows.rackwright.io
spec:
  group: rackwright.io
  names:
    kind: MaintenanceWindow
    listKind: MaintenanceWindowList
    plural: maintenancewindows
    singular: maintenancewindow
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.target.node.name
      name: Node
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.reboots
      name: Reboots
      type: integer
    - jsonPath: .status.message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One slot of the maintenance budget, held for one node. Rackwright writes it.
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
            description: What the window is for.
            properties:
              agentRestarts:
                description: The node's agent carries out any reboot, as no managed host is linked to it.
                type: boolean
              directNode:
                description: The node is in no cluster, so it is not drained.
                type: boolean
              drainOptions:
                description: What the node's policies allow in a drain.
                properties:
                  deleteEmptyDirData:
                    description: Also evicts pods that have an emptyDir volume.
                    type: boolean
                  force:
                    description: Also evicts pods that have no controller.
                    type: boolean
                  gracePeriod:
                    description: In place of each pod's own.
                    type: string
                  skipWaitForDelete:
                    description: Does not wait for a pod that has been terminating for longer than this.
                    type: string
                  timeout:
                    description: When the drain fails. Absent means an hour, and 0s never.
                    type: string
                type: object
              identity:
                description: The window's own UID and creation time, which are not those of this object.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Its annotations there.
                    type: object
                  createTime:
                    description: When it was created.
                    type: string
                  deleteTime:
                    description: When its deletion was asked for.
                    type: string
                  generation:
                    description: Counts the changes of its spec.
                    format: int64
                    type: integer
                  labels:
                    additionalProperties:
                      type: string
                    description: Its labels there.
                    type: object
                  name:
                    description: Its name there.
                    type: string
                  namespace:
                    description: Its namespace there.
                    type: string
                  origin:
                    description: Who owns its spec.
                    enum:
                    - Direct
                    - Kubernetes
                    type: string
                  uid:
                    description: Its UID there.
                    type: string
                type: object
              nodeUID:
                description: Another node of the same name is not drained.
                type: string
              target:
                description: The node and its host.
                properties:
                  host:
                    description: The host.
                    properties:
                      name:
                        description: Its name.
                        type: string
                      namespace:
                        description: Its namespace.
                        type: string
                    type: object
                  node:
                    description: The node.
                    properties:
                      cluster:
                        description: Absent means this cluster.
                        type: string
                      name:
                        description: Its name there.
                        type: string
                    type: object
                type: object
            type: object
          status:
            description: How far the window has come.
            properties:
              bootID:
                description: The node's boot ID before that reboot.
                type: string
              checkpoint:
                description: Grows with each change that must be stored here before the window goes on.
                format: int64
                type: integer
              deadline:
                description: When the phase fails.
                type: string
              drain:
                description: The last look at the node's pods.
                properties:
                  blockers:
                    description: Why pods cannot go.
                    items:
                      type: string
                    type: array
                  evictionPods:
                    description: Pods that were to be evicted.
                    format: int64
                    type: integer
                  remainingPods:
                    description: How many of those are still there.
                    format: int64
                    type: integer
                  totalPods:
                    description: Pods on the node.
                    format: int64
                    type: integer
                  waitingForCompletion:
                    description: The first pods that are left to finish.
                    items:
                      type: string
                    type: array
                  waitingForEviction:
                    description: The first of them.
                    items:
                      type: string
                    type: array
                type: object
              failure:
                description: Why the window failed.
                type: string
              message:
                description: What it is doing or waiting for.
                type: string
              participants:
                description: Its claims.
                items:
                  description: A claim in a window.
                  properties:
                    claim:
                      description: What it asks for.
                      properties:
                        alreadyGranted:
                          description: Kubernetes says that the work is approved.
                          type: boolean
                        drain:
                          description: What to evict. Absent means every pod.
                          properties:
                            evictDaemonSetPods:
                              description: Also evicts the DaemonSet pods that ask for such a resource, once.
                              type: boolean
                            mode:
                              description: How far to go.
                              enum:
                              - Evict
                              - Cordon
                              - Skip
                              - EvictUncordoned
                              type: string
                            options:
                              description: What is allowed, besides what policies allow.
                              properties:
                                deleteEmptyDirData:
                                  description: Also evicts pods that have an emptyDir volume.
                                  type: boolean
                                force:
                                  description: Also evicts pods that have no controller.
                                  type: boolean
                                gracePeriod:
                                  description: In place of each pod's own.
                                  type: string
                                skipWaitForDelete:
                                  description: Does not wait for a pod that has been terminating for longer than this.
                                  type: string
                                timeout:
                                  description: When the drain fails. Absent means an hour, and 0s never.
                                  type: string
                              type: object
                            podSelector:
                              description: Evicts only the pods with these labels.
                              type: string
                            resourceNamePatterns:
                              description: If there are any, evicts only the pods that ask for such a resource.
                              items:
                                type: string
                              type: array
                            waitForPods:
                              description: Pods to wait for before any is evicted.
                              properties:
                                podSelector:
                                  description: Their labels.
                                  type: string
                                timeout:
                                  description: When the drain goes ahead without them.
                                  type: string
                              type: object
                          type: object
                        exclusive:
                          description: Shares its window with no other claim.
                          type: boolean
                        expectedOwners:
                          description: Owners whose claims it waited for.
                          items:
                            type: string
                          type: array
                        hold:
                          description: Why it stays queued.
                          type: string
                        lease:
                          description: How long the owner may be silent.
                          type: string
                        noChange:
                          description: Only tells that an expected owner has nothing to do.
                          type: boolean
                        owner:
                          description: Who does the work.
                          type: string
                        passive:
                          description: Only joins a window that reboots.
                          type: boolean
                        poolGroup:
                          description: The pools that limit it.
                          type: string
                        reason:
                          description: Why.
                          type: string
                        reboot:
                          description: Whether the host must restart.
                          type: boolean
                        target:
                          description: On what.
                          properties:
                            host:
                              description: The host.
                              properties:
                                name:
                                  description: Its name.
                                  type: string
                                namespace:
                                  description: Its namespace.
                                  type: string
                              type: object
                            node:
                              description: The node.
                              properties:
                                cluster:
                                  description: Absent means this cluster.
                                  type: string
                                name:
                                  description: Its name there.
                                  type: string
                              type: object
                          type: object
                        timing:
                          description: When the owner works.
                          enum:
                          - BeforeReboot
                          - AfterReboot
                          - Never
                          type: string
                        unlimitedByDefault:
                          description: Only a policy or limit holds it back.
                          type: boolean
                      type: object
                    drained:
                      description: Whether what it asked to have drained is drained.
                      type: boolean
                    identity:
                      description: Which claim.
                      properties:
                        annotations:
                          additionalProperties:
                            type: string
                          description: Its annotations there.
                          type: object
                        createTime:
                          description: When it was created.
                          type: string
                        deleteTime:
                          description: When its deletion was asked for.
                          type: string
                        generation:
                          description: Counts the changes of its spec.
                          format: int64
                          type: integer
                        labels:
                          additionalProperties:
                            type: string
                          description: Its labels there.
                          type: object
                        name:
                          description: Its name there.
                          type: string
                        namespace:
                          description: Its namespace there.
                          type: string
                        origin:
                          description: Who owns its spec.
                          enum:
                          - Direct
                          - Kubernetes
                          type: string
                        uid:
                          description: Its UID there.
                          type: string
                      type: object
                    report:
                      description: What its owner has told since the last reboot began.
                      enum:
                      - Staged
                      - Verified
                      - RebootAgain
                      - Failed
                      type: string
                  type: object
                type: array
              phase:
                description: Its phase.
                enum:
                - Approved
                - Draining
                - Working
                - Rebooting
                - Verifying
                - Failed
                - Restoring
                - Released
                - Done
                type: string
              phaseTime:
                description: When the phase began.
                type: string
              poolGroups:
                description: The groups in whose pools it holds a slot.
                items:
                  type: string
                type: array
              rebootStep:
                description: The part of the reboot that is under way.
                enum:
                - PowerOff
                - PowerOn
                type: string
              reboots:
                description: How many reboots have begun.
                format: int64
                type: integer
            type: object
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rollouts.rackwright.io
spec:
  group: rackwright.io
  names:
    kind: Rollout
    listKind: RolloutList
    plural: rollouts
    singular: rollout
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.wave
      name: Wave
      type: integer
    - jsonPath: .status.counts.selected
      name: Hosts
      type: integer
    - jsonPath: .status.counts.done
      name: Done
      type: integer
    - jsonPath: .status.counts.skipped
      name: Skipped
      type: integer
    - jsonPath: .status.counts.failed
      name: Failed
      type: integer
    - jsonPath: .status.counts.blocked
      name: Blocked
      type: integer
    - jsonPath: .status.message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "One change to many hosts: canaries first, then waves, with each node down once."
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
            description: What changes, where, and how fast. Hosts that already are as wanted are skipped.
            properties:
              aborted:
                description: >-
                  No further window opens, and the hosts that have had none are given back as
                  they were.
                type: boolean
              biosSettings:
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
                description: BIOS settings for every host.
                type: object
              charts:
                description: The SpecialResources whose drivers change with it. Each must name it likewise.
                items:
                  type: string
                type: array
              firmware:
                description: Firmware by hardware model. A host of a model that none names gets no image.
                items:
                  description: The firmware of one hardware model.
                  properties:
                    biosSettings:
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                      description: BIOS settings for this model, over those for every host.
                      type: object
                    model:
                      description: As `rackwright get firmware` shows it. Case does not count.
                      type: string
                    updates:
                      description: At most one for each component.
                      items:
                        description: The image that one component is to run.
                        properties:
                          checksum:
                            description: A digest in hex, or the URL of a file that lists it.
                            type: string
                          component:
                            description: "\"bios\", \"bmc\", or \"nic:\" and the ID of a network adapter."
                            type: string
                          url:
                            description: An http or https URL.
                            type: string
                          version:
                            description: >-
                              The version in the image, as the BMC words it. A component that runs it is not
                              flashed.
                            type: string
                        required:
                        - component
                        - url
                        - version
                        type: object
                      type: array
                    vendor:
                      description: Likewise. Absent means any.
                      type: string
                  required:
                  - model
                  type: object
                type: array
              namespaces:
                description: Only hosts of these namespaces. None means all.
                items:
                  type: string
                type: array
              paused:
                description: No further window opens.
                type: boolean
              reboot:
                description: Restarts each provisioned host once, even if nothing else changes there.
                type: boolean
              selector:
                description: Its BareMetalHosts, by label. Absent means all.
                properties:
                  matchExpressions:
                    description: Further terms.
                    items:
                      description: One term of a selector.
                      properties:
                        key:
                          description: The label.
                          type: string
                        operator:
                          description: What is asked of it.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: At least one for In and NotIn, and otherwise none.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must have these values.
                    type: object
                type: object
              sriovPolicies:
                description: |-
                  The SriovNetworkNodePolicies that change with it. Each must name it in the annotation
                  rackwright.io/rollout.
                items:
                  type: string
                type: array
              strategy:
                description: How fast, and how carefully. The limits of maintenance hold besides.
                properties:
                  canaries:
                    description: How many hosts must have changed well before any other begins. Absent means 1.
                    format: int32
                    minimum: 0.0
                    type: integer
                  canarySelector:
                    description: Hosts to take the canaries from, as far as it has any that need the change.
                    properties:
                      matchExpressions:
                        description: Further terms.
                        items:
                          description: One term of a selector.
                          properties:
                            key:
                              description: The label.
                              type: string
                            operator:
                              description: What is asked of it.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: At least one for In and NotIn, and otherwise none.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must have these values.
                        type: object
                    type: object
                  healthTimeout:
                    description: How long a host may take to be healthy once its work is done. Absent means 10m.
                    type: string
                  maxFailures:
                    description: >-
                      The amount of hosts that may fail before it halts. Absent means 0. A canary
                      never may.
                    x-kubernetes-int-or-string: true
                  soak:
                    description: >-
                      How long the hosts of a wave must stay healthy before the next begins. Absent
                      means 5m.
                    type: string
                  waveSize:
                    description: The amount of hosts in each later wave. Absent means 25%.
                    x-kubernetes-int-or-string: true
                type: object
            type: object
          status:
            description: How far the rollout has come.
            properties:
              checkpoint:
                description: Grows with each change that must be stored here before it takes effect.
                format: int64
                type: integer
              conditions:
                description: >-
                  Ready once it has completed, Stalled if it is halted or aborted, and otherwise
                  Reconciling.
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
                type: array
              counts:
                description: How many hosts are in each state.
                properties:
                  blocked:
                    description: They cannot be changed as things stand.
                    format: int64
                    type: integer
                  done:
                    description: They were changed, and are healthy.
                    format: int64
                    type: integer
                  failed:
                    description: Their change or their health check failed.
                    format: int64
                    type: integer
                  pending:
                    description: Their wave has not begun.
                    format: int64
                    type: integer
                  released:
                    description: They wait for their windows.
                    format: int64
                    type: integer
                  selected:
                    description: All that it selects.
                    format: int64
                    type: integer
                  skipped:
                    description: They already were as wanted.
                    format: int64
                    type: integer
                  working:
                    description: They are being changed.
                    format: int64
                    type: integer
                required:
                - blocked
                - done
                - failed
                - pending
                - released
                - selected
                - skipped
                - working
                type: object
              endTime:
                description: When it ended.
                type: string
              hosts:
                description: >-
                  Its hosts, but for those that are pending or skipped and have not restarted
                  under it.
                items:
                  description: Hosts of one namespace that have come equally far.
                  properties:
                    excused:
                      description: Their failures no longer count, since somebody resumed the rollout.
                      type: boolean
                    names:
                      description: Their names.
                      items:
                        type: string
                      type: array
                    namespace:
                      description: Their namespace.
                      type: string
                    phase:
                      description: Where they stand.
                      enum:
                      - Pending
                      - Released
                      - Working
                      - Done
                      - Skipped
                      - Failed
                      - Blocked
                      type: string
                    rebooted:
                      description: They have restarted under this rollout.
                      type: boolean
                    wave:
                      description: Their wave, once they are released.
                      format: int64
                      type: integer
                  required:
                  - names
                  - namespace
                  - phase
                  type: object
                type: array
              message:
                description: What it is doing or waiting for, or why it has stopped.
                type: string
              observedGeneration:
                description: The generation that this answers.
                format: int64
                type: integer
              order:
                description: The order of `rackwright rollout` that stands.
                enum:
                - Pause
                - Resume
                - Retry
                - Abort
                type: string
              orderReason:
                description: Who gave it, and why.
                type: string
              phase:
                description: In one word.
                enum:
                - Blocked
                - Canary
                - Rolling
                - Soaking
                - Paused
                - Halted
                - Aborted
                - Completed
                type: string
              problems:
                description: >-
                  What is wrong with it as a whole, such as a model that no host has. The first
                  twenty.
                items:
                  type: string
                type: array
              soakUntil:
                description: When the soak of that wave ends.
                type: string
              startTime:
                description: When its first host was released.
                type: string
              target:
                description: Names what it rolls out. When that changes it begins again with canaries.
                type: string
              troubles:
                description: The causes for the first hundred hosts that have failed or are blocked.
                items:
                  description: Hosts of one namespace that have failed or are blocked for the same cause.
                  properties:
                    message:
                      description: The cause.
                      type: string
                    names:
                      description: Their names.
                      items:
                        type: string
                      type: array
                    namespace:
                      description: Their namespace.
                      type: string
                  required:
                  - message
                  - names
                  - namespace
                  type: object
                type: array
              wave:
                description: The wave under way. The canaries are wave 1.
                format: int64
                type: integer
              waves:
                description: How many waves it expects in all.
                format: int64
                type: integer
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
  name: sriovnetworks.sriovnetwork.openshift.io
spec:
  group: sriovnetwork.openshift.io
  names:
    kind: SriovNetwork
    listKind: SriovNetworkList
    plural: sriovnetworks
    singular: sriovnetwork
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: A secondary network for pods, on Ethernet virtual functions.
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
            description: The settings of the SR-IOV CNI plugin.
            properties:
              capabilities:
                description: The CNI capabilities, as a JSON object.
                type: string
              ipam:
                description: How addresses are assigned, as a JSON object.
                type: string
              linkState:
                description: The link state of a virtual function.
                enum:
                - auto
                - enable
                - disable
                type: string
              logFile:
                description: Where the plugin logs. Empty means standard error.
                type: string
              logLevel:
                default: info
                description: How much the plugin logs.
                enum:
                - panic
                - error
                - warning
                - info
                - debug
                - ""
                type: string
              maxTxRate:
                description: The highest rate, in Mbit/s. 0 means no limit.
                minimum: 0.0
                type: integer
              metaPlugins:
                description: Further CNI plugins, as JSON objects joined by commas.
                type: string
              minTxRate:
                description: The guaranteed rate, in Mbit/s. 0 means none.
                minimum: 0.0
                type: integer
              networkNamespace:
                description: The namespace of the attachment definition. Empty means this object's.
                type: string
              resourceName:
                description: The resourceName of the policy whose devices it uses.
                type: string
              spoofChk:
                description: Whether frames from other MAC addresses are dropped.
                enum:
                - "on"
                - "off"
                type: string
              trust:
                description: Whether a virtual function may change its MAC address and be promiscuous.
                enum:
                - "on"
                - "off"
                type: string
              vlan:
                description: The VLAN ID. 0 means none.
                maximum: 4096.0
                minimum: 0.0
                type: integer
              vlanProto:
                description: The VLAN protocol.
                enum:
                - 802.1q
                - 802.1Q
                - 802.1ad
                - 802.1AD
                type: string
              vlanQoS:
                description: The VLAN priority.
                maximum: 7.0
                minimum: 0.0
                type: integer
            required:
            - resourceName
            type: object
          status:
            description: Always empty. Events tell what came of the object.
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
  name: sriovibnetworks.sriovnetwork.openshift.io
spec:
  group: sriovnetwork.openshift.io
  names:
    kind: SriovIBNetwork
    listKind: SriovIBNetworkList
    plural: sriovibnetworks
    singular: sriovibnetwork
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: A secondary network for pods, on InfiniBand virtual functions.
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
            description: The settings of the InfiniBand SR-IOV CNI plugin.
            properties:
              capabilities:
                description: The CNI capabilities, as a JSON object.
                type: string
              ipam:
                description: How addresses are assigned, as a JSON object.
                type: string
              linkState:
                description: The link state of a virtual function.
                enum:
                - auto
                - enable
                - disable
                type: string
              metaPlugins:
                description: Further CNI plugins, as JSON objects joined by commas.
                type: string
              networkNamespace:
                description: The namespace of the attachment definition. Empty means this object's.
                type: string
              resourceName:
                description: The resourceName of the policy whose devices it uses.
                type: string
            required:
            - resourceName
            type: object
          status:
            description: Always empty. Events tell what came of the object.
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
  name: ovsnetworks.sriovnetwork.openshift.io
spec:
  group: sriovnetwork.openshift.io
  names:
    kind: OVSNetwork
    listKind: OVSNetworkList
    plural: ovsnetworks
    singular: ovsnetwork
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: A secondary network for pods, on ports of an Open vSwitch bridge.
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
            description: The settings of the OVS CNI plugin.
            properties:
              bridge:
                description: The bridge. Empty means that of the device's uplink.
                type: string
              capabilities:
                description: The CNI capabilities, as a JSON object.
                type: string
              interfaceType:
                description: The type of the port's interface, such as dpdk.
                type: string
              ipam:
                description: How addresses are assigned, as a JSON object.
                type: string
              metaPlugins:
                description: Further CNI plugins, as JSON objects joined by commas.
                type: string
              mtu:
                description: The MTU of the port.
                type: integer
              networkNamespace:
                description: The namespace of the attachment definition. Empty means this object's.
                type: string
              resourceName:
                description: The resourceName of the policy whose devices it uses.
                type: string
              trunk:
                description: The VLANs that a trunk port carries.
                items:
                  description: One VLAN, or a range of them.
                  properties:
                    id:
                      description: A single one.
                      maximum: 4095.0
                      minimum: 0.0
                      type: integer
                    maxID:
                      description: The last of a range.
                      maximum: 4095.0
                      minimum: 0.0
                      type: integer
                    minID:
                      description: The first of a range.
                      maximum: 4095.0
                      minimum: 0.0
                      type: integer
                  type: object
                type: array
              vlan:
                description: The VLAN ID of the port. 0 means none.
                maximum: 4095.0
                minimum: 0.0
                type: integer
            required:
            - resourceName
            type: object
          status:
            description: Always empty. Events tell what came of the object.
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
  name: sriovnetworknodepolicies.sriovnetwork.openshift.io
spec:
  group: sriovnetwork.openshift.io
  names:
    kind: SriovNetworkNodePolicy
    listKind: SriovNetworkNodePolicyList
    plural: sriovnetworknodepolicies
    singular: sriovnetworknodepolicy
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: Gives some NICs of some nodes virtual functions, and offers them to pods.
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
            description: Which NICs, and what they get.
            properties:
              bridge:
                description: Needs the switchdev mode, and the feature gate manageSoftwareBridges.
                properties:
                  ovs:
                    description: If present, even empty, the bridge is one of Open vSwitch.
                    properties:
                      bridge:
                        description: The settings of the bridge.
                        properties:
                          datapathType:
                            description: The column datapath_type.
                            type: string
                          externalIDs:
                            additionalProperties:
                              type: string
                            description: The column external_ids.
                            type: object
                          otherConfig:
                            additionalProperties:
                              type: string
                            description: The column other_config.
                            type: object
                        type: object
                      uplink:
                        description: The settings of the NIC's port.
                        properties:
                          interface:
                            description: The settings of its interface.
                            properties:
                              externalIDs:
                                additionalProperties:
                                  type: string
                                description: The column external_ids.
                                type: object
                              options:
                                additionalProperties:
                                  type: string
                                description: The column options.
                                type: object
                              otherConfig:
                                additionalProperties:
                                  type: string
                                description: The column other_config.
                                type: object
                              type:
                                description: The column type.
                                type: string
                            type: object
                        type: object
                    type: object
                type: object
              deviceType:
                default: netdevice
                description: The kind of driver that the virtual functions are bound to.
                enum:
                - netdevice
                - vfio-pci
                type: string
              eSwitchMode:
                description: The mode of the NIC's embedded switch.
                enum:
                - legacy
                - switchdev
                type: string
              excludeTopology:
                description: Whether the NUMA node of the devices is kept from the kubelet.
                type: boolean
              externallyManaged:
                description: Whether somebody else makes the virtual functions.
                type: boolean
              isRdma:
                description: Whether they do RDMA.
                type: boolean
              linkType:
                description: Ethernet or InfiniBand.
                enum:
                - eth
                - ETH
                - ib
                - IB
                type: string
              mtu:
                description: The MTU of the virtual functions. That of the NIC is raised to it.
                minimum: 1.0
                type: integer
              needVhostNet:
                description: Whether pods also get /dev/vhost-net.
                type: boolean
              nicSelector:
                description: Which of its NICs.
                properties:
                  deviceID:
                    description: The PCI device ID, as four hex digits.
                    type: string
                  netFilter:
                    description: A network of the platform, such as openstack/NetworkID:UUID.
                    type: string
                  pfNames:
                    description: >-
                      Interface names, each perhaps with a range of virtual functions, as in
                      ens1f0#0-3.
                    items:
                      type: string
                    type: array
                  rootDevices:
                    description: PCI addresses.
                    items:
                      type: string
                    type: array
                  vendor:
                    description: The PCI vendor, as four hex digits.
                    type: string
                type: object
              nodeSelector:
                additionalProperties:
                  type: string
                description: Labels that a node must have. Empty selects every node.
                type: object
              numVfs:
                description: How many virtual functions each NIC gets.
                minimum: 0.0
                type: integer
              priority:
                description: Of two policies for one NIC, the lower number wins.
                maximum: 99.0
                minimum: 0.0
                type: integer
              resourceName:
                description: The name under which pods ask for the devices, without the prefix.
                type: string
              vdpaType:
                description: The kind of vDPA device that each virtual function gets.
                enum:
                - virtio
                - vhost
                type: string
            required:
            - nicSelector
            - nodeSelector
            - numVfs
            - resourceName
            type: object
          status:
            description: Always empty. Events tell what came of the object.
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
  name: sriovnetworknodestates.sriovnetwork.openshift.io
spec:
  group: sriovnetwork.openshift.io
  names:
    kind: SriovNetworkNodeState
    listKind: SriovNetworkNodeStateList
    plural: sriovnetworknodestates
    singular: sriovnetworknodestate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.syncStatus
      name: Sync Status
      type: string
    - jsonPath: .metadata.annotations.sriovnetwork\.openshift\.io/desired-state
      name: Desired Sync State
      type: string
    - jsonPath: .metadata.annotations.sriovnetwork\.openshift\.io/current-state
      name: Current Sync State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: What one node's NICs should be, and what they are. It follows from the policies.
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
            description: What the NICs should be.
            properties:
              bridges:
                description: The bridges that policies ask for.
                properties:
                  ovs:
                    description: Those of Open vSwitch.
                    items:
                      description: One Open vSwitch bridge.
                      properties:
                        bridge:
                          description: Its settings.
                          properties:
                            datapathType:
                              description: The column datapath_type.
                              type: string
                            externalIDs:
                              additionalProperties:
                                type: string
                              description: The column external_ids.
                              type: object
                            otherConfig:
                              additionalProperties:
                                type: string
                              description: The column other_config.
                              type: object
                          type: object
                        name:
                          description: Its name.
                          type: string
                        uplinks:
                          description: Its physical ports.
                          items:
                            description: A bridge's physical port.
                            properties:
                              interface:
                                description: The settings of its interface.
                                properties:
                                  externalIDs:
                                    additionalProperties:
                                      type: string
                                    description: The column external_ids.
                                    type: object
                                  options:
                                    additionalProperties:
                                      type: string
                                    description: The column options.
                                    type: object
                                  otherConfig:
                                    additionalProperties:
                                      type: string
                                    description: The column other_config.
                                    type: object
                                  type:
                                    description: The column type.
                                    type: string
                                type: object
                              name:
                                description: The interface name of the NIC.
                                type: string
                              pciAddress:
                                description: The address of the NIC.
                                type: string
                            required:
                            - pciAddress
                            type: object
                          type: array
                      required:
                      - name
                      type: object
                    type: array
                type: object
              interfaces:
                description: The NICs that policies have claimed.
                items:
                  description: What one physical function should be.
                  properties:
                    eSwitchMode:
                      description: The mode of its embedded switch.
                      type: string
                    externallyManaged:
                      description: Whether somebody else makes its virtual functions.
                      type: boolean
                    linkType:
                      description: Ethernet or InfiniBand.
                      type: string
                    mtu:
                      description: Its least MTU.
                      type: integer
                    name:
                      description: Its interface name.
                      type: string
                    numVfs:
                      description: How many virtual functions it has.
                      type: integer
                    pciAddress:
                      description: Its PCI address.
                      type: string
                    vfGroups:
                      description: Who has which of its virtual functions.
                      items:
                        description: Virtual functions that one policy has claimed.
                        properties:
                          deviceType:
                            description: The kind of driver that they are bound to.
                            type: string
                          isRdma:
                            description: Whether they do RDMA.
                            type: boolean
                          mtu:
                            description: Their MTU.
                            type: integer
                          policyName:
                            description: The policy.
                            type: string
                          resourceName:
                            description: The name under which pods ask for them, without the prefix.
                            type: string
                          vdpaType:
                            description: The kind of vDPA device that each has.
                            type: string
                          vfRange:
                            description: Such as 0-7, both ends included.
                            type: string
                        type: object
                      type: array
                  required:
                  - pciAddress
                  type: object
                type: array
            type: object
          status:
            description: What the NICs are, and how their last change went.
            properties:
              bridges:
                description: The managed bridges.
                properties:
                  ovs:
                    description: Those of Open vSwitch.
                    items:
                      description: One Open vSwitch bridge.
                      properties:
                        bridge:
                          description: Its settings.
                          properties:
                            datapathType:
                              description: The column datapath_type.
                              type: string
                            externalIDs:
                              additionalProperties:
                                type: string
                              description: The column external_ids.
                              type: object
                            otherConfig:
                              additionalProperties:
                                type: string
                              description: The column other_config.
                              type: object
                          type: object
                        name:
                          description: Its name.
                          type: string
                        uplinks:
                          description: Its physical ports.
                          items:
                            description: A bridge's physical port.
                            properties:
                              interface:
                                description: The settings of its interface.
                                properties:
                                  externalIDs:
                                    additionalProperties:
                                      type: string
                                    description: The column external_ids.
                                    type: object
                                  options:
                                    additionalProperties:
                                      type: string
                                    description: The column options.
                                    type: object
                                  otherConfig:
                                    additionalProperties:
                                      type: string
                                    description: The column other_config.
                                    type: object
                                  type:
                                    description: The column type.
                                    type: string
                                type: object
                              name:
                                description: The interface name of the NIC.
                                type: string
                              pciAddress:
                                description: The address of the NIC.
                                type: string
                            required:
                            - pciAddress
                            type: object
                          type: array
                      required:
                      - name
                      type: object
                    type: array
                type: object
              interfaces:
                description: The supported physical functions.
                items:
                  description: A physical function.
                  properties:
                    Vfs:
                      description: Its virtual functions.
                      items:
                        description: A virtual function.
                        properties:
                          Vlan:
                            description: Its VLAN.
                            type: integer
                          assigned:
                            description: Unused.
                            type: string
                          deviceID:
                            description: Its PCI device ID.
                            type: string
                          driver:
                            description: Its kernel driver.
                            type: string
                          guid:
                            description: Its InfiniBand or RDMA GUID.
                            type: string
                          mac:
                            description: Its MAC address.
                            type: string
                          mtu:
                            description: Its MTU.
                            type: integer
                          name:
                            description: Its interface name.
                            type: string
                          pciAddress:
                            description: Its PCI address.
                            type: string
                          representorName:
                            description: The interface that stands for it in switchdev mode.
                            type: string
                          vdpaType:
                            description: The kind of its vDPA device.
                            type: string
                          vendor:
                            description: Its PCI vendor.
                            type: string
                          vfID:
                            description: Its index on the physical function.
                            type: integer
                        required:
                        - pciAddress
                        - vfID
                        type: object
                      type: array
                    deviceID:
                      description: Its PCI device ID.
                      type: string
                    driver:
                      description: Its kernel driver.
                      type: string
                    eSwitchMode:
                      description: The mode of its embedded switch.
                      type: string
                    externallyManaged:
                      description: Whether somebody else makes its virtual functions.
                      type: boolean
                    linkAdminState:
                      description: Whether it is up or down.
                      type: string
                    linkSpeed:
                      description: Such as 25000 Mb/s.
                      type: string
                    linkType:
                      description: Ethernet or InfiniBand.
                      type: string
                    mac:
                      description: Its MAC address.
                      type: string
                    mtu:
                      description: Its MTU.
                      type: integer
                    name:
                      description: Its interface name.
                      type: string
                    netFilter:
                      description: The network of the platform that it is on.
                      type: string
                    numVfs:
                      description: How many virtual functions it has.
                      type: integer
                    pciAddress:
                      description: Its PCI address.
                      type: string
                    totalvfs:
                      description: How many virtual functions it can have.
                      type: integer
                    vendor:
                      description: Its PCI vendor.
                      type: string
                  required:
                  - pciAddress
                  type: object
                type: array
              lastSyncError:
                description: Why the last change failed.
                type: string
              syncStatus:
                description: InProgress, Succeeded or Failed.
                type: string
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
  name: sriovnetworkpoolconfigs.sriovnetwork.openshift.io
spec:
  group: sriovnetwork.openshift.io
  names:
    kind: SriovNetworkPoolConfig
    listKind: SriovNetworkPoolConfigList
    plural: sriovnetworkpoolconfigs
    singular: sriovnetworkpoolconfig
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: How many of some nodes may be drained at once for SR-IOV.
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
            description: A limit on drains, or else hardware offload.
            properties:
              maxUnavailable:
                anyOf:
                - type: integer
                - type: string
                description: A count, or a percentage that rounds down, even to 0. Absent means no limit.
                x-kubernetes-int-or-string: true
              nodeSelector:
                description: The nodes of the pool. Absent means every node.
                properties:
                  matchExpressions:
                    description: Further terms.
                    items:
                      description: One term of a selector.
                      properties:
                        key:
                          description: The label.
                          type: string
                        operator:
                          description: In, NotIn, Exists or DoesNotExist.
                          type: string
                        values:
                          description: At least one for In and NotIn, and otherwise none.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must have these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              ovsHardwareOffloadConfig:
                description: Rules out the other fields.
                properties:
                  name:
                    description: The MachineConfigPool that gets it.
                    type: string
                type: object
            type: object
          status:
            description: Always empty. Events tell what came of the object.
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
  name: sriovoperatorconfigs.sriovnetwork.openshift.io
spec:
  group: sriovnetwork.openshift.io
  names:
    kind: SriovOperatorConfig
    listKind: SriovOperatorConfigList
    plural: sriovoperatorconfigs
    singular: sriovoperatorconfig
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: What holds for SR-IOV on all nodes. Only the one named default has any effect.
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
            description: The managed nodes, and what runs on them.
            properties:
              configDaemonNodeSelector:
                additionalProperties:
                  type: string
                description: The labels of the managed nodes. Empty means Linux workers.
                type: object
              configurationMode:
                description: Whether the agent configures the NICs, or a systemd unit at boot.
                enum:
                - daemon
                - systemd
                type: string
              disableDrain:
                description: Whether NICs are changed, and nodes rebooted, with their pods on them.
                type: boolean
              disablePlugins:
                description: Vendors whose firmware settings are left alone.
                items:
                  enum:
                  - mellanox
                  type: string
                type: array
              enableInjector:
                description: Whether the network resources injector is deployed.
                type: boolean
              enableOperatorWebhook:
                description: Whether the admission webhooks are registered.
                type: boolean
              enableOvsOffload:
                description: Has no effect.
                type: boolean
              featureGates:
                additionalProperties:
                  type: boolean
                description: Optional features, by name.
                type: object
              logLevel:
                description: How much the node agents log.
                maximum: 2.0
                minimum: 0.0
                type: integer
              useCDI:
                description: Whether the device plugin uses the Container Device Interface.
                type: boolean
            type: object
          status:
            description: Never written.
            properties:
              injector:
                description: Unused.
                type: string
              operatorWebhook:
                description: Unused.
                type: string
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
  name: network-attachment-definitions.k8s.cni.cncf.io
spec:
  group: k8s.cni.cncf.io
  names:
    kind: NetworkAttachmentDefinition
    listKind: NetworkAttachmentDefinitionList
    plural: network-attachment-definitions
    shortNames:
    - net-attach-def
    singular: network-attachment-definition
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: A network that pods join by annotation.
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
            description: How a pod is attached.
            properties:
              config:
                description: The CNI configuration, as JSON.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: specialresources.sro.openshift.io
spec:
  group: sro.openshift.io
  names:
    kind: SpecialResource
    listKind: SpecialResourceList
    plural: specialresources
    shortNames:
    - sr
    singular: specialresource
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Progressing")].status
      name: Progressing
      type: string
    - jsonPath: .status.conditions[?(@.type=="Errored")].status
      name: Errored
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: "A driver stack: a Helm chart that is applied state by state, for each kernel of its nodes."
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
            description: Which chart, and for which nodes.
            properties:
              chart:
                description: The chart.
                properties:
                  name:
                    description: Its name in the repository.
                    type: string
                  repository:
                    description: Who has it.
                    properties:
                      caFile:
                        description: Further authorities, likewise.
                        type: string
                      certFile:
                        description: A client certificate, as a path where the chart service runs.
                        type: string
                      insecure_skip_tls_verify:
                        default: false
                        description: Accepts any certificate.
                        type: boolean
                      keyFile:
                        description: Its key, likewise.
                        type: string
                      name:
                        description: For people only.
                        type: string
                      password:
                        description: For basic authentication.
                        type: string
                      url:
                        description: Begins with http://, https://, oci://, cm://, configmap:// or file://.
                        type: string
                      username:
                        description: For basic authentication.
                        type: string
                    required:
                    - name
                    - url
                    type: object
                  tags:
                    description: Has no effect.
                    items:
                      type: string
                    type: array
                  version:
                    description: A Helm version constraint. Empty means the newest release.
                    type: string
                required:
                - name
                - repository
                - version
                type: object
              debug:
                description: Logs values and manifests, without the data of Secrets.
                type: boolean
              dependencies:
                description: What must be ready first.
                items:
                  description: The SpecialResource that is named like a chart. It is made if it is missing.
                  properties:
                    chart:
                      description: Its chart.
                      properties:
                        name:
                          description: Its name in the repository.
                          type: string
                        repository:
                          description: Who has it.
                          properties:
                            caFile:
                              description: Further authorities, likewise.
                              type: string
                            certFile:
                              description: A client certificate, as a path where the chart service runs.
                              type: string
                            insecure_skip_tls_verify:
                              default: false
                              description: Accepts any certificate.
                              type: boolean
                            keyFile:
                              description: Its key, likewise.
                              type: string
                            name:
                              description: For people only.
                              type: string
                            password:
                              description: For basic authentication.
                              type: string
                            url:
                              description: Begins with http://, https://, oci://, cm://, configmap:// or file://.
                              type: string
                            username:
                              description: For basic authentication.
                              type: string
                          required:
                          - name
                          - url
                          type: object
                        tags:
                          description: Has no effect.
                          items:
                            type: string
                          type: array
                        version:
                          description: A Helm version constraint. Empty means the newest release.
                          type: string
                      required:
                      - name
                      - repository
                      - version
                      type: object
                    set:
                      description: In place of its own values.
                      type: object
                      x-kubernetes-embedded-resource: true
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                type: array
              driverContainer:
                description: Only charts read this.
                properties:
                  artifacts:
                    description: Files that go into it.
                    properties:
                      claims:
                        description: On volumes.
                        items:
                          description: A volume to mount.
                          properties:
                            mountPath:
                              description: Where.
                              type: string
                            name:
                              description: Its PersistentVolumeClaim.
                              type: string
                          required:
                          - mountPath
                          - name
                          type: object
                        type: array
                      hostPaths:
                        description: On the node.
                        items:
                          description: Something to copy.
                          properties:
                            destinationDir:
                              description: To where.
                              type: string
                            sourcePath:
                              description: From where.
                              type: string
                          required:
                          - destinationDir
                          - sourcePath
                          type: object
                        type: array
                      images:
                        description: In images.
                        items:
                          description: An image to copy from.
                          properties:
                            kind:
                              description: The kind of that name, such as ImageStreamTag.
                              type: string
                            name:
                              description: Its name.
                              type: string
                            namespace:
                              description: Its namespace.
                              type: string
                            path:
                              description: What to copy.
                              items:
                                description: Something to copy.
                                properties:
                                  destinationDir:
                                    description: To where.
                                    type: string
                                  sourcePath:
                                    description: From where.
                                    type: string
                                required:
                                - destinationDir
                                - sourcePath
                                type: object
                              type: array
                            pullsecret:
                              description: The Secret to pull it with.
                              type: string
                          required:
                          - kind
                          - name
                          - namespace
                          - path
                          type: object
                        type: array
                    type: object
                  source:
                    description: Its source code.
                    properties:
                      git:
                        description: In a Git repository.
                        properties:
                          ref:
                            description: A branch, a tag or a hash.
                            type: string
                          uri:
                            description: The repository.
                            type: string
                        required:
                        - ref
                        - uri
                        type: object
                    type: object
                type: object
              forceUpgrade:
                description: Only charts read this.
                type: boolean
              managementState:
                description: >-
                  Unmanaged changes nothing, and Removed deletes the chart's objects. Force is
                  like Managed.
                pattern: ^(Managed|Unmanaged|Force|Removed)$
                type: string
              namespace:
                description: Where its objects go. Empty means the name of this object.
                type: string
              nodeSelector:
                additionalProperties:
                  type: string
                description: Labels that its nodes must have.
                type: object
              set:
                description: Laid over the values of the chart. Needs a kind and an apiVersion.
                type: object
                x-kubernetes-embedded-resource: true
                x-kubernetes-preserve-unknown-fields: true
            required:
            - chart
            - namespace
            type: object
          status:
            description: Where the work stands.
            properties:
              conditions:
                description: One of Ready, Progressing and Errored is True.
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
                type: array
              state:
                description: The type and the message of the condition that holds.
                type: string
            required:
            - state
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
  name: specialresourcemodules.sro.openshift.io
spec:
  group: sro.openshift.io
  names:
    kind: SpecialResourceModule
    listKind: SpecialResourceModuleList
    plural: specialresourcemodules
    shortNames:
    - srm
    singular: specialresourcemodule
  scope: Cluster
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          A Helm chart that is applied once for each OpenShift version that other objects
          name.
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
            description: Which chart, and for which versions.
            properties:
              chart:
                description: The chart.
                properties:
                  name:
                    description: Its name in the repository.
                    type: string
                  repository:
                    description: Who has it.
                    properties:
                      caFile:
                        description: Further authorities, likewise.
                        type: string
                      certFile:
                        description: A client certificate, as a path where the chart service runs.
                        type: string
                      insecure_skip_tls_verify:
                        default: false
                        description: Accepts any certificate.
                        type: boolean
                      keyFile:
                        description: Its key, likewise.
                        type: string
                      name:
                        description: For people only.
                        type: string
                      password:
                        description: For basic authentication.
                        type: string
                      url:
                        description: Begins with http://, https://, oci://, cm://, configmap:// or file://.
                        type: string
                      username:
                        description: For basic authentication.
                        type: string
                    required:
                    - name
                    - url
                    type: object
                  tags:
                    description: Has no effect.
                    items:
                      type: string
                    type: array
                  version:
                    description: A Helm version constraint. Empty means the newest release.
                    type: string
                required:
                - name
                - repository
                - version
                type: object
              namespace:
                description: Where its objects go. Empty means the name of this object.
                type: string
              set:
                description: Laid over the values of the chart. Needs a kind and an apiVersion.
                type: object
                x-kubernetes-embedded-resource: true
                x-kubernetes-preserve-unknown-fields: true
              watch:
                description: Where the versions are.
                items:
                  description: Objects that name OpenShift versions or release images.
                  properties:
                    apiVersion:
                      description: Their API version.
                      type: string
                    kind:
                      description: Their kind.
                      type: string
                    name:
                      description: Empty means all of them.
                      type: string
                    namespace:
                      description: Empty means all namespaces.
                      type: string
                    path:
                      description: A JSONPath to the versions.
                      type: string
                    selector:
                      description: If there are any, an object must pass one.
                      items:
                        description: A test on a watched object.
                        properties:
                          exclude:
                            description: Passes if it is not there.
                            type: boolean
                          path:
                            description: A JSONPath.
                            type: string
                          value:
                            description: What must be there.
                            type: string
                        required:
                        - path
                        - value
                        type: object
                      type: array
                  required:
                  - apiVersion
                  - kind
                  - path
                  type: object
                type: array
            required:
            - chart
            - namespace
            - watch
            type: object
          status:
            description: What is done. Events tell the rest.
            properties:
              versions:
                additionalProperties:
                  description: The work for one toolkit image.
                  properties:
                    complete:
                      description: Whether all are.
                      type: boolean
                    reconciledTemplates:
                      description: The states that are done.
                      items:
                        type: string
                      type: array
                  required:
                  - complete
                  type: object
                description: The complete versions, by driver toolkit image.
                type: object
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
  name: preflightvalidations.sro.openshift.io
spec:
  group: sro.openshift.io
  names:
    kind: PreflightValidation
    listKind: PreflightValidationList
    plural: preflightvalidations
    shortNames:
    - pv
    singular: preflightvalidation
  scope: Cluster
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          Asks whether the drivers of each SpecialResource are ready for an OpenShift
          release.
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
            description: What to check against.
            properties:
              debug:
                description: Logs values and manifests, without the data of Secrets.
                type: boolean
              updateImage:
                description: An OpenShift release image.
                type: string
            required:
            - updateImage
            type: object
          status:
            description: What was found.
            properties:
              srStatuses:
                description: One for each SpecialResource.
                items:
                  description: The verdict on one SpecialResource.
                  properties:
                    lastTransitionTime:
                      description: When either last changed.
                      format: date-time
                      type: string
                    name:
                      description: Its name.
                      type: string
                    statusReason:
                      description: Why.
                      type: string
                    verificationStatus:
                      description: Whether it is ready. Error means that its chart cannot be loaded or rendered.
                      enum:
                      - "True"
                      - "False"
                      - Error
                      - Unknown
                      type: string
                  required:
                  - lastTransitionTime
                  - name
                  - verificationStatus
                  type: object
                type: array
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
  labels:
    cluster.x-k8s.io/provider: infrastructure-azurestackhci
    cluster.x-k8s.io/v1beta1: v1beta1
    cluster.x-k8s.io/v1beta2: v1beta2
  name: azurestackhciclusters.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: AzureStackHCICluster
    listKind: AzureStackHCIClusterList
    plural: azurestackhciclusters
    singular: azurestackhcicluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: The group, network and key vault of a cluster on Azure Stack HCI.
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
            description: What is wanted of a workload cluster's infrastructure.
            properties:
              azureStackHCILoadBalancer:
                description: A load balancer to create in front of the API servers.
                properties:
                  image:
                    description: What a virtual machine boots.
                    properties:
                      gallery:
                        description: The gallery that holds it. Not used.
                        type: string
                      id:
                        description: Its ID. Not used.
                        type: string
                      name:
                        description: >-
                          Its name at the cloud agent. Without one, the name follows from the Kubernetes
                          version.
                        type: string
                      offer:
                        description: Its marketplace offer. Not used.
                        type: string
                      osType:
                        description: Linux, Windows or Windows2022.
                        type: string
                      publisher:
                        description: Who offers it in a marketplace. Not used.
                        type: string
                      resourceGroup:
                        description: The gallery's group. Not used.
                        type: string
                      sku:
                        description: Its edition within the offer. Not used.
                        type: string
                      subscriptionID:
                        description: The gallery's subscription. Not used.
                        type: string
                      version:
                        description: Its version. A load balancer replaces its virtual machines when this changes.
                        type: string
                    required:
                    - osType
                    type: object
                  replicas:
                    default: 1
                    description: How many virtual machines serve it.
                    format: int32
                    type: integer
                  sshPublicKey:
                    description: Base64 of a line of authorized_keys.
                    type: string
                  storageContainer:
                    description: Where the cloud agent stores the configuration of its virtual machines.
                    type: string
                  vmSize:
                    description: The size of its virtual machines, such as Standard_A2_v2.
                    type: string
                required:
                - image
                - sshPublicKey
                - vmSize
                type: object
              controlPlaneEndpoint:
                description: Where the API server is reached. Filled in if the cluster has a load balancer.
                properties:
                  host:
                    description: Its name or address.
                    maxLength: 512
                    type: string
                  port:
                    description: Its port.
                    format: int32
                    type: integer
                required:
                - host
                - port
                type: object
              location:
                description: Where the group is.
                type: string
              management:
                description: Whether this is a management cluster. Not used.
                type: boolean
              networkSpec:
                description: The network of a cluster's machines.
                properties:
                  subnets:
                    description: Its subnets. Not used.
                    items:
                      description: A part of a virtual network.
                      properties:
                        cidrBlock:
                          description: Its addresses.
                          type: string
                        id:
                          description: Its ID.
                          type: string
                        name:
                          description: Its name.
                          type: string
                        vnetId:
                          description: The network that it is part of.
                          type: string
                      required:
                      - name
                      - vnetId
                      type: object
                    type: array
                  vnet:
                    description: A virtual network. It is created if it is absent.
                    properties:
                      cidrBlock:
                        description: Its addresses. Not used.
                        type: string
                      group:
                        description: Its group, if not the cluster's.
                        type: string
                      id:
                        description: Its ID. Not used.
                        type: string
                      name:
                        description: Its name at the cloud agent.
                        type: string
                    required:
                    - name
                    type: object
                type: object
              resourceGroup:
                description: The group of all that it creates. The group is created if it is absent.
                type: string
              version:
                description: The Kubernetes version, which picks the load balancer's image.
                type: string
            required:
            - location
            - resourceGroup
            - version
            type: object
          status:
            description: How a workload cluster's infrastructure stands.
            properties:
              bastion:
                description: A jump host. None is ever created.
                properties:
                  availabilityZone:
                    description: Its zone.
                    type: string
                  bootstrapData:
                    description: What it ran at its first boot.
                    type: string
                  id:
                    description: Its ID.
                    type: string
                  identity:
                    description: Its identity.
                    type: string
                  image:
                    description: What a virtual machine boots.
                    properties:
                      gallery:
                        description: The gallery that holds it. Not used.
                        type: string
                      id:
                        description: Its ID. Not used.
                        type: string
                      name:
                        description: >-
                          Its name at the cloud agent. Without one, the name follows from the Kubernetes
                          version.
                        type: string
                      offer:
                        description: Its marketplace offer. Not used.
                        type: string
                      osType:
                        description: Linux, Windows or Windows2022.
                        type: string
                      publisher:
                        description: Who offers it in a marketplace. Not used.
                        type: string
                      resourceGroup:
                        description: The gallery's group. Not used.
                        type: string
                      sku:
                        description: Its edition within the offer. Not used.
                        type: string
                      subscriptionID:
                        description: The gallery's subscription. Not used.
                        type: string
                      version:
                        description: Its version. A load balancer replaces its virtual machines when this changes.
                        type: string
                    required:
                    - osType
                    type: object
                  name:
                    description: Its name.
                    type: string
                  osDisk:
                    description: "The system disk. Not used: the cloud agent makes it from the image."
                    properties:
                      diskSizeGB:
                        description: Its size in gigabytes.
                        format: int32
                        type: integer
                      managedDisk:
                        description: How a disk is stored.
                        properties:
                          storageAccountType:
                            description: The class of storage.
                            type: string
                        required:
                        - storageAccountType
                        type: object
                      name:
                        description: Its name.
                        type: string
                      osType:
                        description: The operating system on it.
                        type: string
                      source:
                        description: What it is copied from.
                        type: string
                    required:
                    - diskSizeGB
                    - managedDisk
                    - name
                    - osType
                    - source
                    type: object
                  vmSize:
                    description: Its size.
                    type: string
                  vmState:
                    description: Its state.
                    type: string
                type: object
              conditions:
                description: How each aspect of it stands.
                items:
                  description: One aspect of how an object is doing.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      maxLength: 10240
                      minLength: 1
                      type: string
                    reason:
                      description: Why, in one CamelCase word.
                      maxLength: 256
                      minLength: 1
                      type: string
                    severity:
                      description: How bad it is that it does not hold.
                      maxLength: 32
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Which aspect.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - lastTransitionTime
                  - status
                  - type
                  type: object
                type: array
              phase:
                description: In one word, such as provisioning or provisioned.
                type: string
              ready:
                description: Whether machines can be created.
                type: boolean
            type: object
        type: object
    served: true
    storage: false
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: The group, network and key vault of a cluster on Azure Stack HCI.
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
            description: What is wanted of a workload cluster's infrastructure.
            properties:
              azureStackHCILoadBalancer:
                description: A load balancer to create in front of the API servers.
                properties:
                  image:
                    description: What a virtual machine boots.
                    properties:
                      gallery:
                        description: The gallery that holds it. Not used.
                        type: string
                      id:
                        description: Its ID. Not used.
                        type: string
                      name:
                        description: >-
                          Its name at the cloud agent. Without one, the name follows from the Kubernetes
                          version.
                        type: string
                      offer:
                        description: Its marketplace offer. Not used.
                        type: string
                      osType:
                        description: Linux, Windows or Windows2022.
                        type: string
                      publisher:
                        description: Who offers it in a marketplace. Not used.
                        type: string
                      resourceGroup:
                        description: The gallery's group. Not used.
                        type: string
                      sku:
                        description: Its edition within the offer. Not used.
                        type: string
                      subscriptionID:
                        description: The gallery's subscription. Not used.
                        type: string
                      version:
                        description: Its version. A load balancer replaces its virtual machines when this changes.
                        type: string
                    required:
                    - osType
                    type: object
                  replicas:
                    default: 1
                    description: How many virtual machines serve it.
                    format: int32
                    type: integer
                  sshPublicKey:
                    description: Base64 of a line of authorized_keys.
                    type: string
                  storageContainer:
                    description: Where the cloud agent stores the configuration of its virtual machines.
                    type: string
                  vmSize:
                    description: The size of its virtual machines, such as Standard_A2_v2.
                    type: string
                required:
                - sshPublicKey
                - vmSize
                type: object
              controlPlaneEndpoint:
                description: Where the API server is reached. Filled in if the cluster has a load balancer.
                minProperties: 1
                properties:
                  host:
                    description: Its name or address.
                    maxLength: 512
                    minLength: 1
                    type: string
                  port:
                    description: Its port.
                    format: int32
                    maximum: 65535.0
                    minimum: 1.0
                    type: integer
                type: object
              location:
                description: Where the group is.
                type: string
              management:
                description: Whether this is a management cluster. Not used.
                type: boolean
              networkSpec:
                description: The network of a cluster's machines.
                properties:
                  subnets:
                    description: Its subnets. Not used.
                    items:
                      description: A part of a virtual network.
                      properties:
                        cidrBlock:
                          description: Its addresses.
                          type: string
                        id:
                          description: Its ID.
                          type: string
                        name:
                          description: Its name.
                          type: string
                        vnetId:
                          description: The network that it is part of.
                          type: string
                      required:
                      - name
                      - vnetId
                      type: object
                    type: array
                  vnet:
                    description: A virtual network. It is created if it is absent.
                    properties:
                      cidrBlock:
                        description: Its addresses. Not used.
                        type: string
                      group:
                        description: Its group, if not the cluster's.
                        type: string
                      id:
                        description: Its ID. Not used.
                        type: string
                      name:
                        description: Its name at the cloud agent.
                        type: string
                    required:
                    - name
                    type: object
                type: object
              resourceGroup:
                description: The group of all that it creates. The group is created if it is absent.
                type: string
              version:
                description: The Kubernetes version, which picks the load balancer's image.
                type: string
            required:
            - location
            - resourceGroup
            - version
            type: object
          status:
            description: How a workload cluster's infrastructure stands.
            properties:
              bastion:
                description: A jump host. None is ever created.
                properties:
                  availabilityZone:
                    description: Its zone.
                    type: string
                  bootstrapData:
                    description: What it ran at its first boot.
                    type: string
                  id:
                    description: Its ID.
                    type: string
                  identity:
                    description: Its identity.
                    type: string
                  image:
                    description: What a virtual machine boots.
                    properties:
                      gallery:
                        description: The gallery that holds it. Not used.
                        type: string
                      id:
                        description: Its ID. Not used.
                        type: string
                      name:
                        description: >-
                          Its name at the cloud agent. Without one, the name follows from the Kubernetes
                          version.
                        type: string
                      offer:
                        description: Its marketplace offer. Not used.
                        type: string
                      osType:
                        description: Linux, Windows or Windows2022.
                        type: string
                      publisher:
                        description: Who offers it in a marketplace. Not used.
                        type: string
                      resourceGroup:
                        description: The gallery's group. Not used.
                        type: string
                      sku:
                        description: Its edition within the offer. Not used.
                        type: string
                      subscriptionID:
                        description: The gallery's subscription. Not used.
                        type: string
                      version:
                        description: Its version. A load balancer replaces its virtual machines when this changes.
                        type: string
                    required:
                    - osType
                    type: object
                  name:
                    description: Its name.
                    type: string
                  osDisk:
                    description: "The system disk. Not used: the cloud agent makes it from the image."
                    properties:
                      diskSizeGB:
                        description: Its size in gigabytes.
                        format: int32
                        type: integer
                      managedDisk:
                        description: How a disk is stored.
                        properties:
                          storageAccountType:
                            description: The class of storage.
                            type: string
                        required:
                        - storageAccountType
                        type: object
                      name:
                        description: Its name.
                        type: string
                      osType:
                        description: The operating system on it.
                        type: string
                      source:
                        description: What it is copied from.
                        type: string
                    required:
                    - diskSizeGB
                    - name
                    - osType
                    - source
                    type: object
                  vmSize:
                    description: Its size.
                    type: string
                  vmState:
                    description: Its state.
                    type: string
                type: object
              conditions:
                description: How each aspect of it stands.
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
                type: array
              initialization:
                description: How far its first provisioning has come.
                minProperties: 1
                properties:
                  provisioned:
                    description: Whether that is complete.
                    type: boolean
                type: object
              phase:
                description: In one word, such as provisioning or provisioned.
                type: string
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
  labels:
    cluster.x-k8s.io/provider: infrastructure-azurestackhci
    cluster.x-k8s.io/v1beta1: v1beta1
    cluster.x-k8s.io/v1beta2: v1beta2
  name: azurestackhciclustertemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    kind: AzureStackHCIClusterTemplate
    listKind: AzureStackHCIClusterTemplateList
    plural: azurestackhciclustertemplates
    singular: azurestackhciclustertemplate
  scope: Namespaced
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: A pattern for AzureStackHCIClusters.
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
            description: What Cluster API makes copies of.
            properties:
              template:
                description: The object that each copy starts as.
                properties:
                  spec:
                    description: What is wanted of a workload cluster's infrastructure.
                    properties:
                      azureStackHCILoadBalancer:
                        description: A load balancer to create in front of the API servers.
                        properties:
                          image:
                            description: What a virtual machine boots.
                            properties:
                              gallery:
                                description: The gallery that holds it. Not used.
                                type: string
                              id:
                                description: Its ID. Not used.
                                type: string
                              name:
                                description: >-
                                  Its name at the cloud agent. Without one, the name follows from the Kubernetes
                                  version.
                                type: string
                              offer:
                                description: Its marketplace offer. Not used.
                                type: string
                              osType:
                                description: Linux, Windows or Windows2022.
                                type: string
                              publisher:
                                description: Who offers it in a marketplace. Not used.
                                type: string
                              resourceGroup:
                                description: The gallery's group. Not used.
                                type: string
                              sku:
                                description: Its edition within the offer. Not used.
                                type: string
                              subscriptionID:
                                description: The gallery's subscription. Not used.
                                type: string
                              version:
                                description: Its version. A load balancer replaces its virtual machines when this changes.
                                type: string
                            required:
                            - osType
                            type: object
                          replicas:
                            default: 1
                            description: How many virtual machines serve it.
                            format: int32
                            type: integer
                          sshPublicKey:
                            description: Base64 of a line of authorized_keys.
                            type: string
                          storageContainer:
                            description: Where the cloud agent stores the configuration of its virtual machines.
                            type: string
                          vmSize:
                            description: The size of its virtual machines, such as Standard_A2_v2.
                            type: string
                        required:
                        - image
                        - sshPublicKey
                        - vmSize
                        type: object
                      controlPlaneEndpoint:
                        description: Where the API server is reached. Filled in if the cluster has a load balancer.
                        properties:
                          host:
                            description: Its name or address.
                            maxLength: 512
                            type: string
                          port:
                            description: Its port.
                            format: int32
                            type: integer
                        required:
                        - host
                        - port
                        type: object
                      location:
                        description: Where the group is.
                        type: string
                      management:
                        description: Whether this is a management cluster. Not used.
                        type: boolean
                      networkSpec:
                        description: The network of a cluster's machines.
                        properties:
                          subnets:
                            description: Its subnets. Not used.
                            items:
                              description: A part of a virtual network.
                              properties:
                                cidrBlock:
                                  description: Its addresses.
                                  type: string
                                id:
                                  description: Its ID.
                                  type: string
                                name:
                                  description: Its name.
                                  type: string
                                vnetId:
                                  description: The network that it is part of.
                                  type: string
                              required:
                              - name
                              - vnetId
                              type: object
                            type: array
                          vnet:
                            description: A virtual network. It is created if it is absent.
                            properties:
                              cidrBlock:
                                description: Its addresses. Not used.
                                type: string
                              group:
                                description: Its group, if not the cluster's.
                                type: string
                              id:
                                description: Its ID. Not used.
                                type: string
                              name:
                                description: Its name at the cloud agent.
                                type: string
                            required:
                            - name
                            type: object
                        type: object
                      resourceGroup:
                        description: The group of all that it creates. The group is created if it is absent.
                        type: string
                      version:
                        description: The Kubernetes version, which picks the load balancer's image.
                        type: string
                    required:
                    - location
                    - resourceGroup
                    - version
                    type: object
                required:
                - spec
                type: object
            required:
            - template
            type: object
        type: object
    served: true
    storage: false
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: A pattern for AzureStackHCIClusters.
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
            description: What Cluster API makes copies of.
            properties:
              template:
                description: The object that each copy starts as.
                properties:
                  spec:
                    description: What is wanted of a workload cluster's infrastructure.
                    properties:
                      azureStackHCILoadBalancer:
                        description: A load balancer to create in front of the API servers.
                        properties:
                          image:
                            description: What a virtual machine boots.
                            properties:
                              gallery:
                                description: The gallery that holds it. Not used.
                                type: string
                              id:
                                description: Its ID. Not used.
                                type: string
                              name:
                                description: >-
                                  Its name at the cloud agent. Without one, the name follows from the Kubernetes
                                  version.
                                type: string
                              offer:
                                description: Its marketplace offer. Not used.
                                type: string
                              osType:
                                description: Linux, Windows or Windows2022.
                                type: string
                              publisher:
                                description: Who offers it in a marketplace. Not used.
                                type: string
                              resourceGroup:
                                description: The gallery's group. Not used.
                                type: string
                              sku:
                                description: Its edition within the offer. Not used.
                                type: string
                              subscriptionID:
                                description: The gallery's subscription. Not used.
                                type: string
                              version:
                                description: Its version. A load balancer replaces its virtual machines when this changes.
                                type: string
                            required:
                            - osType
                            type: object
                          replicas:
                            default: 1
                            description: How many virtual machines serve it.
                            format: int32
                            type: integer
                          sshPublicKey:
                            description: Base64 of a line of authorized_keys.
                            type: string
                          storageContainer:
                            description: Where the cloud agent stores the configuration of its virtual machines.
                            type: string
                          vmSize:
                            description: The size of its virtual machines, such as Standard_A2_v2.
                            type: string
                        required:
                        - sshPublicKey
                        - vmSize
                        type: object
                      controlPlaneEndpoint:
                        description: Where the API server is reached. Filled in if the cluster has a load balancer.
                        minProperties: 1
                        properties:
                          host:
                            description: Its name or address.
                            maxLength: 512
                            minLength: 1
                            type: string
                          port:
                            description: Its port.
                            format: int32
                            maximum: 65535.0
                            minimum: 1.0
                            type: integer
                        type: object
                      location:
                        description: Where the group is.
                        type: string
                      management:
                        description: Whether this is a management cluster. Not used.
                        type: boolean
                      networkSpec:
                        description: The network of a cluster's machines.
                        properties:
                          subnets:
                            description: Its subnets. Not used.
                            items:
                              description: A part of a virtual network.
                              properties:
                                cidrBlock:
                                  description: Its addresses.
                                  type: string
                                id:
                                  description: Its ID.
                                  type: string
                                name:
                                  description: Its name.
                                  type: string
                                vnetId:
                                  description: The network that it is part of.
                                  type: string
                              required:
                              - name
                              - vnetId
                              type: object
                            type: array
                          vnet:
                            description: A virtual network. It is created if it is absent.
                            properties:
                              cidrBlock:
                                description: Its addresses. Not used.
                                type: string
                              group:
                                description: Its group, if not the cluster's.
                                type: string
                              id:
                                description: Its ID. Not used.
                                type: string
                              name:
                                description: Its name at the cloud agent.
                                type: string
                            required:
                            - name
                            type: object
                        type: object
                      resourceGroup:
                        description: The group of all that it creates. The group is created if it is absent.
                        type: string
                      version:
                        description: The Kubernetes version, which picks the load balancer's image.
                        type: string
                    required:
                    - location
                    - resourceGroup
                    - version
                    type: object
                required:
                - spec
                type: object
            required:
            - template
            type: object
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/provider: infrastructure-azurestackhci
    cluster.x-k8s.io/v1beta1: v1beta1
    cluster.x-k8s.io/v1beta2: v1beta2
  name: azurestackhcimachines.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: AzureStackHCIMachine
    listKind: AzureStackHCIMachineList
    plural: azurestackhcimachines
    singular: azurestackhcimachine
  scope: Namespaced
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: The infrastructure of a Cluster API Machine on Azure Stack HCI.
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
            description: What is wanted of a Cluster API machine.
            properties:
              additionalSSHKeys:
                description: More keys, each encoded like sshPublicKey.
                items:
                  type: string
                type: array
              allocatePublicIP:
                description: Whether it gets a public address. Not used.
                type: boolean
              availabilitySetName:
                description: The availability set that it joins.
                type: string
              availabilityZone:
                description: The zone to run in. Not used.
                properties:
                  enabled:
                    description: Whether zones apply.
                    type: boolean
                  id:
                    description: Which zone.
                    type: string
                type: object
              gpuCount:
                description: How many GPUs it gets.
                format: int32
                type: integer
              image:
                description: What a virtual machine boots.
                properties:
                  gallery:
                    description: The gallery that holds it. Not used.
                    type: string
                  id:
                    description: Its ID. Not used.
                    type: string
                  name:
                    description: >-
                      Its name at the cloud agent. Without one, the name follows from the Kubernetes
                      version.
                    type: string
                  offer:
                    description: Its marketplace offer. Not used.
                    type: string
                  osType:
                    description: Linux, Windows or Windows2022.
                    type: string
                  publisher:
                    description: Who offers it in a marketplace. Not used.
                    type: string
                  resourceGroup:
                    description: The gallery's group. Not used.
                    type: string
                  sku:
                    description: Its edition within the offer. Not used.
                    type: string
                  subscriptionID:
                    description: The gallery's subscription. Not used.
                    type: string
                  version:
                    description: Its version. A load balancer replaces its virtual machines when this changes.
                    type: string
                required:
                - osType
                type: object
              location:
                description: Where it runs.
                type: string
              networkInterfaces:
                description: Its network cards. It gets one if none is listed.
                items:
                  description: A network card.
                  properties:
                    ipConfigurations:
                      description: Its addresses.
                      items:
                        description: One address of a network card.
                        properties:
                          allocation:
                            description: How the address is assigned, as the cloud agent numbers the methods.
                            format: int32
                            type: integer
                          gateway:
                            description: Its default router.
                            type: string
                          ipAddress:
                            description: A fixed address.
                            type: string
                          name:
                            description: Its name.
                            type: string
                          prefixLength:
                            description: The length of its prefix.
                            type: string
                          primary:
                            description: Whether this is the address that joins the load balancer's pools.
                            type: boolean
                          subnetId:
                            description: The subnet that it is in.
                            type: string
                        type: object
                      type: array
                    name:
                      description: Its name.
                      type: string
                  type: object
                type: array
              osDisk:
                description: "The system disk. Not used: the cloud agent makes it from the image."
                properties:
                  diskSizeGB:
                    description: Its size in gigabytes.
                    format: int32
                    type: integer
                  managedDisk:
                    description: How a disk is stored.
                    properties:
                      storageAccountType:
                        description: The class of storage.
                        type: string
                    required:
                    - storageAccountType
                    type: object
                  name:
                    description: Its name.
                    type: string
                  osType:
                    description: The operating system on it.
                    type: string
                  source:
                    description: What it is copied from.
                    type: string
                required:
                - diskSizeGB
                - managedDisk
                - name
                - osType
                - source
                type: object
              placementGroupName:
                description: The placement group that it joins.
                type: string
              providerID:
                description: The provider ID of its Node. Rackwright fills it in.
                type: string
              sshPublicKey:
                description: Base64 of a line of authorized_keys.
                type: string
              storageContainer:
                description: Where the cloud agent stores its configuration.
                type: string
              vmSize:
                description: One of the cloud agent's sizes, such as Standard_A4_v2.
                type: string
            required:
            - location
            - sshPublicKey
            - vmSize
            type: object
          status:
            description: How a machine or a virtual machine stands.
            properties:
              addresses:
                description: Where it can be reached.
                items:
                  description: One way to reach a machine.
                  properties:
                    address:
                      description: The address or name.
                      type: string
                    type:
                      description: What sort of address, such as InternalIP.
                      type: string
                  required:
                  - address
                  - type
                  type: object
                type: array
              conditions:
                description: How each aspect of it stands.
                items:
                  description: One aspect of how an object is doing.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      maxLength: 10240
                      minLength: 1
                      type: string
                    reason:
                      description: Why, in one CamelCase word.
                      maxLength: 256
                      minLength: 1
                      type: string
                    severity:
                      description: How bad it is that it does not hold.
                      maxLength: 32
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Which aspect.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - lastTransitionTime
                  - status
                  - type
                  type: object
                type: array
              failureMessage:
                description: The same, for people.
                type: string
              failureReason:
                description: Why it has failed for good, in one word.
                type: string
              ready:
                description: Whether the virtual machine can be used.
                type: boolean
              vmState:
                description: The state that the cloud agent reports for it.
                type: string
            type: object
        type: object
    served: true
    storage: false
    subresources:
      status: {}
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: The infrastructure of a Cluster API Machine on Azure Stack HCI.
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
            description: What is wanted of a Cluster API machine.
            properties:
              additionalSSHKeys:
                description: More keys, each encoded like sshPublicKey.
                items:
                  type: string
                type: array
              allocatePublicIP:
                description: Whether it gets a public address. Not used.
                type: boolean
              availabilitySetName:
                description: The availability set that it joins.
                type: string
              availabilityZone:
                description: The zone to run in. Not used.
                properties:
                  enabled:
                    description: Whether zones apply.
                    type: boolean
                  id:
                    description: Which zone.
                    type: string
                type: object
              gpuCount:
                description: How many GPUs it gets.
                format: int32
                type: integer
              image:
                description: What a virtual machine boots.
                properties:
                  gallery:
                    description: The gallery that holds it. Not used.
                    type: string
                  id:
                    description: Its ID. Not used.
                    type: string
                  name:
                    description: >-
                      Its name at the cloud agent. Without one, the name follows from the Kubernetes
                      version.
                    type: string
                  offer:
                    description: Its marketplace offer. Not used.
                    type: string
                  osType:
                    description: Linux, Windows or Windows2022.
                    type: string
                  publisher:
                    description: Who offers it in a marketplace. Not used.
                    type: string
                  resourceGroup:
                    description: The gallery's group. Not used.
                    type: string
                  sku:
                    description: Its edition within the offer. Not used.
                    type: string
                  subscriptionID:
                    description: The gallery's subscription. Not used.
                    type: string
                  version:
                    description: Its version. A load balancer replaces its virtual machines when this changes.
                    type: string
                required:
                - osType
                type: object
              location:
                description: Where it runs.
                type: string
              networkInterfaces:
                description: Its network cards. It gets one if none is listed.
                items:
                  description: A network card.
                  properties:
                    ipConfigurations:
                      description: Its addresses.
                      items:
                        description: One address of a network card.
                        properties:
                          allocation:
                            description: How the address is assigned, as the cloud agent numbers the methods.
                            format: int32
                            type: integer
                          gateway:
                            description: Its default router.
                            type: string
                          ipAddress:
                            description: A fixed address.
                            type: string
                          name:
                            description: Its name.
                            type: string
                          prefixLength:
                            description: The length of its prefix.
                            type: string
                          primary:
                            description: Whether this is the address that joins the load balancer's pools.
                            type: boolean
                          subnetId:
                            description: The subnet that it is in.
                            type: string
                        type: object
                      type: array
                    name:
                      description: Its name.
                      type: string
                  type: object
                type: array
              osDisk:
                description: "The system disk. Not used: the cloud agent makes it from the image."
                properties:
                  diskSizeGB:
                    description: Its size in gigabytes.
                    format: int32
                    type: integer
                  managedDisk:
                    description: How a disk is stored.
                    properties:
                      storageAccountType:
                        description: The class of storage.
                        type: string
                    required:
                    - storageAccountType
                    type: object
                  name:
                    description: Its name.
                    type: string
                  osType:
                    description: The operating system on it.
                    type: string
                  source:
                    description: What it is copied from.
                    type: string
                required:
                - diskSizeGB
                - name
                - osType
                - source
                type: object
              placementGroupName:
                description: The placement group that it joins.
                type: string
              providerID:
                description: The provider ID of its Node. Rackwright fills it in.
                type: string
              sshPublicKey:
                description: Base64 of a line of authorized_keys.
                type: string
              storageContainer:
                description: Where the cloud agent stores its configuration.
                type: string
              vmSize:
                description: One of the cloud agent's sizes, such as Standard_A4_v2.
                type: string
            required:
            - location
            - sshPublicKey
            - vmSize
            type: object
          status:
            description: How a machine or a virtual machine stands.
            properties:
              addresses:
                description: Where it can be reached.
                items:
                  description: One way to reach a machine.
                  properties:
                    address:
                      description: The address or name.
                      type: string
                    type:
                      description: What sort of address, such as InternalIP.
                      type: string
                  required:
                  - address
                  - type
                  type: object
                type: array
              conditions:
                description: How each aspect of it stands.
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
                type: array
              initialization:
                description: How far its first provisioning has come.
                minProperties: 1
                properties:
                  provisioned:
                    description: Whether that is complete.
                    type: boolean
                type: object
              ready:
                description: Whether the virtual machine can be used.
                type: boolean
              vmState:
                description: The state that the cloud agent reports for it.
                type: string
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
  labels:
    cluster.x-k8s.io/provider: infrastructure-azurestackhci
    cluster.x-k8s.io/v1beta1: v1beta1
    cluster.x-k8s.io/v1beta2: v1beta2
  name: azurestackhcimachinetemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: AzureStackHCIMachineTemplate
    listKind: AzureStackHCIMachineTemplateList
    plural: azurestackhcimachinetemplates
    singular: azurestackhcimachinetemplate
  scope: Namespaced
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: A pattern for AzureStackHCIMachines.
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
            description: What Cluster API makes copies of.
            properties:
              template:
                description: The object that each copy starts as.
                properties:
                  spec:
                    description: What is wanted of a Cluster API machine.
                    properties:
                      additionalSSHKeys:
                        description: More keys, each encoded like sshPublicKey.
                        items:
                          type: string
                        type: array
                      allocatePublicIP:
                        description: Whether it gets a public address. Not used.
                        type: boolean
                      availabilitySetName:
                        description: The availability set that it joins.
                        type: string
                      availabilityZone:
                        description: The zone to run in. Not used.
                        properties:
                          enabled:
                            description: Whether zones apply.
                            type: boolean
                          id:
                            description: Which zone.
                            type: string
                        type: object
                      gpuCount:
                        description: How many GPUs it gets.
                        format: int32
                        type: integer
                      image:
                        description: What a virtual machine boots.
                        properties:
                          gallery:
                            description: The gallery that holds it. Not used.
                            type: string
                          id:
                            description: Its ID. Not used.
                            type: string
                          name:
                            description: >-
                              Its name at the cloud agent. Without one, the name follows from the Kubernetes
                              version.
                            type: string
                          offer:
                            description: Its marketplace offer. Not used.
                            type: string
                          osType:
                            description: Linux, Windows or Windows2022.
                            type: string
                          publisher:
                            description: Who offers it in a marketplace. Not used.
                            type: string
                          resourceGroup:
                            description: The gallery's group. Not used.
                            type: string
                          sku:
                            description: Its edition within the offer. Not used.
                            type: string
                          subscriptionID:
                            description: The gallery's subscription. Not used.
                            type: string
                          version:
                            description: Its version. A load balancer replaces its virtual machines when this changes.
                            type: string
                        required:
                        - osType
                        type: object
                      location:
                        description: Where it runs.
                        type: string
                      networkInterfaces:
                        description: Its network cards. It gets one if none is listed.
                        items:
                          description: A network card.
                          properties:
                            ipConfigurations:
                              description: Its addresses.
                              items:
                                description: One address of a network card.
                                properties:
                                  allocation:
                                    description: How the address is assigned, as the cloud agent numbers the methods.
                                    format: int32
                                    type: integer
                                  gateway:
                                    description: Its default router.
                                    type: string
                                  ipAddress:
                                    description: A fixed address.
                                    type: string
                                  name:
                                    description: Its name.
                                    type: string
                                  prefixLength:
                                    description: The length of its prefix.
                                    type: string
                                  primary:
                                    description: Whether this is the address that joins the load balancer's pools.
                                    type: boolean
                                  subnetId:
                                    description: The subnet that it is in.
                                    type: string
                                type: object
                              type: array
                            name:
                              description: Its name.
                              type: string
                          type: object
                        type: array
                      osDisk:
                        description: "The system disk. Not used: the cloud agent makes it from the image."
                        properties:
                          diskSizeGB:
                            description: Its size in gigabytes.
                            format: int32
                            type: integer
                          managedDisk:
                            description: How a disk is stored.
                            properties:
                              storageAccountType:
                                description: The class of storage.
                                type: string
                            required:
                            - storageAccountType
                            type: object
                          name:
                            description: Its name.
                            type: string
                          osType:
                            description: The operating system on it.
                            type: string
                          source:
                            description: What it is copied from.
                            type: string
                        required:
                        - diskSizeGB
                        - managedDisk
                        - name
                        - osType
                        - source
                        type: object
                      placementGroupName:
                        description: The placement group that it joins.
                        type: string
                      providerID:
                        description: The provider ID of its Node. Rackwright fills it in.
                        type: string
                      sshPublicKey:
                        description: Base64 of a line of authorized_keys.
                        type: string
                      storageContainer:
                        description: Where the cloud agent stores its configuration.
                        type: string
                      vmSize:
                        description: One of the cloud agent's sizes, such as Standard_A4_v2.
                        type: string
                    required:
                    - location
                    - sshPublicKey
                    - vmSize
                    type: object
                required:
                - spec
                type: object
            required:
            - template
            type: object
        type: object
    served: true
    storage: false
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: A pattern for AzureStackHCIMachines.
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
            description: What Cluster API makes copies of.
            properties:
              template:
                description: The object that each copy starts as.
                properties:
                  spec:
                    description: What is wanted of a Cluster API machine.
                    properties:
                      additionalSSHKeys:
                        description: More keys, each encoded like sshPublicKey.
                        items:
                          type: string
                        type: array
                      allocatePublicIP:
                        description: Whether it gets a public address. Not used.
                        type: boolean
                      availabilitySetName:
                        description: The availability set that it joins.
                        type: string
                      availabilityZone:
                        description: The zone to run in. Not used.
                        properties:
                          enabled:
                            description: Whether zones apply.
                            type: boolean
                          id:
                            description: Which zone.
                            type: string
                        type: object
                      gpuCount:
                        description: How many GPUs it gets.
                        format: int32
                        type: integer
                      image:
                        description: What a virtual machine boots.
                        properties:
                          gallery:
                            description: The gallery that holds it. Not used.
                            type: string
                          id:
                            description: Its ID. Not used.
                            type: string
                          name:
                            description: >-
                              Its name at the cloud agent. Without one, the name follows from the Kubernetes
                              version.
                            type: string
                          offer:
                            description: Its marketplace offer. Not used.
                            type: string
                          osType:
                            description: Linux, Windows or Windows2022.
                            type: string
                          publisher:
                            description: Who offers it in a marketplace. Not used.
                            type: string
                          resourceGroup:
                            description: The gallery's group. Not used.
                            type: string
                          sku:
                            description: Its edition within the offer. Not used.
                            type: string
                          subscriptionID:
                            description: The gallery's subscription. Not used.
                            type: string
                          version:
                            description: Its version. A load balancer replaces its virtual machines when this changes.
                            type: string
                        required:
                        - osType
                        type: object
                      location:
                        description: Where it runs.
                        type: string
                      networkInterfaces:
                        description: Its network cards. It gets one if none is listed.
                        items:
                          description: A network card.
                          properties:
                            ipConfigurations:
                              description: Its addresses.
                              items:
                                description: One address of a network card.
                                properties:
                                  allocation:
                                    description: How the address is assigned, as the cloud agent numbers the methods.
                                    format: int32
                                    type: integer
                                  gateway:
                                    description: Its default router.
                                    type: string
                                  ipAddress:
                                    description: A fixed address.
                                    type: string
                                  name:
                                    description: Its name.
                                    type: string
                                  prefixLength:
                                    description: The length of its prefix.
                                    type: string
                                  primary:
                                    description: Whether this is the address that joins the load balancer's pools.
                                    type: boolean
                                  subnetId:
                                    description: The subnet that it is in.
                                    type: string
                                type: object
                              type: array
                            name:
                              description: Its name.
                              type: string
                          type: object
                        type: array
                      osDisk:
                        description: "The system disk. Not used: the cloud agent makes it from the image."
                        properties:
                          diskSizeGB:
                            description: Its size in gigabytes.
                            format: int32
                            type: integer
                          managedDisk:
                            description: How a disk is stored.
                            properties:
                              storageAccountType:
                                description: The class of storage.
                                type: string
                            required:
                            - storageAccountType
                            type: object
                          name:
                            description: Its name.
                            type: string
                          osType:
                            description: The operating system on it.
                            type: string
                          source:
                            description: What it is copied from.
                            type: string
                        required:
                        - diskSizeGB
                        - name
                        - osType
                        - source
                        type: object
                      placementGroupName:
                        description: The placement group that it joins.
                        type: string
                      providerID:
                        description: The provider ID of its Node. Rackwright fills it in.
                        type: string
                      sshPublicKey:
                        description: Base64 of a line of authorized_keys.
                        type: string
                      storageContainer:
                        description: Where the cloud agent stores its configuration.
                        type: string
                      vmSize:
                        description: One of the cloud agent's sizes, such as Standard_A4_v2.
                        type: string
                    required:
                    - location
                    - sshPublicKey
                    - vmSize
                    type: object
                required:
                - spec
                type: object
            required:
            - template
            type: object
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/provider: infrastructure-azurestackhci
    cluster.x-k8s.io/v1beta1: v1beta1
    cluster.x-k8s.io/v1beta2: v1beta2
  name: azurestackhcivirtualmachines.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: AzureStackHCIVirtualMachine
    listKind: AzureStackHCIVirtualMachineList
    plural: azurestackhcivirtualmachines
    singular: azurestackhcivirtualmachine
  scope: Namespaced
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: A virtual machine on Azure Stack HCI, with its NIC and disk.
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
            description: What is wanted of a virtual machine.
            properties:
              additionalSSHKeys:
                description: More keys, each encoded like sshPublicKey.
                items:
                  type: string
                type: array
              availabilitySetName:
                description: The availability set that it joins.
                type: string
              availabilityZone:
                description: The zone to run in. Not used.
                properties:
                  enabled:
                    description: Whether zones apply.
                    type: boolean
                  id:
                    description: Which zone.
                    type: string
                type: object
              backendPoolNames:
                description: The load balancer pools that it joins.
                items:
                  type: string
                type: array
              bootstrapData:
                description: Base64 of what it runs at its first boot. Rackwright never writes this.
                type: string
              clusterName:
                description: The cluster that it belongs to.
                type: string
              gpuCount:
                description: How many GPUs it gets.
                format: int32
                type: integer
              identity:
                description: Its identity. Not used.
                type: string
              image:
                description: What a virtual machine boots.
                properties:
                  gallery:
                    description: The gallery that holds it. Not used.
                    type: string
                  id:
                    description: Its ID. Not used.
                    type: string
                  name:
                    description: >-
                      Its name at the cloud agent. Without one, the name follows from the Kubernetes
                      version.
                    type: string
                  offer:
                    description: Its marketplace offer. Not used.
                    type: string
                  osType:
                    description: Linux, Windows or Windows2022.
                    type: string
                  publisher:
                    description: Who offers it in a marketplace. Not used.
                    type: string
                  resourceGroup:
                    description: The gallery's group. Not used.
                    type: string
                  sku:
                    description: Its edition within the offer. Not used.
                    type: string
                  subscriptionID:
                    description: The gallery's subscription. Not used.
                    type: string
                  version:
                    description: Its version. A load balancer replaces its virtual machines when this changes.
                    type: string
                required:
                - osType
                type: object
              location:
                description: Where it runs.
                type: string
              networkInterfaces:
                description: Its network cards. It gets one if none is listed.
                items:
                  description: A network card.
                  properties:
                    ipConfigurations:
                      description: Its addresses.
                      items:
                        description: One address of a network card.
                        properties:
                          allocation:
                            description: How the address is assigned, as the cloud agent numbers the methods.
                            format: int32
                            type: integer
                          gateway:
                            description: Its default router.
                            type: string
                          ipAddress:
                            description: A fixed address.
                            type: string
                          name:
                            description: Its name.
                            type: string
                          prefixLength:
                            description: The length of its prefix.
                            type: string
                          primary:
                            description: Whether this is the address that joins the load balancer's pools.
                            type: boolean
                          subnetId:
                            description: The subnet that it is in.
                            type: string
                        type: object
                      type: array
                    name:
                      description: Its name.
                      type: string
                  type: object
                type: array
              osDisk:
                description: "The system disk. Not used: the cloud agent makes it from the image."
                properties:
                  diskSizeGB:
                    description: Its size in gigabytes.
                    format: int32
                    type: integer
                  managedDisk:
                    description: How a disk is stored.
                    properties:
                      storageAccountType:
                        description: The class of storage.
                        type: string
                    required:
                    - storageAccountType
                    type: object
                  name:
                    description: Its name.
                    type: string
                  osType:
                    description: The operating system on it.
                    type: string
                  source:
                    description: What it is copied from.
                    type: string
                required:
                - diskSizeGB
                - managedDisk
                - name
                - osType
                - source
                type: object
              placementGroupName:
                description: The placement group that it joins.
                type: string
              resourceGroup:
                description: The group that it is created in.
                type: string
              sshPublicKey:
                description: Base64 of a line of authorized_keys.
                type: string
              storageContainer:
                description: Where the cloud agent stores its configuration.
                type: string
              subnetName:
                description: Its subnet. Not used.
                type: string
              vmSize:
                description: One of the cloud agent's sizes, such as Standard_A4_v2.
                type: string
              vnetName:
                description: The network that it is attached to.
                type: string
            required:
            - clusterName
            - image
            - location
            - resourceGroup
            - sshPublicKey
            - subnetName
            - vmSize
            - vnetName
            type: object
          status:
            description: How a machine or a virtual machine stands.
            properties:
              addresses:
                description: Where it can be reached.
                items:
                  description: One way to reach a machine.
                  properties:
                    address:
                      description: The address or name.
                      type: string
                    type:
                      description: What sort of address, such as InternalIP.
                      type: string
                  required:
                  - address
                  - type
                  type: object
                type: array
              conditions:
                description: How each aspect of it stands.
                items:
                  description: One aspect of how an object is doing.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      maxLength: 10240
                      minLength: 1
                      type: string
                    reason:
                      description: Why, in one CamelCase word.
                      maxLength: 256
                      minLength: 1
                      type: string
                    severity:
                      description: How bad it is that it does not hold.
                      maxLength: 32
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Which aspect.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - lastTransitionTime
                  - status
                  - type
                  type: object
                type: array
              failureMessage:
                description: The same, for people.
                type: string
              failureReason:
                description: Why it has failed for good, in one word.
                type: string
              ready:
                description: Whether the virtual machine can be used.
                type: boolean
              vmState:
                description: The state that the cloud agent reports for it.
                type: string
            type: object
        type: object
    served: true
    storage: false
    subresources:
      status: {}
  - name: v1beta2
    schema:
      openAPIV3Schema:
        description: A virtual machine on Azure Stack HCI, with its NIC and disk.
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
            description: What is wanted of a virtual machine.
            properties:
              additionalSSHKeys:
                description: More keys, each encoded like sshPublicKey.
                items:
                  type: string
                type: array
              availabilitySetName:
                description: The availability set that it joins.
                type: string
              availabilityZone:
                description: The zone to run in. Not used.
                properties:
                  enabled:
                    description: Whether zones apply.
                    type: boolean
                  id:
                    description: Which zone.
                    type: string
                type: object
              backendPoolNames:
                description: The load balancer pools that it joins.
                items:
                  type: string
                type: array
              bootstrapData:
                description: Base64 of what it runs at its first boot. Rackwright never writes this.
                type: string
              clusterName:
                description: The cluster that it belongs to.
                type: string
              gpuCount:
                description: How many GPUs it gets.
                format: int32
                type: integer
              identity:
                description: Its identity. Not used.
                type: string
              image:
                description: What a virtual machine boots.
                properties:
                  gallery:
                    description: The gallery that holds it. Not used.
                    type: string
                  id:
                    description: Its ID. Not used.
                    type: string
                  name:
                    description: >-
                      Its name at the cloud agent. Without one, the name follows from the Kubernetes
                      version.
                    type: string
                  offer:
                    description: Its marketplace offer. Not used.
                    type: string
                  osType:
                    description: Linux, Windows or Windows2022.
                    type: string
                  publisher:
                    description: Who offers it in a marketplace. Not used.
                    type: string
                  resourceGroup:
                    description: The gallery's group. Not used.
                    type: string
                  sku:
                    description: Its edition within the offer. Not used.
                    type: string
                  subscriptionID:
                    description: The gallery's subscription. Not used.
                    type: string
                  version:
                    description: Its version. A load balancer replaces its virtual machines when this changes.
                    type: string
                required:
                - osType
                type: object
              location:
                description: Where it runs.
                type: string
              networkInterfaces:
                description: Its network cards. It gets one if none is listed.
                items:
                  description: A network card.
                  properties:
                    ipConfigurations:
                      description: Its addresses.
                      items:
                        description: One address of a network card.
                        properties:
                          allocation:
                            description: How the address is assigned, as the cloud agent numbers the methods.
                            format: int32
                            type: integer
                          gateway:
                            description: Its default router.
                            type: string
                          ipAddress:
                            description: A fixed address.
                            type: string
                          name:
                            description: Its name.
                            type: string
                          prefixLength:
                            description: The length of its prefix.
                            type: string
                          primary:
                            description: Whether this is the address that joins the load balancer's pools.
                            type: boolean
                          subnetId:
                            description: The subnet that it is in.
                            type: string
                        type: object
                      type: array
                    name:
                      description: Its name.
                      type: string
                  type: object
                type: array
              osDisk:
                description: "The system disk. Not used: the cloud agent makes it from the image."
                properties:
                  diskSizeGB:
                    description: Its size in gigabytes.
                    format: int32
                    type: integer
                  managedDisk:
                    description: How a disk is stored.
                    properties:
                      storageAccountType:
                        description: The class of storage.
                        type: string
                    required:
                    - storageAccountType
                    type: object
                  name:
                    description: Its name.
                    type: string
                  osType:
                    description: The operating system on it.
                    type: string
                  source:
                    description: What it is copied from.
                    type: string
                required:
                - diskSizeGB
                - name
                - osType
                - source
                type: object
              placementGroupName:
                description: The placement group that it joins.
                type: string
              resourceGroup:
                description: The group that it is created in.
                type: string
              sshPublicKey:
                description: Base64 of a line of authorized_keys.
                type: string
              storageContainer:
                description: Where the cloud agent stores its configuration.
                type: string
              subnetName:
                description: Its subnet. Not used.
                type: string
              vmSize:
                description: One of the cloud agent's sizes, such as Standard_A4_v2.
                type: string
              vnetName:
                description: The network that it is attached to.
                type: string
            required:
            - clusterName
            - location
            - resourceGroup
            - sshPublicKey
            - subnetName
            - vmSize
            - vnetName
            type: object
          status:
            description: How a machine or a virtual machine stands.
            properties:
              addresses:
                description: Where it can be reached.
                items:
                  description: One way to reach a machine.
                  properties:
                    address:
                      description: The address or name.
                      type: string
                    type:
                      description: What sort of address, such as InternalIP.
                      type: string
                  required:
                  - address
                  - type
                  type: object
                type: array
              conditions:
                description: How each aspect of it stands.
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
                type: array
              failureMessage:
                description: The same, for people.
                type: string
              failureReason:
                description: Why it has failed for good, in one word.
                type: string
              ready:
                description: Whether the virtual machine can be used.
                type: boolean
              vmState:
                description: The state that the cloud agent reports for it.
                type: string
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
  labels:
    cluster.x-k8s.io/provider: infrastructure-azurestackhci
    cluster.x-k8s.io/v1beta1: v1beta1
    cluster.x-k8s.io/v1beta2: v1beta2
  name: azurestackhciloadbalancers.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: AzureStackHCILoadBalancer
    listKind: AzureStackHCILoadBalancerList
    plural: azurestackhciloadbalancers
    singular: azurestackhciloadbalancer
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.address
      name: IP
      type: string
    - jsonPath: .status.port
      name: Port
      type: integer
    - jsonPath: .spec.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.replicas
      name: Created
      type: integer
    - jsonPath: .status.readyReplicas
      name: Ready
      type: integer
    - jsonPath: .status.failedReplicas
      name: Unavailable
      type: integer
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A load balancer in front of a cluster's API servers on Azure Stack HCI.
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
            description: What is wanted of a load balancer.
            properties:
              image:
                description: What a virtual machine boots.
                properties:
                  gallery:
                    description: The gallery that holds it. Not used.
                    type: string
                  id:
                    description: Its ID. Not used.
                    type: string
                  name:
                    description: >-
                      Its name at the cloud agent. Without one, the name follows from the Kubernetes
                      version.
                    type: string
                  offer:
                    description: Its marketplace offer. Not used.
                    type: string
                  osType:
                    description: Linux, Windows or Windows2022.
                    type: string
                  publisher:
                    description: Who offers it in a marketplace. Not used.
                    type: string
                  resourceGroup:
                    description: The gallery's group. Not used.
                    type: string
                  sku:
                    description: Its edition within the offer. Not used.
                    type: string
                  subscriptionID:
                    description: The gallery's subscription. Not used.
                    type: string
                  version:
                    description: Its version. A load balancer replaces its virtual machines when this changes.
                    type: string
                required:
                - osType
                type: object
              replicas:
                default: 1
                description: How many virtual machines serve it.
                format: int32
                type: integer
              sshPublicKey:
                description: Base64 of a line of authorized_keys.
                type: string
              storageContainer:
                description: Where the cloud agent stores the configuration of its virtual machines.
                type: string
              vmSize:
                description: The size of its virtual machines, such as Standard_A2_v2.
                type: string
            required:
            - image
            - sshPublicKey
            - vmSize
            type: object
          status:
            description: How a load balancer stands.
            properties:
              address:
                description: Where it listens.
                type: string
              conditions:
                description: How each aspect of it stands.
                items:
                  description: One aspect of how an object is doing.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      maxLength: 10240
                      minLength: 1
                      type: string
                    reason:
                      description: Why, in one CamelCase word.
                      maxLength: 256
                      minLength: 1
                      type: string
                    severity:
                      description: How bad it is that it does not hold.
                      maxLength: 32
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Which aspect.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - lastTransitionTime
                  - status
                  - type
                  type: object
                type: array
              errorMessage:
                description: The same, for people.
                type: string
              errorReason:
                description: Why it has failed, in one word.
                type: string
              failedReplicas:
                description: How many of them have failed.
                format: int32
                type: integer
              phase:
                description: In one word, such as provisioned or upgrading.
                type: string
              port:
                description: The port that it listens on.
                format: int32
                type: integer
              ready:
                description: Whether it has an address and serves.
                type: boolean
              readyReplicas:
                description: How many of them serve.
                format: int32
                type: integer
              replicas:
                description: How many virtual machines it has.
                format: int32
                type: integer
              selector:
                description: The label selector that finds them.
                type: string
            type: object
        type: object
    served: true
    storage: false
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.address
      name: IP
      type: string
    - jsonPath: .status.port
      name: Port
      type: integer
    - jsonPath: .spec.replicas
      name: Replicas
      type: integer
    - jsonPath: .status.replicas
      name: Created
      type: integer
    - jsonPath: .status.readyReplicas
      name: Ready
      type: integer
    - jsonPath: .status.failedReplicas
      name: Unavailable
      type: integer
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: A load balancer in front of a cluster's API servers on Azure Stack HCI.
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
            description: What is wanted of a load balancer.
            properties:
              image:
                description: What a virtual machine boots.
                properties:
                  gallery:
                    description: The gallery that holds it. Not used.
                    type: string
                  id:
                    description: Its ID. Not used.
                    type: string
                  name:
                    description: >-
                      Its name at the cloud agent. Without one, the name follows from the Kubernetes
                      version.
                    type: string
                  offer:
                    description: Its marketplace offer. Not used.
                    type: string
                  osType:
                    description: Linux, Windows or Windows2022.
                    type: string
                  publisher:
                    description: Who offers it in a marketplace. Not used.
                    type: string
                  resourceGroup:
                    description: The gallery's group. Not used.
                    type: string
                  sku:
                    description: Its edition within the offer. Not used.
                    type: string
                  subscriptionID:
                    description: The gallery's subscription. Not used.
                    type: string
                  version:
                    description: Its version. A load balancer replaces its virtual machines when this changes.
                    type: string
                required:
                - osType
                type: object
              replicas:
                default: 1
                description: How many virtual machines serve it.
                format: int32
                type: integer
              sshPublicKey:
                description: Base64 of a line of authorized_keys.
                type: string
              storageContainer:
                description: Where the cloud agent stores the configuration of its virtual machines.
                type: string
              vmSize:
                description: The size of its virtual machines, such as Standard_A2_v2.
                type: string
            required:
            - sshPublicKey
            - vmSize
            type: object
          status:
            description: How a load balancer stands.
            properties:
              address:
                description: Where it listens.
                type: string
              conditions:
                description: How each aspect of it stands.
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
                type: array
              errorMessage:
                description: The same, for people.
                type: string
              errorReason:
                description: Why it has failed, in one word.
                type: string
              failedReplicas:
                description: How many of them have failed.
                format: int32
                type: integer
              phase:
                description: In one word, such as provisioned or upgrading.
                type: string
              port:
                description: The port that it listens on.
                format: int32
                type: integer
              ready:
                description: Whether it has an address and serves.
                type: boolean
              readyReplicas:
                description: How many of them serve.
                format: int32
                type: integer
              replicas:
                description: How many virtual machines it has.
                format: int32
                type: integer
              selector:
                description: The label selector that finds them.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/provider: infrastructure-azurestackhci
    cluster.x-k8s.io/v1alpha3: v1alpha3
  name: loadbalancers.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    kind: LoadBalancer
    listKind: LoadBalancerList
    plural: loadbalancers
    singular: loadbalancer
  scope: Namespaced
  versions:
  - name: v1alpha3
    schema:
      openAPIV3Schema:
        description: A load balancer in front of a cluster's API servers on Azure Stack HCI.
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
            description: What is wanted of a load balancer with one virtual machine.
            properties:
              availabilityZone:
                description: The zone to run in. Not used.
                properties:
                  enabled:
                    description: Whether zones apply.
                    type: boolean
                  id:
                    description: Which zone.
                    type: string
                type: object
              backendPoolName:
                description: The pool that the control plane's machines join.
                type: string
              image:
                description: Where an image is to be found.
                properties:
                  gallery:
                    description: The gallery that holds it. Not used.
                    type: string
                  id:
                    description: Its ID. Not used.
                    type: string
                  name:
                    description: >-
                      Its name at the cloud agent. Without one, the name follows from the Kubernetes
                      version.
                    type: string
                  offer:
                    description: Its marketplace offer. Not used.
                    type: string
                  publisher:
                    description: Who offers it in a marketplace. Not used.
                    type: string
                  resourceGroup:
                    description: The gallery's group. Not used.
                    type: string
                  sku:
                    description: Its edition within the offer. Not used.
                    type: string
                  subscriptionID:
                    description: The gallery's subscription. Not used.
                    type: string
                  version:
                    description: Its version. A load balancer replaces its virtual machines when this changes.
                    type: string
                type: object
              location:
                description: Where it runs.
                type: string
              sshPublicKey:
                description: Base64 of a line of authorized_keys.
                type: string
              vmSize:
                description: The size of its virtual machine, such as Standard_A2_v2.
                type: string
            required:
            - backendPoolName
            - location
            - sshPublicKey
            - vmSize
            type: object
          status:
            description: How a load balancer stands.
            properties:
              address:
                description: Where it listens.
                type: string
              errorMessage:
                description: The same, for people.
                type: string
              errorReason:
                description: Why it has failed, in one word.
                type: string
              ready:
                description: Whether it has an address and serves.
                type: boolean
              vmState:
                description: The state of its virtual machine.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
