version: "2"

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    # The layers of docs/architecture.md.
    depguard:
      rules:
        base:
          list-mode: lax
          files: ["**/internal/base/**", "!$test"]
          allow:
            - github.com/fwdsupervisor/fwdsupervisor/internal/base
          deny:
            - {pkg: github.com/fwdsupervisor/fwdsupervisor/, desc: the bottom layer imports only itself}
        client:
          list-mode: lax
          files: ["${config-path}/client/**", "!$test"]
          allow:
            - github.com/fwdsupervisor/fwdsupervisor/internal/base
            - github.com/fwdsupervisor/fwdsupervisor/client
          deny:
            - {pkg: github.com/fwdsupervisor/fwdsupervisor/, desc: a feature imports only itself and the bottom layer}
        directory:
          list-mode: lax
          files: ["${config-path}/directory/**", "!$test"]
          allow:
            - github.com/fwdsupervisor/fwdsupervisor/internal/base
            - github.com/fwdsupervisor/fwdsupervisor/directory
          deny:
            - {pkg: github.com/fwdsupervisor/fwdsupervisor/, desc: a feature imports only itself and the bottom layer}
        drain:
          list-mode: lax
          files: ["${config-path}/drain/**", "!$test"]
          allow:
            - github.com/fwdsupervisor/fwdsupervisor/internal/base
            - github.com/fwdsupervisor/fwdsupervisor/drain
          deny:
            - {pkg: github.com/fwdsupervisor/fwdsupervisor/, desc: a feature imports only itself and the bottom layer}
        locks:
          list-mode: lax
          files: ["${config-path}/locks/**", "!$test", "!**/logtest/**"]
          allow:
            - github.com/fwdsupervisor/fwdsupervisor/internal/base
            - github.com/fwdsupervisor/fwdsupervisor/locks
          deny:
            - {pkg: github.com/fwdsupervisor/fwdsupervisor/, desc: a feature imports only itself and the bottom layer}
        membership:
          list-mode: lax
          files: ["${config-path}/membership/**", "!$test"]
          allow:
            - github.com/fwdsupervisor/fwdsupervisor/internal/base
            - github.com/fwdsupervisor/fwdsupervisor/membership
          deny:
            - {pkg: github.com/fwdsupervisor/fwdsupervisor/, desc: a feature imports only itself and the bottom layer}
        supervise:
          list-mode: lax
          files: ["${config-path}/supervise/**", "!$test"]
          allow:
            - github.com/fwdsupervisor/fwdsupervisor/internal/base
            - github.com/fwdsupervisor/fwdsupervisor/supervise
          deny:
            - {pkg: github.com/fwdsupervisor/fwdsupervisor/, desc: a feature imports only itself and the bottom layer}
        systemd:
          list-mode: lax
          files: ["${config-path}/systemd/**", "!$test"]
          allow:
            - github.com/fwdsupervisor/fwdsupervisor/internal/base
            - github.com/fwdsupervisor/fwdsupervisor/systemd
          deny:
            - {pkg: github.com/fwdsupervisor/fwdsupervisor/, desc: a feature imports only itself and the bottom layer}
        server:
          list-mode: lax
          files: ["**/internal/server/**", "!$test"]
          deny:
            - {pkg: github.com/fwdsupervisor/fwdsupervisor/internal/cli, desc: that is above the server}
            - {pkg: github.com/fwdsupervisor/fwdsupervisor/internal/testkit, desc: that is above the server}
            - {pkg: github.com/fwdsupervisor/fwdsupervisor/client, desc: that is above the server}
        commands:
          list-mode: lax
          files: ["**/internal/cli/**", "**/cmd/**", "!$test"]
          deny:
            - {pkg: github.com/fwdsupervisor/fwdsupervisor/internal/testkit, desc: that is for tests}
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
