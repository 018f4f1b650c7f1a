# Label one node on the provisioning network:  kubectl label node NAME rackwright.io/dnsmasq=true
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: dnsmasq
  namespace: rackwright-dnsmasq
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: dnsmasq}
  template:
    metadata:
      labels: {app.kubernetes.io/name: dnsmasq}
    spec:
      nodeSelector: {rackwright.io/dnsmasq: "true"}
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      hostNetwork: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: dnsmasq
          image: rackwright
          command: [/usr/sbin/dnsmasq]
          args:
            - --conf-file=/etc/dnsmasq/common.conf
            - --conf-file=/etc/dnsmasq/$(MODE).conf
            - --interface=$(INTERFACE)
            - --dhcp-range=$(RANGE)
            - --dhcp-leasefile=/var/lib/dnsmasq/leases
            - --tftp-root=/usr/share/rackwright/boot-image/ipxe
            - --dhcp-boot=tag:ipxe,$(IMAGE_URL)/boot.ipxe
            - --dhcp-boot=tag:!ipxe,tag:http-x86_64,$(IMAGE_URL)/ipxe/x86_64.efi
            - --dhcp-boot=tag:!ipxe,tag:http-aarch64,$(IMAGE_URL)/ipxe/aarch64.efi
          envFrom:
            - configMapRef: {name: dnsmasq-settings}
          terminationMessagePolicy: FallbackToLogsOnError
          # It starts as root, opens its sockets, and goes on as nobody.
          securityContext:
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            capabilities:
              drop: [ALL]
              add: [NET_ADMIN, NET_BIND_SERVICE, NET_RAW, SETGID, SETUID]
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {memory: 128Mi}
          volumeMounts:
            - {name: files, mountPath: /etc/dnsmasq, readOnly: true}
            - {name: leases, mountPath: /var/lib/dnsmasq}
      volumes:
        - name: files
          configMap: {name: dnsmasq-files}
        - name: leases
          emptyDir: {}
