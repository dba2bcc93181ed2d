# Prometheus alert rules for bigc. They expect the scrape job to be named "bigc".
groups:
  - name: bigc
    rules:
      - alert: BigcNodeDown
        expr: up{job="bigc"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Start it, or run `bigc node remove`."
      - alert: BigcNoLeader
        expr: max by (role) (bigc_role_has_leader) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "There is no {{ $labels.role }}. `bigc status` says which voters to start."
      - alert: BigcNoSpareVoter
        expr: max(bigc_voters) > 1 and 2 * (max(bigc_voters_up) - 1) <= max(bigc_voters)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "One more voter going down would stop the cluster. Start those that are down, or join a node."
      - alert: BigcFrequentElections
        expr: max by (role) (delta(bigc_raft_term[15m])) > 10
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.role }} keeps changing. Run `bigc doctor`."
      - alert: BigcBlocksMissing
        expr: max(bigc_blocks_missing) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} blocks cannot be read. `bigc fs fsck /` names the files."
      - alert: BigcBlocksUnderReplicated
        expr: max(bigc_blocks_under_replicated) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} blocks still lack replicas. Start the nodes that are down, or add space."
      - alert: BigcDiskLow
        expr: bigc_disk_free_bytes < 0.1 * bigc_disk_size_bytes and bigc_disk_free_bytes < 50 * 2^30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is nearly full. Delete files, or join more nodes."
      - alert: BigcDiskFailed
        expr: bigc_block_disk_failed == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.disk }} on {{ $labels.instance }} has failed or is not mounted. See bigc doctor."
      - alert: BigcDiskSlow
        expr: rate(bigc_raft_log_write_seconds_total[5m]) / rate(bigc_raft_log_writes_total[5m]) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Syncs on {{ $labels.instance }} are slow. Look for a failing or overloaded disk."
      - alert: BigcCertificateEnding
        expr: bigc_certificate_expiry_timestamp_seconds - time() < 90 * 86400
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has failed to renew its certificate. Read its log."
