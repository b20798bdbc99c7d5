# With repo.url the agent deploys that repository. With hub.url it deploys what a hub grants it.
# With neither it serves the GitRepo objects in the release's namespace.

repo:
  # An https or ssh URL, without credentials.
  url: ""
  # Starts the bundles' names and identifies their records, so keep it. Default: the release's name.
  name: ""
  # Default: the remote's HEAD.
  branch: ""
  # A tag or commit, instead of a branch.
  revision: ""
  # Folders or globs to scan for bundles. Default: the root.
  paths: []
  # Forces every object into this namespace.
  targetNamespace: ""
  # An account in the release's namespace whose rights bound every bundle.
  serviceAccount: ""
  # A Secret in the release's namespace with the age keys for files that sops has encrypted.
  decryptionSecretName: ""
  # Undo drift in every bundle.
  correctDrift: false
  # Leave the objects of a removed bundle in place.
  keepResources: false
  # Hold back commits, corrections and removals.
  paused: false
  # Raise it to render and apply every bundle again.
  forceSyncGeneration: 0
  # Let a commit without any bundle remove everything.
  allowEmpty: false
  # What downstreamResources may copy from the release's namespace, such as {kind: Secret, name: db}.
  allowedDownstreamResources: []
  secret:
    # A Secret for git. For https: password (or a token there), and optionally username.
    # For ssh: ssh-privatekey and known_hosts.
    name: ""
    # Set it if the Secret has github_app_id, github_app_installation_id and github_app_private_key instead.
    githubApp: false
  verify:
    # A Secret with SSH or PGP public keys, one of which must have signed what is deployed.
    secretName: ""
    # What must be signed: Commit, Tag or TagAndCommit. Default: Commit.
    mode: ""
  helmSecret:
    # A Secret with username and password for chart repositories and registries.
    name: ""
    # They go only to URLs that start with a match.
    urlRegex: ""

# `plumbline cluster add` prints url, ca and token.
hub:
  # The hub's API server.
  url: ""
  # Its certificate authority, as PEM. Default: the public ones.
  ca: ""
  # Needed only until the agent has joined. The chart keeps it in a Secret.
  token: ""
  # Instead, a Secret of your own with the key token.
  existingSecret: ""

# Describes this cluster to targets and value templates, where no hub does.
cluster:
  # Default: local.
  name: ""
  labels: {}
  # What templates see as .ClusterValues.
  values: {}

# Confines the agent to these namespaces, which must exist. Default: the whole cluster.
allowedNamespaces: []

# Refuses every bundle that would act with the agent's own rights. Each GitRepo, or repo.serviceAccount,
# must then name an account, and a fleet.yaml cannot.
requireServiceAccount: false

rbac:
  create: true
  # Keep whoever pauses or syncs a GitRepo from naming somebody else as the actor, with a ValidatingAdmissionPolicy.
  # It is left out with allowedNamespaces unless crds.install is set, because it takes rights to the whole cluster.
  admissionPolicy: true
  # What the agent may deploy: in allowedNamespaces, or else everywhere. docs/helm.md#accounts lists
  # what narrower rules must keep.
  rules:
    - {apiGroups: ["*"], resources: ["*"], verbs: ["*"]}

# Number of bundles that are applied at one time.
concurrency: 4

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
  # For git, charts and the hub. If it needs a password, set HTTPS_PROXY and NO_PROXY in extraEnv instead.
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

# Memory grows with the deployed objects, so there is no limit. One that you set also sets GOMEMLIMIT,
# and must leave room for the template workers: see docs/limits.md#workers.
resources:
  requests: {cpu: 50m, memory: 128Mi}

service:
  annotations: {}

# Exposes the web page, and never the metrics. Visitors sign in with a Kubernetes token, so the page
# needs tlsSecret or tlsEndsElsewhere.
ingress:
  enabled: false
  host: ""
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

# Further flags of `plumbline agent`, such as [--git-timeout=5m, --qps=50, --max-repo-size=2Gi].
extraArgs: []
# As env, volumes and volumeMounts in a pod.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# Replaces the name of the Deployment and the other objects.
fullnameOverride: ""
