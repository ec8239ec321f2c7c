---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: failoverpolicies.serin.dev
spec:
  group: serin.dev
  names:
    kind: FailoverPolicy
    listKind: FailoverPolicyList
    plural: failoverpolicies
    singular: failoverpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Accepted")].status
      name: Accepted
      type: string
    - jsonPath: .status.conditions[?(@.type=="Accepted")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="FailingOver")].status
      name: FailingOver
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          FailoverPolicy sends a port's traffic to another Service while the Service of
          the policy's own name has no ready endpoint for that port.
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
            description: Where each port's traffic may go.
            properties:
              config:
                description: The destinations of each port that has no entry in portConfigs.
                properties:
                  destinations:
                    description: 'Tried in order: the first with a ready endpoint
                      gets the traffic.'
                    items:
                      description: FailoverDestination is a port of another Service.
                      properties:
                        datacenter:
                          description: 'Refused: a destination is a Service of this
                            cluster.'
                          type: string
                          x-kubernetes-validations:
                          - message: 'datacenter is not supported: name a Service
                              without a selector whose EndpointSlices hold the remote
                              addresses'
                            rule: size(self) == 0
                        port:
                          anyOf:
                          - type: integer
                          - type: string
                          description: A port reference into that Service. Defaults
                            to the name of the failing port.
                          maxLength: 15
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: port must be a Service port from 1 to 65535 or
                              the name of a workload's port
                            rule: 'type(self) == int ? self >= 1 && self <= 65535
                              : self.matches(''^[+]?[0-9]+$'') ? int(self) >= 1 &&
                              int(self) <= 65535 : self.matches(''^([a-zA-Z0-9]+(-[a-zA-Z0-9]+)*)?$'')
                              && !self.matches(''^[-0-9]+$'')'
                        ref:
                          description: The Service.
                          properties:
                            name:
                              description: The Service's name.
                              maxLength: 63
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              type: string
                            namespace:
                              description: Defaults to the policy's namespace. Another
                                one needs a ReferenceGrant.
                              maxLength: 63
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                              type: string
                          required:
                          - name
                          type: object
                      required:
                      - ref
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  mode:
                    description: 'Refused: destinations are tried in order.'
                    type: string
                    x-kubernetes-validations:
                    - message: 'mode is not supported: remove it, and destinations
                        are tried in order'
                      rule: self in ['', 'FAILOVER_MODE_UNSPECIFIED']
                  regions:
                    description: 'Refused: destinations are tried in order.'
                    items:
                      type: string
                    type: array
                    x-kubernetes-validations:
                    - message: 'regions is not supported: list the Services in destinations,
                        nearest first'
                      rule: size(self) == 0
                  samenessGroup:
                    description: 'Refused: Kubernetes has no sameness groups.'
                    type: string
                    x-kubernetes-validations:
                    - message: 'samenessGroup is not supported: list the Services
                        in destinations'
                      rule: size(self) == 0
                type: object
                x-kubernetes-validations:
                - message: 'a destination in config takes no port, because it serves
                    every port by name: move it to portConfigs'
                  rule: '!has(self.destinations) || self.destinations.all(d, !has(d.port))'
              portConfigs:
                additionalProperties:
                  description: FailoverConfig lists where one port's traffic may go.
                  properties:
                    destinations:
                      description: 'Tried in order: the first with a ready endpoint
                        gets the traffic.'
                      items:
                        description: FailoverDestination is a port of another Service.
                        properties:
                          datacenter:
                            description: 'Refused: a destination is a Service of this
                              cluster.'
                            type: string
                            x-kubernetes-validations:
                            - message: 'datacenter is not supported: name a Service
                                without a selector whose EndpointSlices hold the remote
                                addresses'
                              rule: size(self) == 0
                          port:
                            anyOf:
                            - type: integer
                            - type: string
                            description: A port reference into that Service. Defaults
                              to the name of the failing port.
                            maxLength: 15
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: port must be a Service port from 1 to 65535
                                or the name of a workload's port
                              rule: 'type(self) == int ? self >= 1 && self <= 65535
                                : self.matches(''^[+]?[0-9]+$'') ? int(self) >= 1
                                && int(self) <= 65535 : self.matches(''^([a-zA-Z0-9]+(-[a-zA-Z0-9]+)*)?$'')
                                && !self.matches(''^[-0-9]+$'')'
                          ref:
                            description: The Service.
                            properties:
                              name:
                                description: The Service's name.
                                maxLength: 63
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                type: string
                              namespace:
                                description: Defaults to the policy's namespace. Another
                                  one needs a ReferenceGrant.
                                maxLength: 63
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                                type: string
                            required:
                            - name
                            type: object
                        required:
                        - ref
                        type: object
                      maxItems: 16
                      type: array
                      x-kubernetes-list-type: atomic
                    mode:
                      description: 'Refused: destinations are tried in order.'
                      type: string
                      x-kubernetes-validations:
                      - message: 'mode is not supported: remove it, and destinations
                          are tried in order'
                        rule: self in ['', 'FAILOVER_MODE_UNSPECIFIED']
                    regions:
                      description: 'Refused: destinations are tried in order.'
                      items:
                        type: string
                      type: array
                      x-kubernetes-validations:
                      - message: 'regions is not supported: list the Services in destinations,
                          nearest first'
                        rule: size(self) == 0
                    samenessGroup:
                      description: 'Refused: Kubernetes has no sameness groups.'
                      type: string
                      x-kubernetes-validations:
                      - message: 'samenessGroup is not supported: list the Services
                          in destinations'
                        rule: size(self) == 0
                  type: object
                description: Destinations by port reference. An entry replaces config
                  for its port.
                maxProperties: 64
                type: object
                x-kubernetes-validations:
                - message: each key must be a Service port from 1 to 65535 or the
                    name of a workload's port
                  rule: 'self.all(k, k.matches(''^[+]?[0-9]{1,15}$'') ? int(k) >=
                    1 && int(k) <= 65535 : size(k) <= 15 && k.matches(''^[a-zA-Z0-9]+(-[a-zA-Z0-9]+)*$'')
                    && k.matches(''[a-zA-Z]''))'
            type: object
            x-kubernetes-validations:
            - message: list at least one destination, in config or in portConfigs
              rule: has(self.config) && has(self.config.destinations) && size(self.config.destinations)
                > 0 || has(self.portConfigs) && self.portConfigs.exists(k, has(self.portConfigs[k].destinations)
                && size(self.portConfigs[k].destinations) > 0)
          status:
            description: The policy as it is applied.
            properties:
              computed:
                description: The valid entries, with every default filled in.
                properties:
                  portConfigs:
                    additionalProperties:
                      description: ComputedFailoverConfig lists the destinations of
                        one port that exist.
                      properties:
                        destinations:
                          description: In the order in which they are tried.
                          items:
                            description: ComputedDestination is a port of another
                              Service.
                            properties:
                              port:
                                description: A port reference into that Service.
                                type: string
                              ref:
                                description: The Service.
                                properties:
                                  name:
                                    description: The Service's name.
                                    maxLength: 63
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    type: string
                                  namespace:
                                    description: Defaults to the policy's namespace.
                                      Another one needs a ReferenceGrant.
                                    maxLength: 63
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                                    type: string
                                required:
                                - name
                                type: object
                            required:
                            - port
                            - ref
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - destinations
                      type: object
                    description: Destinations by the name of the workload's port.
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
