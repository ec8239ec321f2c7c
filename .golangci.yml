version: "2"

run:
  timeout: 15m
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      rules:
        pure:
          files:
            - "**/internal/release/**"
            - "**/internal/judge/**"
            - "**/internal/ports/*.go"
            - "!$test"
          deny:
            - {pkg: k8s.io/client-go, desc: decisions are pure and use no client}
            - {pkg: sigs.k8s.io/controller-runtime, desc: decisions are pure and use no client}
            - {pkg: net/http, desc: decisions are pure and use no client}
            - {pkg: github.com/prometheus/client_golang, desc: decisions are pure and use no client}
            - {pkg: github.com/serin-dev/serin/internal/kube, desc: decisions are pure and use no client}
            - {pkg: github.com/serin-dev/serin/internal/controller, desc: decisions are pure and use no client}
            - {pkg: github.com/serin-dev/serin/internal/router, desc: decisions name no router}
            - {pkg: github.com/serin-dev/serin/internal/metrics, desc: decisions name no metric source}
    staticcheck:
      # Messages may begin with a kind such as "Service", so ST1005 is off.
      checks: [all, -QF*, -ST1000, -ST1003, -ST1005, -ST1016, -ST1020, -ST1021, -ST1022]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [bodyclose]}

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
