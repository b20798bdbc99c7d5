---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    plumbline.dev/revision: "1"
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
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.commit
      name: Commit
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
                          are hidden.
                        properties:
                          desired:
                            description: Desired is JSON, or empty if the field should
                              be absent.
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
                description: Conditions are Ready, Deployed, InSync and Healthy.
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
              incompleteState:
                description: IncompleteState is set when a list was cut short.
                type: boolean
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
                          are hidden.
                        properties:
                          desired:
                            description: Desired is JSON, or empty if the field should
                              be absent.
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
              retainedStatus:
                description: RetainedStatus lists objects that left git and have not
                  been deleted. They are not drift.
                items:
                  description: RetainedStatus is one object that left git and still
                    exists.
                  properties:
                    apiVersion:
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
