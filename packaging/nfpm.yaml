# Read by scripts/dist, in a folder that scripts/install-files has filled.
name: fwdsupervisor
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: admin
maintainer: The fwdsupervisor project
license: Apache-2.0
description: |-
  Stops an app server without losing its work
  It wraps the server as a systemd unit or a container's entrypoint, and waits
  for its requests, jobs and transactions before it passes a stop on.
contents:
  - {src: usr/bin/fwdsupervisor, dst: /usr/bin/fwdsupervisor}
  - {src: usr/lib/systemd/system/*, dst: /usr/lib/systemd/system/}
  - {src: usr/share/fwdsupervisor, dst: /usr/share/fwdsupervisor, type: tree}
  - {src: usr/share/man/man1/*, dst: /usr/share/man/man1/}
  - {src: usr/share/bash-completion/completions/*, dst: /usr/share/bash-completion/completions/}
  - {src: usr/share/fish/vendor_completions.d/*, dst: /usr/share/fish/vendor_completions.d/}
  - {src: usr/share/zsh/site-functions/*, dst: /usr/share/zsh/vendor-completions/, packager: deb}
  - {src: usr/share/zsh/site-functions/*, dst: /usr/share/zsh/site-functions/, packager: rpm}
  - {src: usr/share/doc/fwdsupervisor, dst: /usr/share/doc/fwdsupervisor, type: tree}
  - {dst: /etc/fwdsupervisor, type: dir}
scripts:
  postinstall: reload-systemd
  postremove: reload-systemd
