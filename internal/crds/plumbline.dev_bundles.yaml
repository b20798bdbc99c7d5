---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    plumbline.dev/revision: "6"
  name: bundles.plumbline.dev
spec:
  group: plumbline.dev
  names:
    categories:
    - plumbline
    kind: Bundle
    listKind: BundleList
    plural: bundles
    singular: bundle
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.repo
      name: Repo
      type: string
    - jsonPath: .status.display.readyClusters
      name: Ready
      type: string
    - jsonPath: .status.display.state
      name: State
      type: string
    - jsonPath: .status.rollout.phase
      name: Rollout
      type: string
    - jsonPath: .status.display.held
      name: Held
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.rollout.waitingFor
      name: Waiting-For
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Bundle is one bundle of a GitRepo on a hub, and its rollout over
          the clusters. The hub creates it.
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
            description: BundleSpec names a bundle, and holds what an operator can
              ask of it. Everything else comes from git.
            properties:
              forceSyncGeneration:
                description: ForceSyncGeneration, when raised, renders and applies
                  the bundle again.
                format: int64
                minimum: 0
                type: integer
              paused:
                description: Paused holds the rollout where it is, and stops corrections.
                type: boolean
              repo:
                description: Repo is the name of the GitRepo.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: repo is immutable
                  rule: self == oldSelf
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
              rollback:
                description: Rollback deploys an earlier commit, until a new commit
                  changes the bundle.
                properties:
                  from:
                    description: From is the bundle's commit that is to be undone.
                      The rollback holds for as long as status.commit is this.
                    pattern: ^[0-9a-f]{40}$
                    type: string
                  syncs:
                    description: 'Syncs, with a To that equals From, undoes the sync
                      with this count instead: the commit gets its earlier pins until
                      the next sync.'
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
            required:
            - repo
            type: object
          status:
            description: BundleStatus sums up a bundle over its clusters. Its size
              does not depend on their number.
            properties:
              commit:
                description: Commit is the newest commit that changed the bundle.
                type: string
              conditions:
                description: Conditions holds Ready.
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
                  held:
                    description: Held names the pauses and rollbacks in force, with
                      who, when and why.
                    type: string
                  message:
                    type: string
                  readyBundles:
                    type: string
                  readyClusters:
                    type: string
                  state:
                    description: State is the worst state.
                    type: string
                type: object
              error:
                description: Error says why the bundle cannot be read.
                type: string
              errorCommit:
                description: ErrorCommit is the repository's commit while there is
                  an Error.
                type: string
              history:
                description: History lists the last commits that changed the bundle,
                  newest first.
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
              moving:
                description: Moving is set while that hub takes them over from another.
                type: boolean
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status is about.
                format: int64
                type: integer
              path:
                description: Path is the bundle's folder in the repository.
                type: string
              rolledBackContent:
                description: |-
                  RolledBackContent is set during a rollback. It is a digest of what Commit would give the clusters, by which the hub
                  recognises a later commit that gives the same, even if Commit can no longer be read.
                type: string
              rollout:
                description: Rollout says how far Commit has come.
                properties:
                  available:
                    type: integer
                  clusters:
                    description: Clusters counts the targeted clusters, Updated those
                      that were given Commit, and Available those of them that are
                      healthy.
                    type: integer
                  commit:
                    description: Commit is the one that clusters are being given.
                      During a rollback it is not the bundle's newest.
                    type: string
                  failed:
                    type: integer
                  maxUnavailable:
                    type: integer
                  partitions:
                    description: Partitions lists at most fifty, around the one that
                      is being updated.
                    items:
                      description: PartitionStatus says how far a commit has come
                        in one partition.
                      properties:
                        available:
                          type: integer
                        clusters:
                          type: integer
                        maxUnavailable:
                          type: integer
                        name:
                          type: string
                        offline:
                          type: integer
                        reached:
                          description: Reached is set once earlier partitions no longer
                            hold this one back.
                          type: boolean
                        unapplied:
                          type: integer
                        unavailable:
                          type: integer
                        updated:
                          type: integer
                      required:
                      - name
                      type: object
                    type: array
                  paused:
                    description: Paused counts the clusters that a pause holds back.
                    type: integer
                  phase:
                    description: RolloutPhase says where a rollout stands.
                    type: string
                  unapplied:
                    description: Unapplied counts those of Updated that have not applied
                      Commit, and Failed those of them that could not.
                    type: integer
                  unavailable:
                    description: Unavailable counts against MaxUnavailable.
                    type: integer
                  updated:
                    type: integer
                  waitingFor:
                    description: WaitingFor says what has to happen next. It is empty
                      only when nothing has to.
                    type: string
                type: object
              shard:
                description: Shard is that of the hub which has the bundle's deployments.
                  It is empty for the main hub.
                type: string
              strategy:
                description: Strategy is the bundle's last valid rolloutStrategy,
                  as JSON. It paces the removal once fleet.yaml is gone.
                type: string
              summary:
                description: Summary counts the bundle's clusters by state.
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
              undeployed:
                description: Undeployed names the clusters that Summary counts and
                  that have no BundleDeployment yet.
                items:
                  description: Undeployed names clusters that a bundle targets and
                    that have no BundleDeployment of it, all for one reason.
                  properties:
                    clusters:
                      description: Clusters names the first thousand.
                      items:
                        type: string
                      type: array
                    count:
                      description: Count is their number.
                      type: integer
                    message:
                      type: string
                    state:
                      description: 'State is how they count in the bundle''s summary:
                        Offline or Pending.'
                      type: string
                  required:
                  - count
                  - state
                  type: object
                type: array
              unlistedPinnings:
                additionalProperties:
                  description: Pinning is what a revision's downloads resolved to
                    on a hub.
                  properties:
                    inherited:
                      description: Inherited is set if the revision is from a hub
                        that pinned nothing. Clusters that run it keep what they have.
                      type: boolean
                    resolutions:
                      items:
                        description: Resolution is what a hub found for the clusters
                          that get a revision's chart or kustomization from the same
                          place.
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
                                  description: ID is a digest of the reference as
                                    it is written, which may hold credentials.
                                  type: string
                                name:
                                  description: Name is the chart's, or the last part
                                    of a path.
                                  type: string
                                source:
                                  description: Source is that reference without credentials.
                                  type: string
                                version:
                                  description: Version is the version, tag or commit
                                    that it resolved to. A plain URL has none.
                                  type: string
                              required:
                              - digest
                              - id
                              - source
                              type: object
                            type: array
                          syncs:
                            description: Syncs counts the syncs of the whole bundle
                              up to then. One more resolves the newest revision again.
                            format: int64
                            type: integer
                          unpinned:
                            description: Unpinned says why the hub could not download
                              a chart of an exact version, which it then left to the
                              agents.
                            type: string
                        required:
                        - origin
                        type: object
                      type: array
                    resync:
                      description: Resync is set on the newest revision once it has
                        been good, and a sync has then changed its pins.
                      properties:
                        failure:
                          description: Failure says why the sync was rolled back automatically.
                          type: string
                        replaced:
                          description: Replaced holds the resolutions with which the
                            revision was good before.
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
                description: UnlistedPinnings holds, by commit, the pins for rollbacks
                  to commits that History lacks.
                type: object
              warnings:
                description: Warnings are about the bundle's options.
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
