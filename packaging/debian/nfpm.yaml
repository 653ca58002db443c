# scripts/dist runs nfpm in a directory that holds an archive's files, and this one as debian/.
name: lethe
version: ${VERSION}
arch: ${ARCH}
section: admin
priority: optional
maintainer: ${MAINTAINER}
homepage: https://github.com/lethe/lethe
license: Apache-2.0
description: |
  audit log that proves what it holds and can forget a person
  Lethe is an audit log and event store, on embedded SQLite or on PostgreSQL
  with S3. This package has the command and the server.
depends: [passwd]
recommends: [ca-certificates]
scripts:
  preinstall: debian/preinst
  postinstall: debian/postinst
  preremove: debian/prerm
  postremove: debian/postrm
contents:
  - {src: lethe, dst: /usr/bin/lethe}
  - {src: lethe-gc, dst: /usr/bin/lethe-gc}
  - {src: debian/lethe.service, dst: /usr/lib/systemd/system/lethe.service}
  - src: debian/lethe.yaml
    dst: /etc/lethe/lethe.yaml
    type: config|noreplace
    file_info: {mode: 0640, group: lethe}
  - {src: man/*, dst: /usr/share/man/man1/}
  - {src: completions/lethe.bash, dst: /usr/share/bash-completion/completions/lethe}
  - {src: completions/_lethe, dst: /usr/share/zsh/vendor-completions/_lethe}
  - {src: completions/lethe.fish, dst: /usr/share/fish/vendor_completions.d/lethe.fish}
  - {src: LICENSE, dst: /usr/share/doc/lethe/copyright}
  - {src: THIRD-PARTY-LICENSES, dst: /usr/share/doc/lethe/THIRD-PARTY-LICENSES}
  - {src: "*.md", dst: /usr/share/doc/lethe/}
  - {src: docs, dst: /usr/share/doc/lethe/docs, type: tree}
  - {src: examples, dst: /usr/share/doc/lethe/examples, type: tree}
