---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    plumbline.dev/revision: "1"
  name: histories.plumbline.dev
spec:
  group: plumbline.dev
  names:
    kind: History
    listKind: HistoryList
    plural: histories
    singular: history
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .repo
      name: Repo
      type: string
    - jsonPath: .bundle
      name: Bundle
      type: string
    - jsonPath: .metadata.labels.plumbline\.dev/history
      name: Holds
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          History stores a part of what has happened to the deployments of its namespace. It has no owner,
          so that it outlives the bundle, the repository and the cluster. 'plumbline history' reads all parts together.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          bundle:
            description: Bundle is empty for the requests to a GitRepo or a Cluster.
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          logs:
            description: Logs holds one log for each cluster, or a single log of requests.
            items:
              description: ClusterLog is the log of one cluster.
              properties:
                cluster:
                  description: Cluster is empty for the requests to a GitRepo or a
                    Bundle.
                  type: string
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
                        description: Author and Subject are what the commit says of
                          itself. Nobody has authenticated them.
                        type: string
                      by:
                        description: By is who made a request, as the API server authenticated
                          them. It is ignored in an agent's report.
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
                        description: Objects names the first objects concerned, and
                          MoreObjects counts the others.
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
            type: array
          metadata:
            type: object
          repo:
            description: Repo is empty for the requests to a Cluster.
            type: string
          seen:
            description: Seen lists the requests that were in force when the newest
              was entered, so that a restart enters none twice.
            items:
              description: SeenRequest identifies a request that is in the history.
              properties:
                cluster:
                  type: string
                effect:
                  description: Effect is a digest of what was asked for. Stamp is
                    one of who asked and when, and is empty for a direct edit.
                  type: string
                event:
                  description: LogEvent says what an entry is about.
                  type: string
                stamp:
                  type: string
                until:
                  description: Until is when a pause ends by itself.
                  format: date-time
                  type: string
              required:
              - event
              type: object
            type: array
        type: object
    served: true
    storage: true
    subresources: {}
