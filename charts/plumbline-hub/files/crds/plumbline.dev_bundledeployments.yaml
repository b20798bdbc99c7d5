---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    plumbline.dev/revision: "6"
  name: bundledeployments.plumbline.dev
spec:
  group: plumbline.dev
  names:
    categories:
    - plumbline
    kind: BundleDeployment
    listKind: BundleDeploymentList
    plural: bundledeployments
    singular: bundledeployment
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.repo
      name: Repo
      type: string
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.conditions[?(@.type=="Deployed")].status
      name: Deployed
      type: string
    - jsonPath: .status.conditions[?(@.type=="InSync")].status
      name: In-Sync
      type: string
    - jsonPath: .status.conditions[?(@.type=="Healthy")].status
      name: Healthy
      type: string
    - jsonPath: .status.since
      name: Since
      type: date
    - jsonPath: .status.commit
      name: Commit
      priority: 1
      type: string
    - jsonPath: .status.standing.running
      name: Running
      priority: 1
      type: string
    - jsonPath: .status.standing.reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: BundleDeployment is one bundle on one cluster.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: BundleDeploymentSpec names a bundle and a cluster.
            properties:
              bundle:
                description: Bundle is the name of the bundle.
                type: string
              cluster:
                description: Cluster is the name of the cluster.
                type: string
              grant:
                description: Grant is what a hub tells the cluster's agent. An agent's
                  own BundleDeployments have none.
                properties:
                  agentLevel:
                    description: AgentLevel is the lowest protocol level at which
                      an agent enforces all of the grant. Absent means 1.
                    format: int32
                    type: integer
                  artifact:
                    description: Artifact is set if the bundle is delivered through
                      the hub. The agent then reads neither git nor any chart host.
                    properties:
                      caBundle:
                        description: CABundle holds the certificates that the listener
                          is trusted by, as PEM.
                        format: byte
                        type: string
                      deliberate:
                        description: Deliberate says that a removal was asked for,
                          so that an empty repository is no reason to doubt it.
                        type: boolean
                      digest:
                        description: Digest is that of the OCI manifest. A removal
                          has none.
                        pattern: ^(sha256:[0-9a-f]{64})?$
                        type: string
                      outdated:
                        description: |-
                          Outdated names the cluster's other bundles that the commit changes or removes, and whose deployments did not show that yet.
                          An object may be moving from one of them. Each takes four bytes: the start of the SHA-256 of its name.
                        format: byte
                        type: string
                      url:
                        description: URL is the hub's listener.
                        type: string
                      vacated:
                        description: Vacated lists the folders that other bundles
                          have left. A chart that has moved from one is not installed
                          twice.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  cluster:
                    description: Cluster describes the cluster to targets and to value
                      templates.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      groups:
                        items:
                          description: GroupDescription is a ClusterGroup that holds
                            a cluster.
                          properties:
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                      name:
                        type: string
                      namespace:
                        type: string
                      values:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                    - name
                    type: object
                  commit:
                    description: Commit is the commit to deploy.
                    pattern: ^([0-9a-f]{40})?$
                    type: string
                  copies:
                    description: Copies are the bundle's downstreamResources for this
                      cluster. A change to one brings a new grant of the same Version.
                    items:
                      description: GrantedCopy is one of a bundle's downstreamResources.
                        The hub keeps its content in a Secret beside the grant.
                      properties:
                        kind:
                          enum:
                          - Secret
                          - ConfigMap
                          type: string
                        name:
                          description: Name is the object's whole name. There are
                            no patterns.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        version:
                          description: Version identifies the content. It is salted
                            with the UID of the source, and so gives no value away.
                          type: string
                      required:
                      - kind
                      - name
                      - version
                      type: object
                    type: array
                  hubLevel:
                    description: HubLevel is the protocol level of the hub that wrote
                      the grant. Absent means 1.
                    format: int32
                    type: integer
                  issued:
                    description: Issued is when the grant was made. An agent never
                      follows a grant that is older than one it has seen.
                    format: date-time
                    type: string
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels are the GitRepo's.
                    type: object
                  mayPrune:
                    description: MayPrune says which objects that left the bundle
                      may be deleted. The hub raises it when the agent reports a waiting
                      deletion.
                    type: string
                  paused:
                    description: Paused stops corrections and pruning.
                    type: boolean
                  pins:
                    description: Pins fix what the bundle downloads for this cluster.
                      The agent refuses other bytes.
                    items:
                      description: Pin fixes one download, such as a chart, to the
                        bytes that it first resolved to.
                      properties:
                        digest:
                          description: Digest is "sha256:" and the archive's SHA-256.
                          type: string
                        id:
                          description: ID is a digest of the reference as it is written,
                            which may hold credentials.
                          type: string
                        name:
                          description: Name is the chart's, or the last part of a
                            path.
                          type: string
                        source:
                          description: Source is that reference without credentials.
                          type: string
                        version:
                          description: Version is the version, tag or commit that
                            it resolved to. A plain URL has none.
                          type: string
                      required:
                      - digest
                      - id
                      - source
                      type: object
                    type: array
                  remove:
                    description: Remove tells the agent to uninstall the bundle. Nothing
                      else does, not even deleting this object.
                    type: boolean
                  rollback:
                    description: Rollback says that Commit takes the place of a later
                      one. An object that has moved to another bundle since stays
                      there.
                    type: boolean
                  seen:
                    description: Seen is when the hub first saw that commit. It orders
                      commits.
                    format: date-time
                    type: string
                  source:
                    description: Source is the GitRepo's spec, without what only the
                      hub needs.
                    properties:
                      allowEmpty:
                        description: AllowEmpty lets a commit without any bundle remove
                          everything.
                        type: boolean
                      allowedDownstreamResources:
                        description: |-
                          AllowedDownstreamResources lists the Secrets and ConfigMaps in this namespace that a fleet.yaml may have copied
                          to the clusters with downstreamResources. The default is none. The GitRepo's own credentials and keys are never copied.
                        items:
                          description: DownstreamResource names a Secret or a ConfigMap
                            in a GitRepo's namespace.
                          properties:
                            kind:
                              enum:
                              - Secret
                              - ConfigMap
                              type: string
                            name:
                              description: Name is the object's whole name. There
                                are no patterns.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                        maxItems: 5000
                        type: array
                        x-kubernetes-list-type: atomic
                      branch:
                        description: Branch is the branch to follow. The default is
                          the remote's HEAD.
                        type: string
                      bundles:
                        description: Bundles names each bundle, and replaces Paths.
                        items:
                          description: BundlePath names one bundle.
                          properties:
                            base:
                              description: Base is the bundle's folder.
                              type: string
                            options:
                              description: Options is a file in the format of fleet.yaml,
                                relative to Base.
                              type: string
                          type: object
                        type: array
                      caBundle:
                        description: CABundle holds further trusted certificates,
                          as PEM.
                        format: byte
                        type: string
                      clientSecretName:
                        description: ClientSecretName names a Secret with git credentials.
                          The default is gitcredential, if it exists.
                        type: string
                      correctDrift:
                        description: CorrectDrift undoes drift in every bundle.
                        properties:
                          enabled:
                            description: Enabled applies git again whenever an object
                              is Modified.
                            type: boolean
                          force:
                            description: Force recreates an object when only an immutable
                              field stands in the way.
                            type: boolean
                          keepFailHistory:
                            description: KeepFailHistory is accepted for Fleet's sake.
                              A correction makes no release revision.
                            type: boolean
                        type: object
                      decryptionSecretName:
                        description: |-
                          DecryptionSecretName names a Secret in the agent's namespace with the age keys for files that sops has encrypted.
                          A hub neither reads nor shares it.
                        maxLength: 253
                        pattern: ^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$
                        type: string
                      deleteNamespace:
                        description: DeleteNamespace allows namespaces to be pruned.
                        type: boolean
                      delivery:
                        description: |-
                          Delivery is hub to have the hub pack and serve the bundles, so that agents need no route to git or to
                          charts, and get no credentials. The default is git. A Cluster can ask for hub too.
                        enum:
                        - git
                        - hub
                        type: string
                      disablePolling:
                        description: DisablePolling looks at the remote only when
                          the agent starts or the spec changes.
                        type: boolean
                      forceSyncGeneration:
                        description: ForceSyncGeneration, when raised, renders and
                          applies every bundle again.
                        format: int64
                        type: integer
                      helmRepoURLRegex:
                        description: HelmRepoURLRegex must match the start of a URL
                          for it to get those credentials. Empty matches none.
                        type: string
                      helmSecretName:
                        description: HelmSecretName names a Secret with credentials
                          for charts.
                        type: string
                      helmSecretNameForPaths:
                        description: HelmSecretNameForPaths names a Secret with credentials
                          for charts, by the bundle's folder.
                        type: string
                      imageScanCommit:
                        additionalProperties:
                          type: string
                        description: ImageScanCommit is accepted for Fleet's sake,
                          and gives a warning.
                        type: object
                      imageScanInterval:
                        description: ImageScanInterval is accepted for Fleet's sake,
                          and gives a warning.
                        type: string
                      insecureSkipTLSVerify:
                        description: InsecureSkipTLSVerify trusts any certificate.
                        type: boolean
                      keepResources:
                        description: KeepResources leaves the objects of a removed
                          bundle, or of the deleted GitRepo, in place.
                        type: boolean
                      ociRegistrySecret:
                        description: OCIRegistrySecret is accepted for Fleet's sake,
                          and gives a warning. The hub stores no manifests.
                        type: string
                      paths:
                        description: Paths are glob patterns for the folders to scan.
                          The default is the root.
                        items:
                          type: string
                        type: array
                      paused:
                        description: Paused holds back commits, corrections and removals.
                          Drift is still reported.
                        type: boolean
                      pollingInterval:
                        description: PollingInterval is the time between two looks
                          at the remote. The default is the agent's.
                        pattern: ^([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$
                        type: string
                      repo:
                        description: Repo is an https, ssh or file URL.
                        minLength: 1
                        type: string
                      requests:
                        description: Requests says who asked for what, when and why,
                          and holds what was asked for one cluster only.
                        items:
                          description: |-
                            ActionRequest is the last request of its kind to a GitRepo, a Bundle or a Cluster.

                            With a cluster, it takes effect by being listed. Without one, spec.paused, spec.forceSyncGeneration or
                            spec.rollback takes effect, and the request describes that field until somebody edits the field directly.
                          properties:
                            action:
                              description: Action is what an operator can ask for.
                              enum:
                              - Pause
                              - Resume
                              - Sync
                              - Rollback
                              - UndoRollback
                              - Correct
                              type: string
                            at:
                              description: At is when the user asked, in UTC and by
                                that user's clock.
                              format: date-time
                              pattern: ^[0-9-]{10}T[0-9:]{8}Z$
                              type: string
                            by:
                              description: By is the user's name, as the API server
                                authenticated it. The charts' admission policy refuses
                                any other.
                              maxLength: 512
                              minLength: 1
                              type: string
                            cluster:
                              description: Cluster limits the request to one cluster.
                              maxLength: 253
                              minLength: 1
                              type: string
                            correction:
                              description: Correction holds the edits that a correction
                                undoes. The last few corrections are listed side by
                                side.
                              properties:
                                id:
                                  description: ID is repeated in each agent's answer.
                                  maxLength: 32
                                  minLength: 1
                                  type: string
                                targets:
                                  items:
                                    description: CorrectionTarget holds the edits
                                      to undo in one deployment. An object that has
                                      been edited since matches none.
                                    properties:
                                      all:
                                        description: All and Objects hold digests
                                          from the deployment's status.edits.
                                        type: string
                                      bundle:
                                        type: string
                                      cluster:
                                        description: Cluster is empty without a hub.
                                        type: string
                                      objects:
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - bundle
                                    type: object
                                  maxItems: 4000
                                  type: array
                              required:
                              - id
                              - targets
                              type: object
                            count:
                              description: Count rises with each sync. Without a cluster
                                it is the forceSyncGeneration that was set, and with
                                one it is added to that.
                              format: int64
                              minimum: 1
                              type: integer
                            reason:
                              description: Reason is the user's own text.
                              maxLength: 256
                              minLength: 1
                              type: string
                            rollback:
                              description: Rollback holds the commits of a rollback.
                              properties:
                                from:
                                  description: From is the bundle's commit that is
                                    to be undone. The rollback holds for as long as
                                    status.commit is this.
                                  pattern: ^[0-9a-f]{40}$
                                  type: string
                                syncs:
                                  description: 'Syncs, with a To that equals From,
                                    undoes the sync with this count instead: the commit
                                    gets its earlier pins until the next sync.'
                                  format: int64
                                  type: integer
                                to:
                                  description: To is the commit to deploy instead.
                                  pattern: ^[0-9a-f]{40}$
                                  type: string
                              required:
                              - from
                              - to
                              type: object
                            until:
                              description: Until is when a pause ends by itself.
                              format: date-time
                              pattern: ^[0-9-]{10}T[0-9:]{8}Z$
                              type: string
                          required:
                          - action
                          type: object
                        maxItems: 500
                        type: array
                        x-kubernetes-list-type: atomic
                      revision:
                        description: Revision is a tag or a commit. It wins over Branch.
                        type: string
                      serviceAccount:
                        description: ServiceAccount is an account in the agent's namespace,
                          whose rights bound every read and write.
                        type: string
                      shareCredentials:
                        description: |-
                          ShareCredentials makes the hub hand the git and Helm Secrets to the targeted agents.
                          Otherwise each agent uses Secrets of the same names in its own namespace.
                        type: boolean
                      targetNamespace:
                        description: TargetNamespace forces every object into one
                          namespace.
                        type: string
                      targets:
                        description: |-
                          Targets choose Clusters in this namespace, on a hub. The default is the ClusterGroup named default.
                          An agent without a hub deploys the repository if they are absent, or match its own description.
                        items:
                          description: Target chooses clusters. All criteria that
                            are given must hold, and a target with none matches nothing.
                          properties:
                            clusterGroup:
                              description: ClusterGroup is the name of a ClusterGroup
                                that holds the Cluster.
                              type: string
                            clusterGroupSelector:
                              description: ClusterGroupSelector matches the labels
                                of that same group.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                              x-kubernetes-preserve-unknown-fields: true
                              x-kubernetes-validations:
                              - message: unknown key; a selector has only matchLabels
                                  and matchExpressions
                                rule: 'size(dyn(self)) == (has(self.matchLabels) ?
                                  1 : 0) + (has(self.matchExpressions) ? 1 : 0)'
                            clusterName:
                              description: ClusterName is the name of a Cluster.
                              type: string
                            clusterSelector:
                              description: ClusterSelector matches a Cluster's labels.
                                An empty one matches every Cluster.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                              x-kubernetes-preserve-unknown-fields: true
                              x-kubernetes-validations:
                              - message: unknown key; a selector has only matchLabels
                                  and matchExpressions
                                rule: 'size(dyn(self)) == (has(self.matchLabels) ?
                                  1 : 0) + (has(self.matchExpressions) ? 1 : 0)'
                            name:
                              description: Name is for display.
                              type: string
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - message: unknown key; a target has only name, clusterName,
                              clusterSelector, clusterGroup and clusterGroupSelector
                            rule: 'size(dyn(self)) == (has(self.name) ? 1 : 0) + (has(self.clusterName)
                              ? 1 : 0) + (has(self.clusterSelector) ? 1 : 0) + (has(self.clusterGroup)
                              ? 1 : 0) + (has(self.clusterGroupSelector) ? 1 : 0)'
                        maxItems: 50000
                        type: array
                      verify:
                        description: Verify requires commits or tags to be signed
                          by given keys. Any other commit changes nothing.
                        properties:
                          mode:
                            description: 'Mode says what must be signed: Commit, the
                              Tag that revision names, or TagAndCommit. The default
                              is Commit.'
                            enum:
                            - Commit
                            - Tag
                            - TagAndCommit
                            type: string
                          secretName:
                            description: 'SecretName names a Secret whose values are
                              public keys: PGP keys, SSH .pub files or allowed_signers
                              files.'
                            type: string
                        type: object
                      webhookSecret:
                        description: WebhookSecret names the Secret that verifies
                          push webhooks. The default is the hub's gitjob-webhook.
                        type: string
                    required:
                    - repo
                    type: object
                  sync:
                    description: Sync is the Bundle's forceSyncGeneration.
                    format: int64
                    type: integer
                  version:
                    description: Version identifies all that decides what this cluster
                      gets. A commit that leaves it alone brings no new grant.
                    type: string
                required:
                - cluster
                - commit
                - issued
                - seen
                - source
                type: object
              repo:
                description: Repo is the name of the GitRepo.
                type: string
            required:
            - bundle
            - cluster
            - repo
            type: object
          status:
            description: BundleDeploymentStatus is the verdict on a bundle. Its lists
              are sorted and bounded.
            properties:
              addedStatus:
                description: AddedStatus lists fields that people added. They do not
                  change the state.
                items:
                  description: ModifiedStatus is the drift of one object.
                  properties:
                    apiVersion:
                      type: string
                    delete:
                      description: Delete is set when the object left git and could
                        not be deleted.
                      type: boolean
                    fields:
                      description: Fields names each difference.
                      items:
                        description: FieldStatus is one difference. Secret values
                          are hidden. A value that was cut short ends in an ellipsis.
                        properties:
                          desired:
                            description: Desired is JSON, or empty if the field should
                              be absent.
                            type: string
                          diff:
                            description: Diff is a unified diff from live to desired,
                              for a list, a text of several lines or a long value.
                            type: string
                          live:
                            description: Live is JSON, or empty if the field is absent.
                            type: string
                          path:
                            description: Path can be copied into the jsonPointers
                              of a rule.
                            type: string
                          time:
                            description: Time is when that manager last wrote to the
                              object.
                            format: date-time
                            type: string
                          writer:
                            description: Writer is the field manager that set the
                              live value, if the server knows.
                            type: string
                        required:
                        - path
                        type: object
                      type: array
                    kind:
                      type: string
                    missing:
                      description: Missing is set when the object does not exist,
                        or is being deleted.
                      type: boolean
                    moreFields:
                      description: MoreFields counts the differences that Fields has
                        no room for.
                      type: integer
                    name:
                      type: string
                    namespace:
                      type: string
                    patch:
                      description: Patch leads from live to desired. It is for reading,
                        not for applying.
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - name
                  type: object
                type: array
              commit:
                description: Commit is the commit that last changed the bundle. Later
                  commits that leave it alone do not show here.
                type: string
              conditions:
                description: Conditions are Ready, Deployed, InSync and Healthy, and
                  Waiting while that is true.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              corrections:
                description: Corrections answers the last requests to correct, oldest
                  first.
                items:
                  description: CorrectionResult is an agent's answer to a Correction.
                  properties:
                    answered:
                      description: Answered is when the agent dealt with the request.
                      format: date-time
                      type: string
                    at:
                      description: At is when the user asked, in UTC and by that user's
                        clock.
                      format: date-time
                      pattern: ^[0-9-]{10}T[0-9:]{8}Z$
                      type: string
                    by:
                      description: By is the user's name, as the API server authenticated
                        it. The charts' admission policy refuses any other.
                      maxLength: 512
                      minLength: 1
                      type: string
                    id:
                      type: string
                    message:
                      description: Message says why it failed.
                      type: string
                    outcome:
                      description: CorrectionOutcome says what became of a correction.
                      type: string
                    reason:
                      description: Reason is the user's own text.
                      maxLength: 256
                      minLength: 1
                      type: string
                    restored:
                      description: Restored counts the objects that were restored.
                      type: integer
                  required:
                  - answered
                  - id
                  - outcome
                  type: object
                type: array
              edits:
                description: Edits identifies that drift, so that a correction can
                  name it.
                properties:
                  all:
                    description: All changes whenever the drift of any object does.
                      It is empty without drift.
                    type: string
                  objects:
                    additionalProperties:
                      type: string
                    description: Objects has a digest for each object in modifiedStatus,
                      by KIND/NAMESPACE/NAME.
                    type: object
                type: object
              history:
                description: History lists the last commits that were applied, newest
                  first.
                items:
                  description: Revision is one commit that changed a bundle.
                  properties:
                    author:
                      type: string
                    commit:
                      type: string
                    failedAt:
                      description: FailedAt is when that was decided.
                      format: date-time
                      type: string
                    failure:
                      description: Failure says why it was rolled back automatically.
                      type: string
                    good:
                      description: Good is set once its rollout was complete.
                      type: boolean
                    outcome:
                      description: Outcome is how far it had come when a later commit
                        replaced it. It is empty for the newest, and on an agent.
                      type: string
                    pinning:
                      description: Pinning is what a hub resolved its downloads to.
                      properties:
                        inherited:
                          description: Inherited is set if the revision is from a
                            hub that pinned nothing. Clusters that run it keep what
                            they have.
                          type: boolean
                        resolutions:
                          items:
                            description: Resolution is what a hub found for the clusters
                              that get a revision's chart or kustomization from the
                              same place.
                            properties:
                              origin:
                                description: Origin identifies that place.
                                type: string
                              pins:
                                items:
                                  description: Pin fixes one download, such as a chart,
                                    to the bytes that it first resolved to.
                                  properties:
                                    digest:
                                      description: Digest is "sha256:" and the archive's
                                        SHA-256.
                                      type: string
                                    id:
                                      description: ID is a digest of the reference
                                        as it is written, which may hold credentials.
                                      type: string
                                    name:
                                      description: Name is the chart's, or the last
                                        part of a path.
                                      type: string
                                    source:
                                      description: Source is that reference without
                                        credentials.
                                      type: string
                                    version:
                                      description: Version is the version, tag or
                                        commit that it resolved to. A plain URL has
                                        none.
                                      type: string
                                  required:
                                  - digest
                                  - id
                                  - source
                                  type: object
                                type: array
                              syncs:
                                description: Syncs counts the syncs of the whole bundle
                                  up to then. One more resolves the newest revision
                                  again.
                                format: int64
                                type: integer
                              unpinned:
                                description: Unpinned says why the hub could not download
                                  a chart of an exact version, which it then left
                                  to the agents.
                                type: string
                            required:
                            - origin
                            type: object
                          type: array
                        resync:
                          description: Resync is set on the newest revision once it
                            has been good, and a sync has then changed its pins.
                          properties:
                            failure:
                              description: Failure says why the sync was rolled back
                                automatically.
                              type: string
                            replaced:
                              description: Replaced holds the resolutions with which
                                the revision was good before.
                              items:
                                description: Resolution is what a hub found for the
                                  clusters that get a revision's chart or kustomization
                                  from the same place.
                                properties:
                                  origin:
                                    description: Origin identifies that place.
                                    type: string
                                  pins:
                                    items:
                                      description: Pin fixes one download, such as
                                        a chart, to the bytes that it first resolved
                                        to.
                                      properties:
                                        digest:
                                          description: Digest is "sha256:" and the
                                            archive's SHA-256.
                                          type: string
                                        id:
                                          description: ID is a digest of the reference
                                            as it is written, which may hold credentials.
                                          type: string
                                        name:
                                          description: Name is the chart's, or the
                                            last part of a path.
                                          type: string
                                        source:
                                          description: Source is that reference without
                                            credentials.
                                          type: string
                                        version:
                                          description: Version is the version, tag
                                            or commit that it resolved to. A plain
                                            URL has none.
                                          type: string
                                      required:
                                      - digest
                                      - id
                                      - source
                                      type: object
                                    type: array
                                  syncs:
                                    description: Syncs counts the syncs of the whole
                                      bundle up to then. One more resolves the newest
                                      revision again.
                                    format: int64
                                    type: integer
                                  unpinned:
                                    description: Unpinned says why the hub could not
                                      download a chart of an exact version, which
                                      it then left to the agents.
                                    type: string
                                required:
                                - origin
                                type: object
                              type: array
                            seen:
                              format: date-time
                              type: string
                            syncs:
                              description: Syncs counts the syncs of the whole bundle
                                up to the last one, and Seen is when the hub saw that.
                              format: int64
                              type: integer
                          required:
                          - seen
                          - syncs
                          type: object
                      type: object
                    pins:
                      description: Pins are what an agent deployed it with.
                      items:
                        description: Pin fixes one download, such as a chart, to the
                          bytes that it first resolved to.
                        properties:
                          digest:
                            description: Digest is "sha256:" and the archive's SHA-256.
                            type: string
                          id:
                            description: ID is a digest of the reference as it is
                              written, which may hold credentials.
                            type: string
                          name:
                            description: Name is the chart's, or the last part of
                              a path.
                            type: string
                          source:
                            description: Source is that reference without credentials.
                            type: string
                          version:
                            description: Version is the version, tag or commit that
                              it resolved to. A plain URL has none.
                            type: string
                        required:
                        - digest
                        - id
                        - source
                        type: object
                      type: array
                    rejected:
                      description: Rejected is set if somebody rolled it back by hand,
                        on any cluster. No rollback then returns to it by default.
                      properties:
                        at:
                          description: At is when the user asked, in UTC and by that
                            user's clock.
                          format: date-time
                          pattern: ^[0-9-]{10}T[0-9:]{8}Z$
                          type: string
                        by:
                          description: By is the user's name, as the API server authenticated
                            it. The charts' admission policy refuses any other.
                          maxLength: 512
                          minLength: 1
                          type: string
                        reason:
                          description: Reason is the user's own text.
                          maxLength: 256
                          minLength: 1
                          type: string
                      type: object
                    removed:
                      description: Removed is set if the commit took the bundle out
                        of git.
                      type: boolean
                    seen:
                      description: Seen is when the hub first saw it.
                      format: date-time
                      type: string
                    subject:
                      description: Subject is the first line of the message.
                      type: string
                    time:
                      format: date-time
                      type: string
                  required:
                  - commit
                  - seen
                  type: object
                type: array
              hooks:
                description: Hooks names the first twenty hooks that a sync of the
                  applied commit would run.
                items:
                  type: string
                type: array
              ignoredAt:
                description: |-
                  IgnoredAt is when the values in IgnoredStatus were read. They may be up to an hour
                  behind, so that a field which keeps changing does not cost a write each time.
                format: date-time
                type: string
              ignoredStatus:
                description: IgnoredStatus lists the fields that differ from git and
                  that a rule hides.
                items:
                  description: IgnoredStatus is what one rule hides in one object.
                  properties:
                    apiVersion:
                      type: string
                    fields:
                      description: Fields names each difference, with its values as
                        of the status's ignoredAt.
                      items:
                        description: FieldStatus is one difference. Secret values
                          are hidden. A value that was cut short ends in an ellipsis.
                        properties:
                          desired:
                            description: Desired is JSON, or empty if the field should
                              be absent.
                            type: string
                          diff:
                            description: Diff is a unified diff from live to desired,
                              for a list, a text of several lines or a long value.
                            type: string
                          live:
                            description: Live is JSON, or empty if the field is absent.
                            type: string
                          path:
                            description: Path can be copied into the jsonPointers
                              of a rule.
                            type: string
                          time:
                            description: Time is when that manager last wrote to the
                              object.
                            format: date-time
                            type: string
                          writer:
                            description: Writer is the field manager that set the
                              live value, if the server knows.
                            type: string
                        required:
                        - path
                        type: object
                      type: array
                    kind:
                      type: string
                    missing:
                      description: Missing is set when the object does not exist.
                      type: boolean
                    moreFields:
                      description: MoreFields counts the differences that Fields has
                        no room for.
                      type: integer
                    name:
                      type: string
                    namespace:
                      type: string
                    rule:
                      description: Rule is the entry's position in diff.comparePatches,
                        from 0.
                      type: integer
                  required:
                  - apiVersion
                  - kind
                  - name
                  - rule
                  type: object
                type: array
              incompleteState:
                description: IncompleteState is set when a list was cut short, or
                  a change does not show in full.
                type: boolean
              issued:
                description: Issued names the grant that this status is about. Unlike
                  the generation, it stays when a grant is only paused or resumed.
                format: date-time
                type: string
              lastState:
                description: LastState is the last state that a silent cluster reported.
                type: string
              log:
                description: Log says what has happened to the bundle on this cluster.
                  On a hub it holds only the newest entries, and a History the rest.
                properties:
                  dropped:
                    additionalProperties:
                      format: date-time
                      type: string
                    description: Dropped holds, for each topic that has lost entries
                      to its bound, the time of the newest that it lost.
                    type: object
                  entries:
                    items:
                      description: LogEntry is one thing that happened. It holds no
                        value of any object.
                      properties:
                        author:
                          description: Author and Subject are what the commit says
                            of itself. Nobody has authenticated them.
                          type: string
                        by:
                          description: By is who made a request, as the API server
                            authenticated them. It is ignored in an agent's report.
                          type: string
                        cluster:
                          description: Cluster is set for a request that is limited
                            to one.
                          type: string
                        commit:
                          type: string
                        event:
                          description: LogEvent says what an entry is about.
                          type: string
                        message:
                          type: string
                        moreObjects:
                          type: integer
                        objects:
                          description: Objects names the first objects concerned,
                            and MoreObjects counts the others.
                          items:
                            description: LogObject is an object that an entry is about.
                            properties:
                              name:
                                description: Name reads "Kind namespace/name".
                                type: string
                              note:
                                description: Note says why it was kept, or which fields
                                  drifted and which field manager wrote them.
                                type: string
                            required:
                            - name
                            type: object
                          type: array
                        reason:
                          description: Reason is that user's own text.
                          type: string
                        subject:
                          type: string
                        time:
                          description: Time is by the clock of the agent or hub that
                            made the entry. No two entries of a log have the same.
                          format: date-time
                          type: string
                      required:
                      - event
                      - time
                      type: object
                    type: array
                  kept:
                    description: Kept is a digest of the objects that were last entered
                      as kept, so that a restart does not enter them again.
                    type: string
                type: object
              message:
                description: Message explains the state.
                type: string
              modifiedStatus:
                description: ModifiedStatus is filled exactly when there is drift.
                items:
                  description: ModifiedStatus is the drift of one object.
                  properties:
                    apiVersion:
                      type: string
                    delete:
                      description: Delete is set when the object left git and could
                        not be deleted.
                      type: boolean
                    fields:
                      description: Fields names each difference.
                      items:
                        description: FieldStatus is one difference. Secret values
                          are hidden. A value that was cut short ends in an ellipsis.
                        properties:
                          desired:
                            description: Desired is JSON, or empty if the field should
                              be absent.
                            type: string
                          diff:
                            description: Diff is a unified diff from live to desired,
                              for a list, a text of several lines or a long value.
                            type: string
                          live:
                            description: Live is JSON, or empty if the field is absent.
                            type: string
                          path:
                            description: Path can be copied into the jsonPointers
                              of a rule.
                            type: string
                          time:
                            description: Time is when that manager last wrote to the
                              object.
                            format: date-time
                            type: string
                          writer:
                            description: Writer is the field manager that set the
                              live value, if the server knows.
                            type: string
                        required:
                        - path
                        type: object
                      type: array
                    kind:
                      type: string
                    missing:
                      description: Missing is set when the object does not exist,
                        or is being deleted.
                      type: boolean
                    moreFields:
                      description: MoreFields counts the differences that Fields has
                        no room for.
                      type: integer
                    name:
                      type: string
                    namespace:
                      type: string
                    patch:
                      description: Patch leads from live to desired. It is for reading,
                        not for applying.
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - name
                  type: object
                type: array
              nonReadyStatus:
                description: NonReadyStatus lists the objects that are not healthy.
                items:
                  description: NonReadyStatus is one object that is not healthy.
                  properties:
                    apiVersion:
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    summary:
                      description: HealthSummary says why an object is not healthy.
                      properties:
                        error:
                          type: boolean
                        message:
                          items:
                            type: string
                          type: array
                        state:
                          description: State is in-progress or error.
                          type: string
                        transitioning:
                          type: boolean
                      type: object
                    uid:
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - name
                  - summary
                  type: object
                type: array
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status is about.
                format: int64
                type: integer
              offlineSince:
                description: OfflineSince is the last contact with a silent cluster.
                  State is then Offline, and LastState what it was before.
                format: date-time
                type: string
              omitted:
                description: Omitted counts what ModifiedStatus, AddedStatus and IgnoredStatus
                  leave out.
                properties:
                  added:
                    type: integer
                  ignored:
                    type: integer
                  modified:
                    type: integer
                type: object
              pins:
                description: Pins say which charts and other downloads run.
                items:
                  description: Pin fixes one download, such as a chart, to the bytes
                    that it first resolved to.
                  properties:
                    digest:
                      description: Digest is "sha256:" and the archive's SHA-256.
                      type: string
                    id:
                      description: ID is a digest of the reference as it is written,
                        which may hold credentials.
                      type: string
                    name:
                      description: Name is the chart's, or the last part of a path.
                      type: string
                    source:
                      description: Source is that reference without credentials.
                      type: string
                    version:
                      description: Version is the version, tag or commit that it resolved
                        to. A plain URL has none.
                      type: string
                  required:
                  - digest
                  - id
                  - source
                  type: object
                type: array
              removed:
                description: Removed confirms a grant that says to remove the bundle.
                type: boolean
              resourceCounts:
                description: ResourceCounts counts all objects, whatever the lists
                  show.
                properties:
                  desiredReady:
                    type: integer
                  missing:
                    type: integer
                  modified:
                    type: integer
                  notReady:
                    type: integer
                  orphaned:
                    type: integer
                  ready:
                    type: integer
                  unknown:
                    type: integer
                type: object
              resources:
                description: Resources lists the first hundred objects. Those that
                  need attention come first.
                items:
                  description: ResourceStatus is one object of a bundle. Its health
                    and its drift are separate questions.
                  properties:
                    apiVersion:
                      type: string
                    drift:
                      description: Drift is InSync, Modified, Missing or Unknown.
                      type: string
                    file:
                      description: File defines the object, relative to the repository.
                      type: string
                    health:
                      description: Health is Healthy, Progressing, Failed or Unknown.
                        It is empty for an object that does not exist.
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - name
                  type: object
                type: array
              retainedStatus:
                description: RetainedStatus lists objects that left git and have not
                  been deleted. They are not drift.
                items:
                  description: RetainedStatus is one object that left git and still
                    exists.
                  properties:
                    apiVersion:
                      type: string
                    cluster:
                      description: Cluster is where the object is. It is set only
                        in the status of a hub's GitRepo.
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    reason:
                      description: Reason says what keeps it.
                      type: string
                    waiting:
                      description: Waiting is set when the object will be deleted
                        or handed over without further action.
                      type: boolean
                  required:
                  - apiVersion
                  - kind
                  - name
                  - reason
                  type: object
                type: array
              rules:
                description: Rules counts the entries of the bundle's diff.comparePatches.
                  It is set while there is drift.
                type: integer
              since:
                description: Since is when the verdict last changed. It holds for
                  as long as the agent is in touch.
                format: date-time
                type: string
              standing:
                description: Standing is as the agent sees it. On a hub, HoldbackAnnotation
                  and the Bundle tell of what it has not been granted.
                properties:
                  message:
                    description: Message explains the reason. An agent leaves it out,
                      because its Deployed condition has it.
                    type: string
                  partial:
                    description: Partial is set if an apply has begun since, and has
                      not finished.
                    type: boolean
                  reason:
                    description: Reason is empty exactly when what is wanted has been
                      applied.
                    type: string
                  remove:
                    description: Remove is set if the bundle should not be on the
                      cluster.
                    type: boolean
                  running:
                    description: Running is the last commit that was applied in full.
                      It is empty before the first.
                    type: string
                  wanted:
                    description: |-
                      Wanted is the commit that should run. It equals Running if only a sync or a changed setting is due.
                      It is empty for a removal, and if it is not known.
                    type: string
                type: object
              state:
                description: State is the first that applies of ErrApplied, WaitApplied,
                  NotReady, OutOfSync, Modified and Ready.
                type: string
              warnings:
                description: Warnings name unknown options, and rules that match nothing.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
