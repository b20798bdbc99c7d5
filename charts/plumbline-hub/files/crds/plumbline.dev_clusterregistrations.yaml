---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    plumbline.dev/revision: "1"
  name: clusterregistrations.plumbline.dev
spec:
  group: plumbline.dev
  names:
    kind: ClusterRegistration
    listKind: ClusterRegistrationList
    plural: clusterregistrations
    singular: clusterregistration
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .spec.expires
      name: Expires
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ClusterRegistration is one invitation for one cluster to join. `plumbline cluster add` makes it.
          The join token can do nothing but set AgentKey, and the API server allows that only once.
          Tokens appear here only sealed to a key, so reading the object gives nothing away.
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
            description: ClusterRegistrationSpec cannot be changed, except that AgentKey
              can be set once.
            properties:
              agentKey:
                description: AgentKey is the key to which the agent's own credentials
                  are sealed.
                maxLength: 64
                pattern: ^[0-9a-f]{64}$
                type: string
              cluster:
                description: Cluster is the name of the Cluster, in the same namespace.
                maxLength: 253
                minLength: 1
                type: string
              expires:
                description: Expires is when the invitation is withdrawn.
                format: date-time
                type: string
              inviterKey:
                description: InviterKey is the X25519 public key, in hex, to which
                  the join token is sealed.
                maxLength: 64
                pattern: ^[0-9a-f]{64}$
                type: string
            required:
            - cluster
            - expires
            - inviterKey
            type: object
            x-kubernetes-validations:
            - message: a registration cannot be changed
              rule: self.cluster == oldSelf.cluster && self.expires == oldSelf.expires
                && self.inviterKey == oldSelf.inviterKey
            - message: the token has already been used
              rule: '!has(oldSelf.agentKey) || has(self.agentKey) && self.agentKey
                == oldSelf.agentKey'
          status:
            description: ClusterRegistrationStatus holds the hub's answers.
            properties:
              agentToken:
                description: AgentToken is sealed to AgentKey.
                format: byte
                type: string
              joinToken:
                description: JoinToken is sealed to InviterKey.
                format: byte
                type: string
              namespace:
                description: Namespace is the cluster's own namespace on the hub.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
