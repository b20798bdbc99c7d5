---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    plumbline.dev/revision: "6"
  name: gitrepos.plumbline.dev
spec:
  group: plumbline.dev
  names:
    categories:
    - plumbline
    kind: GitRepo
    listKind: GitRepoList
    plural: gitrepos
    singular: gitrepo
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.display.repo
      name: Repo
      type: string
    - jsonPath: .status.display.commit
      name: Commit
      type: string
    - jsonPath: .status.display.readyBundleDeployments
      name: Ready
      type: string
    - jsonPath: .status.display.state
      name: State
      type: string
    - jsonPath: .status.display.held
      name: Held
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.display.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: GitRepo is a git repository to deploy.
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
            description: GitRepoSpec says where a repository is, and how its bundles
              are deployed.
            properties:
              allowEmpty:
                description: AllowEmpty lets a commit without any bundle remove everything.
                type: boolean
              allowedDownstreamResources:
                description: |-
                  AllowedDownstreamResources lists the Secrets and ConfigMaps in this namespace that a fleet.yaml may have copied
                  to the clusters with downstreamResources. The default is none. The GitRepo's own credentials and keys are never copied.
                items:
                  description: DownstreamResource names a Secret or a ConfigMap in
                    a GitRepo's namespace.
                  properties:
                    kind:
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    name:
                      description: Name is the object's whole name. There are no patterns.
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
                description: Branch is the branch to follow. The default is the remote's
                  HEAD.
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
                description: CABundle holds further trusted certificates, as PEM.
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
                    description: Enabled applies git again whenever an object is Modified.
                    type: boolean
                  force:
                    description: Force recreates an object when only an immutable
                      field stands in the way.
                    type: boolean
                  keepFailHistory:
                    description: KeepFailHistory is accepted for Fleet's sake. A correction
                      makes no release revision.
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
                description: DisablePolling looks at the remote only when the agent
                  starts or the spec changes.
                type: boolean
              forceSyncGeneration:
                description: ForceSyncGeneration, when raised, renders and applies
                  every bundle again.
                format: int64
                type: integer
              helmRepoURLRegex:
                description: HelmRepoURLRegex must match the start of a URL for it
                  to get those credentials. Empty matches none.
                type: string
              helmSecretName:
                description: HelmSecretName names a Secret with credentials for charts.
                type: string
              helmSecretNameForPaths:
                description: HelmSecretNameForPaths names a Secret with credentials
                  for charts, by the bundle's folder.
                type: string
              imageScanCommit:
                additionalProperties:
                  type: string
                description: ImageScanCommit is accepted for Fleet's sake, and gives
                  a warning.
                type: object
              imageScanInterval:
                description: ImageScanInterval is accepted for Fleet's sake, and gives
                  a warning.
                type: string
              insecureSkipTLSVerify:
                description: InsecureSkipTLSVerify trusts any certificate.
                type: boolean
              keepResources:
                description: KeepResources leaves the objects of a removed bundle,
                  or of the deleted GitRepo, in place.
                type: boolean
              ociRegistrySecret:
                description: OCIRegistrySecret is accepted for Fleet's sake, and gives
                  a warning. The hub stores no manifests.
                type: string
              paths:
                description: Paths are glob patterns for the folders to scan. The
                  default is the root.
                items:
                  type: string
                type: array
              paused:
                description: Paused holds back commits, corrections and removals.
                  Drift is still reported.
                type: boolean
              pollingInterval:
                description: PollingInterval is the time between two looks at the
                  remote. The default is the agent's.
                pattern: ^([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$
                type: string
              repo:
                description: Repo is an https, ssh or file URL.
                minLength: 1
                type: string
              requests:
                description: Requests says who asked for what, when and why, and holds
                  what was asked for one cluster only.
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
                    cluster:
                      description: Cluster limits the request to one cluster.
                      maxLength: 253
                      minLength: 1
                      type: string
                    correction:
                      description: Correction holds the edits that a correction undoes.
                        The last few corrections are listed side by side.
                      properties:
                        id:
                          description: ID is repeated in each agent's answer.
                          maxLength: 32
                          minLength: 1
                          type: string
                        targets:
                          items:
                            description: CorrectionTarget holds the edits to undo
                              in one deployment. An object that has been edited since
                              matches none.
                            properties:
                              all:
                                description: All and Objects hold digests from the
                                  deployment's status.edits.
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
                      description: Count rises with each sync. Without a cluster it
                        is the forceSyncGeneration that was set, and with one it is
                        added to that.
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
                          description: From is the bundle's commit that is to be undone.
                            The rollback holds for as long as status.commit is this.
                          pattern: ^[0-9a-f]{40}$
                          type: string
                        syncs:
                          description: 'Syncs, with a To that equals From, undoes
                            the sync with this count instead: the commit gets its
                            earlier pins until the next sync.'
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
                description: TargetNamespace forces every object into one namespace.
                type: string
              targets:
                description: |-
                  Targets choose Clusters in this namespace, on a hub. The default is the ClusterGroup named default.
                  An agent without a hub deploys the repository if they are absent, or match its own description.
                items:
                  description: Target chooses clusters. All criteria that are given
                    must hold, and a target with none matches nothing.
                  properties:
                    clusterGroup:
                      description: ClusterGroup is the name of a ClusterGroup that
                        holds the Cluster.
                      type: string
                    clusterGroupSelector:
                      description: ClusterGroupSelector matches the labels of that
                        same group.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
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
                      - message: unknown key; a selector has only matchLabels and
                          matchExpressions
                        rule: 'size(dyn(self)) == (has(self.matchLabels) ? 1 : 0)
                          + (has(self.matchExpressions) ? 1 : 0)'
                    clusterName:
                      description: ClusterName is the name of a Cluster.
                      type: string
                    clusterSelector:
                      description: ClusterSelector matches a Cluster's labels. An
                        empty one matches every Cluster.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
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
                      - message: unknown key; a selector has only matchLabels and
                          matchExpressions
                        rule: 'size(dyn(self)) == (has(self.matchLabels) ? 1 : 0)
                          + (has(self.matchExpressions) ? 1 : 0)'
                    name:
                      description: Name is for display.
                      type: string
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                  - message: unknown key; a target has only name, clusterName, clusterSelector,
                      clusterGroup and clusterGroupSelector
                    rule: 'size(dyn(self)) == (has(self.name) ? 1 : 0) + (has(self.clusterName)
                      ? 1 : 0) + (has(self.clusterSelector) ? 1 : 0) + (has(self.clusterGroup)
                      ? 1 : 0) + (has(self.clusterGroupSelector) ? 1 : 0)'
                maxItems: 50000
                type: array
              verify:
                description: Verify requires commits or tags to be signed by given
                  keys. Any other commit changes nothing.
                properties:
                  mode:
                    description: 'Mode says what must be signed: Commit, the Tag that
                      revision names, or TagAndCommit. The default is Commit.'
                    enum:
                    - Commit
                    - Tag
                    - TagAndCommit
                    type: string
                  secretName:
                    description: 'SecretName names a Secret whose values are public
                      keys: PGP keys, SSH .pub files or allowed_signers files.'
                    type: string
                type: object
              webhookSecret:
                description: WebhookSecret names the Secret that verifies push webhooks.
                  The default is the hub's gitjob-webhook.
                type: string
            required:
            - repo
            type: object
          status:
            description: GitRepoStatus sums up a repository.
            properties:
              commit:
                description: Commit is the last commit that was handled, with or without
                  error.
                type: string
              commitInfo:
                description: CommitInfo describes that commit.
                properties:
                  author:
                    type: string
                  subject:
                    description: Subject is the first line of the message.
                    type: string
                  time:
                    format: date-time
                    type: string
                type: object
              conditions:
                description: Conditions are Ready and Fetched.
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
              display:
                description: Display holds what kubectl shows.
                properties:
                  commit:
                    description: Commit is abbreviated.
                    type: string
                  error:
                    description: Error is set when the repository or a bundle has
                      one.
                    type: boolean
                  held:
                    description: Held names the pauses and rollbacks in force, with
                      who, when and why.
                    type: string
                  message:
                    description: Message explains the state.
                    type: string
                  readyBundleDeployments:
                    description: ReadyBundleDeployments reads ready/desired.
                    type: string
                  repo:
                    description: Repo is the repository's URL without any password
                      or token in it.
                    type: string
                  state:
                    description: |-
                      State is the worst state of any bundle, or GitUpdating until a scan has succeeded.
                      It is OutOfSync instead of Ready while a bundle is rolled back or held.
                    type: string
                type: object
              error:
                description: Error says why the repository cannot be fetched or scanned.
                type: string
              heartbeats:
                additionalProperties:
                  format: date-time
                  type: string
                description: |-
                  Heartbeats holds when the hub, shard or agent that serves the repository last wrote here. While
                  nothing changes, each writes once a minute to one of its GitRepos in the namespace.
                type: object
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status is about.
                format: int64
                type: integer
              retainedStatus:
                description: RetainedStatus lists objects of removed bundles that
                  have not been deleted.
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
              shard:
                description: Shard is that of the hub which last reported on the repository.
                  It is empty for the main hub.
                type: string
              summary:
                description: Summary counts the bundles by state.
                properties:
                  awaitingDependency:
                    description: AwaitingDependency counts those of ErrApplied that
                      only wait for a bundle in their dependsOn.
                    type: integer
                  desiredReady:
                    type: integer
                  drifted:
                    description: Drifted counts the deployments that have drift, whatever
                      their state. Each is in one of the counts above too.
                    type: integer
                  errApplied:
                    type: integer
                  modified:
                    type: integer
                  nonReadyResources:
                    description: NonReadyResources shows the worst few.
                    items:
                      description: NonReadyResource is one deployment that is not
                        Ready, with the first of its objects and fields.
                      properties:
                        bundleState:
                          description: State is the state of a bundle on a cluster.
                          type: string
                        cluster:
                          type: string
                        commit:
                          type: string
                        edits:
                          description: Edits is the deployment's status.edits.all,
                            for those who may read only the sums.
                          type: string
                        message:
                          type: string
                        modifiedStatus:
                          items:
                            description: ModifiedStatus is the drift of one object.
                            properties:
                              apiVersion:
                                type: string
                              delete:
                                description: Delete is set when the object left git
                                  and could not be deleted.
                                type: boolean
                              fields:
                                description: Fields names each difference.
                                items:
                                  description: FieldStatus is one difference. Secret
                                    values are hidden. A value that was cut short
                                    ends in an ellipsis.
                                  properties:
                                    desired:
                                      description: Desired is JSON, or empty if the
                                        field should be absent.
                                      type: string
                                    diff:
                                      description: Diff is a unified diff from live
                                        to desired, for a list, a text of several
                                        lines or a long value.
                                      type: string
                                    live:
                                      description: Live is JSON, or empty if the field
                                        is absent.
                                      type: string
                                    path:
                                      description: Path can be copied into the jsonPointers
                                        of a rule.
                                      type: string
                                    time:
                                      description: Time is when that manager last
                                        wrote to the object.
                                      format: date-time
                                      type: string
                                    writer:
                                      description: Writer is the field manager that
                                        set the live value, if the server knows.
                                      type: string
                                  required:
                                  - path
                                  type: object
                                type: array
                              kind:
                                type: string
                              missing:
                                description: Missing is set when the object does not
                                  exist, or is being deleted.
                                type: boolean
                              moreFields:
                                description: MoreFields counts the differences that
                                  Fields has no room for.
                                type: integer
                              name:
                                type: string
                              namespace:
                                type: string
                              patch:
                                description: Patch leads from live to desired. It
                                  is for reading, not for applying.
                                type: string
                            required:
                            - apiVersion
                            - kind
                            - name
                            type: object
                          type: array
                        moreModified:
                          description: MoreModified counts the drifted objects that
                            ModifiedStatus leaves out.
                          type: integer
                        name:
                          description: Name is the bundle's name.
                          type: string
                        nonReadyStatus:
                          items:
                            description: NonReadyStatus is one object that is not
                              healthy.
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
                                description: HealthSummary says why an object is not
                                  healthy.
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
                        reason:
                          description: Reason says why what is wanted has not been
                            applied, if it has not.
                          type: string
                      required:
                      - bundleState
                      - name
                      type: object
                    type: array
                  notReady:
                    type: integer
                  offline:
                    description: Offline counts deployments on silent clusters, which
                      are in no other count but DesiredReady.
                    type: integer
                  outOfSync:
                    type: integer
                  pending:
                    type: integer
                  ready:
                    type: integer
                  waitApplied:
                    type: integer
                type: object
              warnings:
                description: Warnings are about the repository as a whole.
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
