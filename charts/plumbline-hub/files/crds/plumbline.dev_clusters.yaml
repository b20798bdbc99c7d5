---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    plumbline.dev/revision: "4"
  name: clusters.plumbline.dev
spec:
  group: plumbline.dev
  names:
    categories:
    - plumbline
    kind: Cluster
    listKind: ClusterList
    plural: clusters
    singular: cluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.display.readyBundles
      name: Ready
      type: string
    - jsonPath: .status.display.state
      name: State
      type: string
    - jsonPath: .status.agent.version
      name: Agent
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
        description: Cluster is a cluster that a hub manages. Its labels choose what
          it gets, and its agent cannot change them.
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
            description: ClusterSpec says when a cluster may change.
            properties:
              delivery:
                description: Delivery is hub for a cluster that gets every bundle
                  through the hub. Otherwise each GitRepo decides.
                enum:
                - git
                - hub
                type: string
              maintenanceWindows:
                description: MaintenanceWindows, if there are any, hold back each
                  change until one of them is open.
                items:
                  description: MaintenanceWindow is a recurring time in which a cluster
                    may change.
                  properties:
                    duration:
                      description: Duration is how long it stays open.
                      pattern: ^([0-9]{1,5}(\.[0-9]+)?(s|m|h))+$
                      type: string
                    schedule:
                      description: Schedule is a cron expression of five fields for
                        the times at which the window opens.
                      pattern: ^(@[a-z]+|\S+( +\S+){4})$
                      type: string
                    timeZone:
                      description: TimeZone is an IANA name such as Europe/Oslo. The
                        default is UTC.
                      type: string
                  required:
                  - duration
                  - schedule
                  type: object
                maxItems: 50
                type: array
              paused:
                description: Paused holds back every change to the cluster.
                type: boolean
              requests:
                description: Requests says who asked for what, when and why.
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
              templateValues:
                description: TemplateValues is what value templates see as .ClusterValues.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
          status:
            description: ClusterStatus sums up a cluster.
            properties:
              agent:
                description: Agent describes the cluster's agent.
                properties:
                  lastSeen:
                    description: LastSeen is set only while the agent is silent. While
                      it is in touch, its Lease has the time.
                    format: date-time
                    type: string
                  level:
                    description: Level is the agent's protocol level. Absent means
                      1.
                    format: int32
                    type: integer
                  version:
                    type: string
                type: object
              conditions:
                description: Conditions are Ready and Online.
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
                description: Display holds what kubectl shows. Its state is WaitCheckIn
                  before the first contact.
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
              namespace:
                description: Namespace holds the cluster's BundleDeployments, and
                  the Lease that shows its last contact.
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status is about.
                format: int64
                type: integer
              shards:
                description: Shards holds each hub's part of Summary. It is empty
                  unless the hub of a shard has a part.
                items:
                  description: ShardSummary counts the bundles that one hub has given
                    a cluster.
                  properties:
                    name:
                      description: Name is empty for the main hub.
                      type: string
                    summary:
                      description: Summary counts bundle deployments by state.
                      properties:
                        awaitingDependency:
                          description: AwaitingDependency counts those of ErrApplied
                            that only wait for a bundle in their dependsOn.
                          type: integer
                        desiredReady:
                          type: integer
                        drifted:
                          description: Drifted counts the deployments that have drift,
                            whatever their state. Each is in one of the counts above
                            too.
                          type: integer
                        errApplied:
                          type: integer
                        modified:
                          type: integer
                        nonReadyResources:
                          description: NonReadyResources shows the worst few.
                          items:
                            description: NonReadyResource is one deployment that is
                              not Ready, with the first of its objects and fields.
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
                                  description: ModifiedStatus is the drift of one
                                    object.
                                  properties:
                                    apiVersion:
                                      type: string
                                    delete:
                                      description: Delete is set when the object left
                                        git and could not be deleted.
                                      type: boolean
                                    fields:
                                      description: Fields names each difference.
                                      items:
                                        description: FieldStatus is one difference.
                                          Secret values are hidden. A value that was
                                          cut short ends in an ellipsis.
                                        properties:
                                          desired:
                                            description: Desired is JSON, or empty
                                              if the field should be absent.
                                            type: string
                                          diff:
                                            description: Diff is a unified diff from
                                              live to desired, for a list, a text
                                              of several lines or a long value.
                                            type: string
                                          live:
                                            description: Live is JSON, or empty if
                                              the field is absent.
                                            type: string
                                          path:
                                            description: Path can be copied into the
                                              jsonPointers of a rule.
                                            type: string
                                          time:
                                            description: Time is when that manager
                                              last wrote to the object.
                                            format: date-time
                                            type: string
                                          writer:
                                            description: Writer is the field manager
                                              that set the live value, if the server
                                              knows.
                                            type: string
                                        required:
                                        - path
                                        type: object
                                      type: array
                                    kind:
                                      type: string
                                    missing:
                                      description: Missing is set when the object
                                        does not exist, or is being deleted.
                                      type: boolean
                                    moreFields:
                                      description: MoreFields counts the differences
                                        that Fields has no room for.
                                      type: integer
                                    name:
                                      type: string
                                    namespace:
                                      type: string
                                    patch:
                                      description: Patch leads from live to desired.
                                        It is for reading, not for applying.
                                      type: string
                                  required:
                                  - apiVersion
                                  - kind
                                  - name
                                  type: object
                                type: array
                              moreModified:
                                description: MoreModified counts the drifted objects
                                  that ModifiedStatus leaves out.
                                type: integer
                              name:
                                description: Name is the bundle's name.
                                type: string
                              nonReadyStatus:
                                items:
                                  description: NonReadyStatus is one object that is
                                    not healthy.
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
                                      description: HealthSummary says why an object
                                        is not healthy.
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
                                description: Reason says why what is wanted has not
                                  been applied, if it has not.
                                type: string
                            required:
                            - bundleState
                            - name
                            type: object
                          type: array
                        notReady:
                          type: integer
                        offline:
                          description: Offline counts deployments on silent clusters,
                            which are in no other count but DesiredReady.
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
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              summary:
                description: Summary counts the cluster's bundles by state.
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
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
