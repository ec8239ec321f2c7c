---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: destinationpolicies.serin.dev
spec:
  group: serin.dev
  names:
    kind: DestinationPolicy
    listKind: DestinationPolicyList
    plural: destinationpolicies
    singular: destinationpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Accepted")].status
      name: Accepted
      type: string
    - jsonPath: .status.conditions[?(@.type=="Accepted")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Applied")].status
      name: Applied
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          DestinationPolicy tells routers how to call each port of the Service of the
          policy's own name.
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
            description: The settings of each port.
            properties:
              portConfigs:
                additionalProperties:
                  description: DestinationConfig says how to call one port. What it
                    omits is the proxy's default.
                  properties:
                    connectTimeout:
                      description: The time limit for connecting to an endpoint.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration that is not negative, such as
                          500ms, 1.5s or 2m30s
                        rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(h|m|s|ms)){1,4}$')
                    loadBalancer:
                      description: How an endpoint is picked.
                      properties:
                        hashPolicies:
                          description: The parts of a request that are hashed, in
                            order.
                          items:
                            description: HashPolicy is one part of a request to hash.
                            properties:
                              cookieConfig:
                                description: Have the proxy set the cookie when a
                                  request lacks it.
                                properties:
                                  path:
                                    description: The cookie's path.
                                    maxLength: 1024
                                    type: string
                                  session:
                                    description: Let the cookie end with the browser's
                                      session.
                                    type: boolean
                                  ttl:
                                    description: The cookie's lifetime.
                                    maxLength: 32
                                    type: string
                                    x-kubernetes-validations:
                                    - message: must be a duration that is not negative,
                                        such as 500ms, 1.5s or 2m30s
                                      rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(h|m|s|ms)){1,4}$')
                                type: object
                                x-kubernetes-validations:
                                - message: 'a session cookie has no ttl: remove one
                                    of the two'
                                  rule: '!(has(self.session) && self.session && has(self.ttl)
                                    && self.ttl.matches(''[1-9]''))'
                              field:
                                description: The kind of thing to hash, in the short
                                  spelling or in Consul's.
                                enum:
                                - Header
                                - Cookie
                                - QueryParameter
                                - HASH_POLICY_FIELD_UNSPECIFIED
                                - HASH_POLICY_FIELD_HEADER
                                - HASH_POLICY_FIELD_COOKIE
                                - HASH_POLICY_FIELD_QUERY_PARAMETER
                                type: string
                              fieldValue:
                                description: The name of the header, cookie or query
                                  parameter.
                                maxLength: 256
                                minLength: 1
                                type: string
                              sourceIp:
                                description: Hash the caller's address.
                                type: boolean
                              terminal:
                                description: Ignore the later entries once this one
                                  yields a hash.
                                type: boolean
                            type: object
                            x-kubernetes-validations:
                            - message: set field and fieldValue together
                              rule: (has(self.field) && self.field != 'HASH_POLICY_FIELD_UNSPECIFIED')
                                == has(self.fieldValue)
                            - message: 'sourceIp excludes field and fieldValue: give
                                each its own entry'
                              rule: '!(has(self.sourceIp) && self.sourceIp && has(self.fieldValue))'
                            - message: cookieConfig needs field Cookie
                              rule: '!has(self.cookieConfig) || has(self.field) &&
                                self.field in [''Cookie'', ''HASH_POLICY_FIELD_COOKIE'']'
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: atomic
                        leastRequestConfig:
                          description: How many endpoints are compared.
                          properties:
                            choiceCount:
                              description: How many random endpoints are compared.
                              format: int32
                              maximum: 2147483647
                              minimum: 0
                              type: integer
                          type: object
                        policy:
                          description: The algorithm, in the short spelling or in
                            Consul's.
                          enum:
                          - Random
                          - RoundRobin
                          - LeastRequest
                          - Maglev
                          - RingHash
                          - LOAD_BALANCER_POLICY_UNSPECIFIED
                          - LOAD_BALANCER_POLICY_RANDOM
                          - LOAD_BALANCER_POLICY_ROUND_ROBIN
                          - LOAD_BALANCER_POLICY_LEAST_REQUEST
                          - LOAD_BALANCER_POLICY_MAGLEV
                          - LOAD_BALANCER_POLICY_RING_HASH
                          type: string
                        ringHashConfig:
                          description: The size of the ring.
                          properties:
                            maximumRingSize:
                              description: The most points on the ring.
                              format: int64
                              minimum: 0
                              type: integer
                            minimumRingSize:
                              description: The fewest points on the ring.
                              format: int64
                              minimum: 0
                              type: integer
                          type: object
                          x-kubernetes-validations:
                          - message: minimumRingSize must not exceed maximumRingSize
                            rule: '!has(self.minimumRingSize) || !has(self.maximumRingSize)
                              || self.maximumRingSize == 0 || self.minimumRingSize
                              <= self.maximumRingSize'
                      type: object
                      x-kubernetes-validations:
                      - message: ringHashConfig needs policy RingHash
                        rule: '!has(self.ringHashConfig) || has(self.policy) && self.policy
                          in [''RingHash'', ''LOAD_BALANCER_POLICY_RING_HASH'']'
                      - message: leastRequestConfig needs policy LeastRequest
                        rule: '!has(self.leastRequestConfig) || has(self.policy) &&
                          self.policy in [''LeastRequest'', ''LOAD_BALANCER_POLICY_LEAST_REQUEST'']'
                      - message: hashPolicies needs policy RingHash or Maglev
                        rule: '!has(self.hashPolicies) || size(self.hashPolicies)
                          == 0 || has(self.policy) && self.policy in [''RingHash'',
                          ''Maglev'', ''LOAD_BALANCER_POLICY_RING_HASH'', ''LOAD_BALANCER_POLICY_MAGLEV'']'
                    localityPrioritization:
                      description: 'Refused: set trafficDistribution on the Service
                        instead.'
                      properties:
                        mode:
                          description: Only the modes that ask for nothing are accepted.
                          type: string
                          x-kubernetes-validations:
                          - message: 'localityPrioritization is not supported: set
                              trafficDistribution on the Service'
                            rule: self in ['LOCALITY_PRIORITIZATION_MODE_UNSPECIFIED',
                              'LOCALITY_PRIORITIZATION_MODE_NONE']
                      type: object
                    requestTimeout:
                      description: The time limit of a request whose route sets none.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration that is not negative, such as
                          500ms, 1.5s or 2m30s
                        rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(h|m|s|ms)){1,4}$')
                  type: object
                description: Settings by port reference.
                maxProperties: 64
                minProperties: 1
                type: object
            required:
            - portConfigs
            type: object
          status:
            description: The policy as it is applied.
            properties:
              computed:
                description: The valid entries.
                properties:
                  portConfigs:
                    additionalProperties:
                      description: DestinationConfig says how to call one port. What
                        it omits is the proxy's default.
                      properties:
                        connectTimeout:
                          description: The time limit for connecting to an endpoint.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration that is not negative, such
                              as 500ms, 1.5s or 2m30s
                            rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(h|m|s|ms)){1,4}$')
                        loadBalancer:
                          description: How an endpoint is picked.
                          properties:
                            hashPolicies:
                              description: The parts of a request that are hashed,
                                in order.
                              items:
                                description: HashPolicy is one part of a request to
                                  hash.
                                properties:
                                  cookieConfig:
                                    description: Have the proxy set the cookie when
                                      a request lacks it.
                                    properties:
                                      path:
                                        description: The cookie's path.
                                        maxLength: 1024
                                        type: string
                                      session:
                                        description: Let the cookie end with the browser's
                                          session.
                                        type: boolean
                                      ttl:
                                        description: The cookie's lifetime.
                                        maxLength: 32
                                        type: string
                                        x-kubernetes-validations:
                                        - message: must be a duration that is not
                                            negative, such as 500ms, 1.5s or 2m30s
                                          rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(h|m|s|ms)){1,4}$')
                                    type: object
                                    x-kubernetes-validations:
                                    - message: 'a session cookie has no ttl: remove
                                        one of the two'
                                      rule: '!(has(self.session) && self.session &&
                                        has(self.ttl) && self.ttl.matches(''[1-9]''))'
                                  field:
                                    description: The kind of thing to hash, in the
                                      short spelling or in Consul's.
                                    enum:
                                    - Header
                                    - Cookie
                                    - QueryParameter
                                    - HASH_POLICY_FIELD_UNSPECIFIED
                                    - HASH_POLICY_FIELD_HEADER
                                    - HASH_POLICY_FIELD_COOKIE
                                    - HASH_POLICY_FIELD_QUERY_PARAMETER
                                    type: string
                                  fieldValue:
                                    description: The name of the header, cookie or
                                      query parameter.
                                    maxLength: 256
                                    minLength: 1
                                    type: string
                                  sourceIp:
                                    description: Hash the caller's address.
                                    type: boolean
                                  terminal:
                                    description: Ignore the later entries once this
                                      one yields a hash.
                                    type: boolean
                                type: object
                                x-kubernetes-validations:
                                - message: set field and fieldValue together
                                  rule: (has(self.field) && self.field != 'HASH_POLICY_FIELD_UNSPECIFIED')
                                    == has(self.fieldValue)
                                - message: 'sourceIp excludes field and fieldValue:
                                    give each its own entry'
                                  rule: '!(has(self.sourceIp) && self.sourceIp &&
                                    has(self.fieldValue))'
                                - message: cookieConfig needs field Cookie
                                  rule: '!has(self.cookieConfig) || has(self.field)
                                    && self.field in [''Cookie'', ''HASH_POLICY_FIELD_COOKIE'']'
                              maxItems: 16
                              type: array
                              x-kubernetes-list-type: atomic
                            leastRequestConfig:
                              description: How many endpoints are compared.
                              properties:
                                choiceCount:
                                  description: How many random endpoints are compared.
                                  format: int32
                                  maximum: 2147483647
                                  minimum: 0
                                  type: integer
                              type: object
                            policy:
                              description: The algorithm, in the short spelling or
                                in Consul's.
                              enum:
                              - Random
                              - RoundRobin
                              - LeastRequest
                              - Maglev
                              - RingHash
                              - LOAD_BALANCER_POLICY_UNSPECIFIED
                              - LOAD_BALANCER_POLICY_RANDOM
                              - LOAD_BALANCER_POLICY_ROUND_ROBIN
                              - LOAD_BALANCER_POLICY_LEAST_REQUEST
                              - LOAD_BALANCER_POLICY_MAGLEV
                              - LOAD_BALANCER_POLICY_RING_HASH
                              type: string
                            ringHashConfig:
                              description: The size of the ring.
                              properties:
                                maximumRingSize:
                                  description: The most points on the ring.
                                  format: int64
                                  minimum: 0
                                  type: integer
                                minimumRingSize:
                                  description: The fewest points on the ring.
                                  format: int64
                                  minimum: 0
                                  type: integer
                              type: object
                              x-kubernetes-validations:
                              - message: minimumRingSize must not exceed maximumRingSize
                                rule: '!has(self.minimumRingSize) || !has(self.maximumRingSize)
                                  || self.maximumRingSize == 0 || self.minimumRingSize
                                  <= self.maximumRingSize'
                          type: object
                          x-kubernetes-validations:
                          - message: ringHashConfig needs policy RingHash
                            rule: '!has(self.ringHashConfig) || has(self.policy) &&
                              self.policy in [''RingHash'', ''LOAD_BALANCER_POLICY_RING_HASH'']'
                          - message: leastRequestConfig needs policy LeastRequest
                            rule: '!has(self.leastRequestConfig) || has(self.policy)
                              && self.policy in [''LeastRequest'', ''LOAD_BALANCER_POLICY_LEAST_REQUEST'']'
                          - message: hashPolicies needs policy RingHash or Maglev
                            rule: '!has(self.hashPolicies) || size(self.hashPolicies)
                              == 0 || has(self.policy) && self.policy in [''RingHash'',
                              ''Maglev'', ''LOAD_BALANCER_POLICY_RING_HASH'', ''LOAD_BALANCER_POLICY_MAGLEV'']'
                        localityPrioritization:
                          description: 'Refused: set trafficDistribution on the Service
                            instead.'
                          properties:
                            mode:
                              description: Only the modes that ask for nothing are
                                accepted.
                              type: string
                              x-kubernetes-validations:
                              - message: 'localityPrioritization is not supported:
                                  set trafficDistribution on the Service'
                                rule: self in ['LOCALITY_PRIORITIZATION_MODE_UNSPECIFIED',
                                  'LOCALITY_PRIORITIZATION_MODE_NONE']
                          type: object
                        requestTimeout:
                          description: The time limit of a request whose route sets
                            none.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration that is not negative, such
                              as 500ms, 1.5s or 2m30s
                            rule: self.matches('^([0-9]{1,5}([.][0-9]+)?(h|m|s|ms)){1,4}$')
                      type: object
                    description: Settings by the name of the workload's port.
                    maxProperties: 64
                    type: object
                type: object
              conditions:
                description: What is wrong, and what is in effect.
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
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              ports:
                description: The names that the Services' ports last had. They stand
                  while no workload declares the port.
                items:
                  description: NamedPort ties a Service's port to the name of its
                    workload's port.
                  properties:
                    name:
                      description: The name of the workload's port.
                      type: string
                    port:
                      description: The Service's port.
                      format: int32
                      type: integer
                    service:
                      description: A destination Service, as namespace/name. Absent
                        for the policy's own.
                      type: string
                    targetPort:
                      description: The Service's targetPort when the name was found.
                      type: string
                  required:
                  - name
                  - port
                  - targetPort
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
