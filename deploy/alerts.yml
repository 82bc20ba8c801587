# Prometheus's alert rules for nodes that it scrapes as the job `tpcd`. A node's /health has the
# reason for an alarm, and docs/operations.md says what to do.
groups:
  - name: tpcd
    rules:
      - alert: TpcdDown
        expr: up{job="tpcd"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
      - alert: TpcdStalled
        expr: tpcd_alarm{name="stalled"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has frames in hand, and ends none"
      - alert: TpcdSilentSector
        expr: tpcd_alarm{name="silent_sector"} == 1
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gets nothing from a sector"
      - alert: TpcdNoInput
        expr: tpcd_alarm{name="no_input"} == 1
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has had input, and gets none"
      - alert: TpcdFramesDropped
        expr: tpcd_alarm{name="frames_dropped"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has dropped frames"
      - alert: TpcdGpuFallback
        expr: tpcd_alarm{name="gpu_fallback"} == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has gone over from its GPU to the CPU"
      - alert: TpcdGpuMissing
        expr: tpcd_alarm{name="gpu_missing"} == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} should have a GPU, and has started on the CPU"
      - alert: TpcdRecordingStopped
        expr: tpcd_alarm{name="recording_stopped"} == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot record"
      - alert: TpcdArchiverAway
        expr: tpcd_alarm{name="archiver_away"} == 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} holds its senders back until its archiver returns"
      - alert: TpcdOverBudget
        expr: tpcd_alarm{name="over_budget"} == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses more memory than node.memory"
      - alert: TpcdReloadFailed
        expr: tpcd_alarm{name="reload_failed"} == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not reload, and keeps its old values"
      - alert: TpcdCalibrationOff
        expr: tpcd_alarm{name="calibration_off"} == 1
        for: 30s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has tracks that contradict its calibration"
      - alert: TpcdOverloaded
        expr: rate(tpcd_paused_seconds_total[5m]) > 0.5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} holds its senders back most of the time"
