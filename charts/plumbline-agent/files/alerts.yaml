# Prometheus rules for the scrape job plumbline-agent. With alerts.enabled, the chart installs them.
groups:
  - name: plumbline-agent
    rules:
      - alert: PlumblineAgentDown
        expr: >-
          absent(up{job="plumbline-agent"} == 1)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "No Plumbline agent is running."
          description: "Commits are not deployed, and status is stale. Check its pods."
      - alert: PlumblineAgentFetchFailing
        expr: >-
          sum by (namespace, job, repo) (increase(plumbline_repo_fetch_errors_total{job="plumbline-agent"}[15m])) > 0
          unless on (namespace, job, repo) time() - plumbline_repo_last_fetch_timestamp_seconds{job="plumbline-agent"} < 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Repository {{ $labels.repo }} cannot be fetched."
          description: "New commits are not deployed. 'plumbline status' gives the cause."
      - alert: PlumblineAgentAPIErrors
        expr: >-
          sum by (namespace, job) (rate(plumbline_api_requests_total{job="plumbline-agent",code=~"5..|429|error"}[10m]))
          / sum by (namespace, job) (rate(plumbline_api_requests_total{job="plumbline-agent"}[10m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over a fifth of the agent's API requests fail."
          description: "Check the API server, and the agent's log."
      - alert: PlumblineBundleFailing
        expr: >-
          max by (namespace, job, repo, bundle) (plumbline_bundle_state{job="plumbline-agent",state=~"ErrApplied|WaitApplied"}) == 1
          unless on (namespace, job, repo, bundle) plumbline_bundle_unapplied{job="plumbline-agent",reason="Dependency"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Bundle {{ $labels.bundle }} is not applied."
          description: "'plumbline status' gives the cause."
      - alert: PlumblineBundleNotReady
        expr: >-
          max by (namespace, job, repo, bundle) (plumbline_bundle_state{job="plumbline-agent",state="NotReady"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Bundle {{ $labels.bundle }} is not healthy."
          description: "'plumbline status' names the objects."
      - alert: PlumblineBundleModified
        expr: >-
          max by (namespace, job, repo, bundle) (plumbline_bundle_drifted{job="plumbline-agent"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Bundle {{ $labels.bundle }} differs from git."
          description: "'plumbline status' names the fields and who wrote them. Undo the change, commit it, or ignore the field."
      - alert: PlumblineDriftKeepsReturning
        expr: >-
          sum by (namespace, job, repo) (increase(plumbline_drift_corrections_total{job="plumbline-agent"}[30m])) > 2
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Drift in repository {{ $labels.repo }} is corrected again and again."
          description: "Something keeps changing a field back. The agent's log names it."
      - alert: PlumblineHubUnreachable
        expr: >-
          max by (namespace, job) (plumbline_hub_connected{job="plumbline-agent"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The agent cannot reach its hub."
          description: "It gets no new commits, and its status does not reach the hub. Its log gives the cause."
