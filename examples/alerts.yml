# Prometheus rules for a nightly run with --metrics.
groups:
  - name: plabatch
    rules:
      - alert: PlabatchModelsStale
        expr: time() - plabatch_last_success_timestamp_seconds > 36 * 3600
        annotations:
          summary: No run has published {{ $labels.out }} for 36 hours.
      - alert: PlabatchMetricsMissing
        expr: absent(plabatch_last_success_timestamp_seconds)
        for: 36h
        annotations:
          summary: No run of plabatch has written metrics.
      - alert: PlabatchGroupsStale
        expr: plabatch_stale_runs >= 3
        annotations:
          summary: Some groups of {{ $labels.out }} have failed a gate for three runs. plabatch show lists them.
