# An HTTPS Gateway behind a load balancer, with parameters of its own.
# It needs the TLS Secret "shop-tls".
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: serin-load-balancer
spec:
  controllerName: serin.dev/gateway-controller
---
apiVersion: serin.dev/v1alpha1
kind: GatewayParameters
metadata:
  name: shop
  namespace: default
spec:
  workloadType: DaemonSet
  networkPublishing:
    loadBalancerSourceRanges: [192.0.2.0/24]
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: shop
  namespace: default
spec:
  gatewayClassName: serin-load-balancer
  infrastructure:
    labels: {release: prometheus} # reaches the PodMonitor too
    parametersRef: {group: serin.dev, kind: GatewayParameters, name: shop}
  listeners:
    - {name: http, protocol: HTTP, port: 80}
    - name: https
      protocol: HTTPS
      port: 443
      hostname: shop.example.com
      tls:
        certificateRefs: [{name: shop-tls}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: to-https
  namespace: default
spec:
  parentRefs: [{name: shop, sectionName: http}]
  rules:
    - filters:
        - type: RequestRedirect
          requestRedirect: {scheme: https, statusCode: 301}
