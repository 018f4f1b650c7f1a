# For `promtool test rules`: a case in which each alert fires, and one in which it must not.
rule_files: [../../../deploy/monitoring/rules.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="rackwright"}', values: 0x10}
    alert_rule_test:
      - alertname: RackwrightAbsent
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No process of Rackwright is scraped.
              runbook_url: docs/runbook.md#a-service-does-not-answer
  - interval: 1m
    input_series:
      - {series: 'up{job="rackwright"}', values: 1x10}
    alert_rule_test: [{alertname: RackwrightAbsent, eval_time: 10m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'up{job="rackwright", part="image"}', values: 1 stale}
    alert_rule_test:
      - alertname: RackwrightPartDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, part: image}
            exp_annotations:
              summary: No process of image answers.
              runbook_url: docs/runbook.md#a-service-does-not-answer
  - interval: 1m
    input_series:
      - {series: 'up{job="rackwright", part="image", instance="a"}', values: 1 stale}
      - {series: 'up{job="rackwright", part="image", instance="b"}', values: 1x10}
    alert_rule_test: [{alertname: RackwrightPartDown, eval_time: 10m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'up{job="rackwright", instance="a"}', values: 0x20}
    alert_rule_test:
      - alertname: RackwrightProcessDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: rackwright, instance: a}
            exp_annotations:
              summary: a does not answer.
              runbook_url: docs/runbook.md#a-service-does-not-answer
  - interval: 1m
    input_series:
      - {series: 'up{job="rackwright", instance="a"}', values: 0x10 1x10}
    alert_rule_test: [{alertname: RackwrightProcessDown, eval_time: 20m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'rackwright_grpc_call_seconds_count{part="image", code="Unavailable"}', values: 0+10x20}
      - {series: 'rackwright_grpc_call_seconds_count{part="image", code="Ok"}', values: 0+10x20}
    alert_rule_test:
      - alertname: RackwrightCallsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, part: image}
            exp_annotations:
              summary: image fails 50% of its calls.
              runbook_url: docs/runbook.md#a-service-does-not-answer
  - interval: 1m
    input_series:
      - {series: 'rackwright_grpc_call_seconds_count{part="image", code="NotFound"}', values: 0+10x20}
      - {series: 'rackwright_grpc_call_seconds_count{part="image", code="Unavailable"}', values: 3x20}
    alert_rule_test: [{alertname: RackwrightCallsFailing, eval_time: 20m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'rackwright_store_errors_total{instance="a"}', values: 0+1x15}
    alert_rule_test:
      - alertname: RackwrightStoreErrors
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: a cannot read or write its store.
              runbook_url: docs/runbook.md#a-store-fails
  - interval: 1m
    input_series:
      - {series: 'rackwright_store_errors_total{instance="a"}', values: 0x5 4x10}
    alert_rule_test: [{alertname: RackwrightStoreErrors, eval_time: 15m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'rackwright_replica_lead{service="chart", instance="a"}', values: 0x5}
    alert_rule_test:
      - alertname: RackwrightNoLead
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, service: chart}
            exp_annotations:
              summary: No replica of chart has the lead.
              runbook_url: docs/runbook.md#no-replica-leads
  - interval: 1m
    input_series:
      - {series: 'rackwright_replica_lead{service="chart", instance="a"}', values: 0x5}
      - {series: 'rackwright_replica_lead{service="chart", instance="b"}', values: 1x5}
    alert_rule_test: [{alertname: RackwrightNoLead, eval_time: 5m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'rackwright_unserved_hosts{site="east", instance="a"}', values: 3x10}
      - {series: 'rackwright_unserved_hosts{site="east", instance="b"}', values: 3x10}
    alert_rule_test:
      - alertname: RackwrightHostsUnserved
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, site: east}
            exp_annotations:
              summary: No replica works on 3 hosts of the site "east".
              runbook_url: docs/runbook.md#a-site-has-no-replica
  - interval: 1m
    input_series:
      - {series: 'rackwright_unserved_hosts{site="east"}', values: 0x8 3 3}
    alert_rule_test: [{alertname: RackwrightHostsUnserved, eval_time: 10m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'rackwright_certificate_expiry_timestamp_seconds{instance="a"}', values: 1728000x20}
    alert_rule_test:
      - alertname: RackwrightCertificateExpiring
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: A certificate of a expires within three weeks.
              runbook_url: docs/runbook.md#a-certificate-expires-or-is-refused
  - interval: 1m
    input_series:
      - {series: 'rackwright_certificate_expiry_timestamp_seconds{instance="a"}', values: 2592000x20}
    alert_rule_test: [{alertname: RackwrightCertificateExpiring, eval_time: 20m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'rackwright_certificate_expiry_timestamp_seconds{instance="a"}', values: 60x10}
    alert_rule_test:
      - alertname: RackwrightCertificateAboutToExpire
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: A certificate of a expires within three days, or has expired.
              runbook_url: docs/runbook.md#a-certificate-expires-or-is-refused
  - interval: 1m
    input_series:
      - {series: 'rackwright_certificate_expiry_timestamp_seconds{instance="a"}', values: 1728000x10}
    alert_rule_test: [{alertname: RackwrightCertificateAboutToExpire, eval_time: 10m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'rackwright_gateway_leader{instance="a"}', values: 0x10}
    alert_rule_test:
      - alertname: RackwrightGatewayNoLeader
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No gateway holds the Lease.
              runbook_url: docs/runbook.md#custom-resources-get-no-status
  - interval: 1m
    input_series:
      - {series: 'rackwright_gateway_leader{instance="a"}', values: 0x10}
      - {series: 'rackwright_gateway_leader{instance="b"}', values: 1x10}
    alert_rule_test: [{alertname: RackwrightGatewayNoLeader, eval_time: 10m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'rackwright_gateway_synced{service="chart"}', values: 1 0x15}
    alert_rule_test:
      - alertname: RackwrightGatewayNotSynced
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, service: chart}
            exp_annotations:
              summary: The gateway cannot bring chart up to date.
              runbook_url: docs/runbook.md#custom-resources-get-no-status
  - interval: 1m
    input_series:
      - {series: 'rackwright_gateway_synced{service="chart"}', values: 0x15}
      - {series: 'rackwright_gateway_synced{service="inventory", instance="a"}', values: 1 0x15}
      - {series: 'rackwright_gateway_synced{service="inventory", instance="b"}', values: 0 1x15}
    alert_rule_test: [{alertname: RackwrightGatewayNotSynced, eval_time: 15m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'rackwright_gateway_reconcile_seconds_count{kind="Rollout", result="refused"}', values: 0+1x35}
    alert_rule_test:
      - alertname: RackwrightGatewayFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, kind: Rollout}
            exp_annotations:
              summary: The gateway keeps failing on a Rollout.
              runbook_url: docs/runbook.md#custom-resources-get-no-status
  - interval: 1m
    input_series:
      - {series: 'rackwright_gateway_reconcile_seconds_count{kind="Rollout", result="stale"}', values: 0+1x35}
    alert_rule_test: [{alertname: RackwrightGatewayFailing, eval_time: 35m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'rackwright_hosts{state="registering", status="error", instance="a"}', values: 2x35}
      - {series: 'rackwright_hosts{state="registering", status="error", instance="b"}', values: 2x35}
    alert_rule_test:
      - alertname: RackwrightHostsInError
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, state: registering}
            exp_annotations:
              summary: 4 hosts have an error in the state registering.
              runbook_url: docs/runbook.md#a-host-has-an-error
  - interval: 1m
    input_series:
      - {series: 'rackwright_hosts{state="registering", status="error"}', values: 2x20 0x15}
      - {series: 'rackwright_hosts{state="available", status="ok"}', values: 9x35}
    alert_rule_test: [{alertname: RackwrightHostsInError, eval_time: 35m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'rackwright_bmc_requests_total{instance="a", status="none"}', values: 0+10x20}
      - {series: 'rackwright_bmc_requests_total{instance="a", status="2xx"}', values: 0+10x20}
    alert_rule_test:
      - alertname: RackwrightBmcsSilent
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: 50% of the Redfish requests of a get no reply.
              runbook_url: docs/runbook.md#a-bmc-does-not-answer
  - interval: 1m
    input_series:
      - {series: 'rackwright_bmc_requests_total{instance="a", status="none"}', values: 0+1x20}
      - {series: 'rackwright_bmc_requests_total{instance="a", status="2xx"}', values: 0+10x20}
    alert_rule_test: [{alertname: RackwrightBmcsSilent, eval_time: 20m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'rackwright_image_fetches_total{result="failed"}', values: 0+1x35}
    alert_rule_test:
      - alertname: RackwrightImagesFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: An image keeps failing to download.
              runbook_url: docs/runbook.md#an-image-fails
  - interval: 1m
    input_series:
      - {series: 'rackwright_image_fetches_total{result="failed"}', values: 0 1x35}
    alert_rule_test: [{alertname: RackwrightImagesFailing, eval_time: 35m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'rackwright_firmware_hosts{condition="failed"}', values: 2x20}
    alert_rule_test:
      - alertname: RackwrightFirmwareFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A firmware update or a BIOS setting has failed on 2 hosts.
              runbook_url: docs/runbook.md#firmware-does-not-change
  - interval: 1m
    input_series:
      - {series: 'rackwright_firmware_hosts{condition="failed"}', values: 0x20}
      - {series: 'rackwright_firmware_hosts{condition="outdated"}', values: 2x20}
    alert_rule_test: [{alertname: RackwrightFirmwareFailed, eval_time: 20m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'rackwright_windows{phase="failed"}', values: 2x20}
    alert_rule_test:
      - alertname: RackwrightWindowFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: 2 failed windows keep their slots.
              runbook_url: docs/runbook.md#a-window-is-stuck-or-has-failed
  - interval: 1m
    input_series:
      - {series: 'rackwright_windows{phase="failed"}', values: 2x5 0x15}
    alert_rule_test: [{alertname: RackwrightWindowFailed, eval_time: 20m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'rackwright_rollouts{phase="halted"}', values: 1x15}
    alert_rule_test:
      - alertname: RackwrightRolloutStopped
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, phase: halted}
            exp_annotations:
              summary: A rollout is halted.
              runbook_url: docs/runbook.md#a-rollout-has-stopped
  - interval: 1m
    input_series:
      - {series: 'rackwright_rollouts{phase="halted"}', values: 0x15}
      - {series: 'rackwright_rollouts{phase="paused"}', values: 1x15}
    alert_rule_test: [{alertname: RackwrightRolloutStopped, eval_time: 15m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'rackwright_sriov_nodes{state="failed"}', values: 2x20}
    alert_rule_test:
      - alertname: RackwrightSriovFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The NICs of 2 nodes could not be configured.
              runbook_url: docs/runbook.md#a-node-lacks-its-vfs
  - interval: 1m
    input_series:
      - {series: 'rackwright_sriov_nodes{state="failed"}', values: 0x20}
      - {series: 'rackwright_sriov_nodes{state="in_progress"}', values: 2x20}
    alert_rule_test: [{alertname: RackwrightSriovFailed, eval_time: 20m, exp_alerts: []}]

  - interval: 1m
    input_series:
      - {series: 'sro_states_completed_info{specialresource="gpu", state="a"}', values: 1x125}
      - {series: 'sro_states_completed_info{specialresource="gpu", state="b"}', values: 0x125}
    alert_rule_test:
      - alertname: RackwrightChartUnfinished
        eval_time: 125m
        exp_alerts:
          - exp_labels: {severity: warning, specialresource: gpu}
            exp_annotations:
              summary: The SpecialResource gpu has been unfinished for two hours.
              runbook_url: docs/runbook.md#a-driver-chart-is-not-ready
  - interval: 1m
    input_series:
      - {series: 'sro_states_completed_info{specialresource="gpu", state="b"}', values: 0x60 1x65}
    alert_rule_test: [{alertname: RackwrightChartUnfinished, eval_time: 125m, exp_alerts: []}]
