# Alerts for a Prometheus that scrapes Rackwright as docs/monitoring.md describes.
groups:
  - name: rackwright-parts
    rules:
      - alert: RackwrightAbsent
        expr: absent(up{job="rackwright"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No process of Rackwright is scraped.
          runbook_url: docs/runbook.md#a-service-does-not-answer
      # A pod that cannot be scheduled is no target, so this looks back for the parts that there were.
      - alert: RackwrightPartDown
        expr: |-
          count by (part) (count_over_time(up{job="rackwright"}[6h]))
          unless count by (part) (up{job="rackwright"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No process of {{ $labels.part }} answers.
          runbook_url: docs/runbook.md#a-service-does-not-answer
      - alert: RackwrightProcessDown
        expr: up{job="rackwright"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} does not answer.'
          runbook_url: docs/runbook.md#a-service-does-not-answer
      - alert: RackwrightCallsFailing
        expr: |-
          sum by (part) (rate(rackwright_grpc_call_seconds_count{code=~"Internal|Unavailable|Unknown|DataLoss"}[5m]))
          / sum by (part) (rate(rackwright_grpc_call_seconds_count[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.part }} fails {{ $value | humanizePercentage }} of its calls.'
          runbook_url: docs/runbook.md#a-service-does-not-answer
      - alert: RackwrightStoreErrors
        expr: increase(rackwright_store_errors_total[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} cannot read or write its store.'
          runbook_url: docs/runbook.md#a-store-fails
      - alert: RackwrightNoLead
        expr: max by (service) (rackwright_replica_lead) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.service }} has the lead.
          runbook_url: docs/runbook.md#no-replica-leads
      - alert: RackwrightHostsUnserved
        expr: max by (site) (rackwright_unserved_hosts) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica works on {{ $value }} hosts of the site "{{ $labels.site }}".
          runbook_url: docs/runbook.md#a-site-has-no-replica
      # cert-manager renews a certificate of 90 days when 30 are left.
      - alert: RackwrightCertificateExpiring
        expr: min by (instance) (rackwright_certificate_expiry_timestamp_seconds) - time() < 21 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A certificate of {{ $labels.instance }} expires within three weeks.
          runbook_url: docs/runbook.md#a-certificate-expires-or-is-refused
      - alert: RackwrightCertificateAboutToExpire
        expr: min by (instance) (rackwright_certificate_expiry_timestamp_seconds) - time() < 3 * 86400
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A certificate of {{ $labels.instance }} expires within three days, or has expired.
          runbook_url: docs/runbook.md#a-certificate-expires-or-is-refused
  - name: rackwright-gateway
    rules:
      - alert: RackwrightGatewayNoLeader
        expr: max(rackwright_gateway_leader) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No gateway holds the Lease.
          runbook_url: docs/runbook.md#custom-resources-get-no-status
      # A service that has never been in sync may be switched off, unless it is one of these two.
      - alert: RackwrightGatewayNotSynced
        expr: |-
          max by (service) (rackwright_gateway_synced) == 0
          and on (service) (
            rackwright_gateway_synced{service=~"inventory|maintenance"}
            or max_over_time(rackwright_gateway_synced[1d]) == 1
          )
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The gateway cannot bring {{ $labels.service }} up to date.
          runbook_url: docs/runbook.md#custom-resources-get-no-status
      - alert: RackwrightGatewayFailing
        expr: sum by (kind) (rate(rackwright_gateway_reconcile_seconds_count{result=~"failed|refused"}[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The gateway keeps failing on a {{ $labels.kind }}.
          runbook_url: docs/runbook.md#custom-resources-get-no-status
  - name: rackwright-fleet
    rules:
      # Each replica counts its own hosts.
      - alert: RackwrightHostsInError
        expr: sum by (state) (rackwright_hosts{status="error"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} hosts have an error in the state {{ $labels.state }}.'
          runbook_url: docs/runbook.md#a-host-has-an-error
      - alert: RackwrightBmcsSilent
        expr: |-
          sum by (instance) (rate(rackwright_bmc_requests_total{status="none"}[10m]))
          / sum by (instance) (rate(rackwright_bmc_requests_total[10m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the Redfish requests of {{ $labels.instance }} get no reply.'
          runbook_url: docs/runbook.md#a-bmc-does-not-answer
      - alert: RackwrightImagesFailing
        expr: sum(rate(rackwright_image_fetches_total{result="failed"}[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: An image keeps failing to download.
          runbook_url: docs/runbook.md#an-image-fails
      - alert: RackwrightFirmwareFailed
        expr: sum(rackwright_firmware_hosts{condition="failed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A firmware update or a BIOS setting has failed on {{ $value }} hosts.
          runbook_url: docs/runbook.md#firmware-does-not-change
      - alert: RackwrightWindowFailed
        expr: max(rackwright_windows{phase="failed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} failed windows keep their slots.'
          runbook_url: docs/runbook.md#a-window-is-stuck-or-has-failed
      - alert: RackwrightRolloutStopped
        expr: max by (phase) (rackwright_rollouts{phase=~"halted|blocked"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A rollout is {{ $labels.phase }}.
          runbook_url: docs/runbook.md#a-rollout-has-stopped
      - alert: RackwrightSriovFailed
        expr: max(rackwright_sriov_nodes{state="failed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The NICs of {{ $value }} nodes could not be configured.
          runbook_url: docs/runbook.md#a-node-lacks-its-vfs
      # A driver may have to be built first.
      - alert: RackwrightChartUnfinished
        expr: min by (specialresource) (sro_states_completed_info) == 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: The SpecialResource {{ $labels.specialresource }} has been unfinished for two hours.
          runbook_url: docs/runbook.md#a-driver-chart-is-not-ready
