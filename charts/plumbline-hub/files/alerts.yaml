# Prometheus rules for the scrape job plumbline-hub. With alerts.enabled, the chart installs them.
groups:
  - name: plumbline-hub
    rules:
      - alert: PlumblineHubDown
        expr: >-
          absent(up{job="plumbline-hub"} == 1)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "No Plumbline hub is running."
          description: "Commits are not deployed, and status is stale. Check its pods."
      - alert: PlumblineHubFetchFailing
        expr: >-
          sum by (namespace, job, repo) (increase(plumbline_repo_fetch_errors_total{job="plumbline-hub"}[15m])) > 0
          unless on (namespace, job, repo) time() - plumbline_repo_last_fetch_timestamp_seconds{job="plumbline-hub"} < 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Repository {{ $labels.repo }} cannot be fetched."
          description: "New commits are not deployed. 'plumbline status' gives the cause."
      - alert: PlumblineHubAPIErrors
        expr: >-
          sum by (namespace, job) (rate(plumbline_api_requests_total{job="plumbline-hub",code=~"5..|429|error"}[10m]))
          / sum by (namespace, job) (rate(plumbline_api_requests_total{job="plumbline-hub"}[10m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over a fifth of the hub's API requests fail."
          description: "Check the API server, and the hub's log."
      - alert: PlumblineClustersOffline
        expr: >-
          max by (namespace, job, workspace) (plumbline_hub_clusters{job="plumbline-hub",state="Offline"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} clusters in {{ $labels.workspace }} are offline."
          description: "'plumbline status' names them. Check their agents."
      - alert: PlumblineRolloutStuck
        expr: >-
          max by (namespace, job, bundle, phase) (plumbline_hub_rollout_phase{job="plumbline-hub",phase=~"Stalled|Failed|RolledBack"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The rollout of {{ $labels.bundle }} is {{ $labels.phase }}."
          description: "The newest commit does not reach all clusters. 'plumbline rollout status' gives the cause."
      - alert: PlumblineClustersFailing
        expr: >-
          sum by (namespace, job, bundle) (max without (instance, pod) (plumbline_hub_bundle_clusters{job="plumbline-hub",state=~"ErrApplied|NotReady"}))
          - max by (namespace, job, bundle) (plumbline_hub_bundle_clusters_awaiting_dependency{job="plumbline-hub"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Bundle {{ $labels.bundle }} fails on {{ $value }} clusters."
          description: "'plumbline status' names them, and gives the cause."
      - alert: PlumblineClustersModified
        expr: >-
          max by (namespace, job, bundle) (plumbline_hub_bundle_clusters_drifted{job="plumbline-hub"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Bundle {{ $labels.bundle }} differs from git on {{ $value }} clusters."
          description: "'plumbline status' names the fields and who wrote them."
