# Install one hub in a cluster: it serves every namespace.

# Makes this a further release, which serves only the GitRepos whose label plumbline.dev/shard has
# this value. The release without a shard serves the others, and looks after the clusters.
shard: ""

rbac:
  create: true
  # Keep the hub's writes of Secrets, accounts, tokens and roles to its clusters' namespaces,
  # with a ValidatingAdmissionPolicy. Without it, the hub could get a token for any account.
  # A second policy keeps whoever pauses, syncs or rolls back from naming somebody else as the actor.
  admissionPolicy: true

image:
  # No image is published yet. Build and push your own with `make image`.
  repository: ghcr.io/plumbline-gitops/plumbline
  # Default: the chart's appVersion.
  tag: ""
  # Pins the image, as sha256:...
  digest: ""
  pullPolicy: IfNotPresent
# For a private registry, such as [{name: registry-login}].
imagePullSecrets: []

# With more than one, they elect a leader, spread over nodes and get a disruption budget.
replicas: 1
# Time between two looks at a repository.
pollInterval: 15s
log:
  # debug, info, warn or error.
  level: info
  # json or text.
  format: json

crds:
  # Install and upgrade the CRDs. An uninstall keeps them.
  install: true

serviceAccount:
  create: true
  # Default: the name of the Deployment.
  name: ""
  annotations: {}

proxy:
  # For git. If it needs a password, set HTTPS_PROXY and NO_PROXY in extraEnv instead.
  url: ""
  # Hosts, domains and ranges to reach directly. The cluster's API server always is.
  noProxy: [.svc, .cluster.local]

# Certificate authorities to trust besides the public ones.
extraCAs:
  pem: ""
  # A ConfigMap whose keys all hold PEM. Restart the pods after it changes.
  configMap: ""

cache:
  # Bounds the emptyDir that holds downloads, such as 2Gi. A pod that exceeds it is evicted.
  sizeLimit: ""

# Memory grows with clusters times bundles, so there is no limit. One that you set also sets GOMEMLIMIT,
# and must leave room for the template workers: see docs/limits.md#workers.
resources:
  requests: {cpu: 50m, memory: 128Mi}

service:
  annotations: {}

# Delivery through the hub, for clusters with no route to git. See docs/air-gapped.md.
artifacts:
  # Where agents reach the Service NAME-oci, such as https://artifacts.example.com. The Service gets
  # this URL's port. Each shard needs a URL of its own.
  url: ""
  # A TLS Secret for that host, with ca.crt unless a public authority signed it.
  # Default: the hub is its own authority.
  tlsSecret: ""
  service:
    # ClusterIP, LoadBalancer or NodePort.
    type: ClusterIP
    # 0 lets Kubernetes choose.
    nodePort: 0
    annotations: {}

# Exposes the web page, and never the metrics. Visitors sign in with a Kubernetes token, so the page
# needs tlsSecret or tlsEndsElsewhere.
ingress:
  enabled: false
  host: ""
  # /webhook exposes push webhooks without the page.
  path: /
  className: ""
  # The Secret with the host's certificate.
  tlsSecret: ""
  # Says that a load balancer or the ingress controller already serves the host only over HTTPS.
  tlsEndsElsewhere: false
  annotations: {}

# These two need the Prometheus operator. Their labels are what your Prometheus selects them by.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}
  # Names of alerts in files/alerts.yaml to leave out.
  disabled: []

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}

# Both meet the restricted Pod Security level. Set the IDs to null where the platform assigns them.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# As in a pod.
podLabels: {}
podAnnotations: {}
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""

# Further flags of `plumbline hub`, such as [--git-timeout=5m].
extraArgs: []
# As env, volumes and volumeMounts in a pod.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# Replaces the name of the Deployment and the other objects.
fullnameOverride: ""
