---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    plumbline.dev/revision: "3"
  name: clustergroups.plumbline.dev
spec:
  group: plumbline.dev
  names:
    categories:
    - plumbline
    kind: ClusterGroup
    listKind: ClusterGroupList
    plural: clustergroups
    singular: clustergroup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.display.readyClusters
      name: Clusters
      type: string
    - jsonPath: .status.display.readyBundles
      name: Bundles
      type: string
    - jsonPath: .status.display.state
      name: State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ClusterGroup names the Clusters in its namespace that match a
          selector.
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
            description: ClusterGroupSpec chooses clusters.
            properties:
              selector:
                description: Selector matches Clusters by their labels. An absent
                  one matches none, and an empty one all.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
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
                - message: unknown key; a selector has only matchLabels and matchExpressions
                  rule: 'size(dyn(self)) == (has(self.matchLabels) ? 1 : 0) + (has(self.matchExpressions)
                    ? 1 : 0)'
            type: object
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - message: unknown key; a ClusterGroup has only a selector
              rule: 'size(dyn(self)) == (has(self.selector) ? 1 : 0)'
          status:
            description: ClusterGroupStatus sums up a group.
            properties:
              clusterCount:
                description: ClusterCount is the number of clusters in the group.
                type: integer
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
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status is about.
                format: int64
                type: integer
              summary:
                description: Summary counts the deployments on those clusters by state.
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
