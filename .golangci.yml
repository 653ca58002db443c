version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nilerr
    - revive
    - rowserrcheck
    - unconvert
    - unparam

  settings:
    # Imports point down only. A package path that ends in $ is matched exactly,
    # any other as a prefix. Tests may import what they need.
    depguard:
      rules:
        features:
          list-mode: lax
          files:
            - "${config-path}/{account,admission,delivery,directory,forward,importer,report,sweep}/**"
            - "!$test"
          allow:
            - github.com/lethe/lethe/internal/appdb
            - github.com/lethe/lethe/internal/durable
            - github.com/lethe/lethe/internal/fold
            - github.com/lethe/lethe/internal/server/egress
          deny:
            - pkg: github.com/lethe/lethe/internal
              desc: features are built on the public API alone
        below-the-root:
          files:
            - "${config-path}/{archive,masterkey}/**"
            - "${config-path}/internal/**"
            - "!${config-path}/internal/{cli,server}/**"
            - "!$test"
          deny:
            - pkg: github.com/lethe/lethe$
              desc: the root package is built on this one
        formats:
          files:
            - "${config-path}/internal/{draft,fold,index,mention,model,projection,query,record,seal,segment,tree,typed}/**"
            - "!$test"
          deny:
            - pkg: database/sql
              desc: &no-sql formats and cryptography hold no SQL
            - pkg: github.com/jackc
              desc: *no-sql
            - pkg: github.com/pressly/goose
              desc: *no-sql
            - pkg: modernc.org/sqlite
              desc: *no-sql
            - pkg: github.com/lethe/lethe/internal/sqlstore
              desc: *no-sql
            - pkg: github.com/lethe/lethe/internal/engine
              desc: the engine is built on this package
        sqlstore:
          files:
            - "${config-path}/internal/sqlstore/**"
            - "!$test"
          deny:
            - pkg: github.com/lethe/lethe/internal/engine
              desc: the engine is built on this package
        # depguard sees direct imports only, so this covers all that the root links.
        library:
          files:
            - "${config-path}/*.go"
            - "${config-path}/{archive,masterkey}/*.go"
            - "${config-path}/internal/**"
            - "!${config-path}/internal/{cli,server}/**"
            - "!${config-path}/internal/{settings,testserver}/**"
            - "!$test"
          deny:
            - pkg: github.com/spf13
              desc: &no-command the library links no command-line code
            - pkg: github.com/schollz/progressbar
              desc: *no-command
            - pkg: github.com/lethe/lethe/internal/cli
              desc: *no-command
            - pkg: github.com/lethe/lethe/internal/settings
              desc: *no-command
            - pkg: net/http
              desc: &no-http the library links no HTTP code
            - pkg: github.com/lethe/lethe/internal/testserver
              desc: *no-http
            - pkg: github.com/danielgtaylor/huma
              desc: *no-http
            - pkg: github.com/lethe/lethe/internal/server
              desc: *no-http
            - pkg: github.com/lethe/lethe/masterkey/vault
              desc: *no-http
            - pkg: github.com/minio
              desc: &no-s3 the library links no S3 client
            - pkg: github.com/aws
              desc: *no-s3
            - pkg: github.com/lethe/lethe/archive/s3
              desc: *no-s3
        collector:
          files:
            - "!$test"
            - "!${config-path}/cmd/lethe-gc/**"
          deny:
            - pkg: github.com/lethe/lethe/delivery/gc
              desc: only lethe-gc removes an acknowledgement
        test-helpers:
          files:
            - "!$test"
            - "!${config-path}/bench/**"
            - "!${config-path}/internal/{testdb,testserver}/**"
          deny:
            - pkg: github.com/lethe/lethe/internal/test
              desc: testdb, testkit and testserver are for tests
        guards:
          files:
            - "!$test"
            - "!${config-path}/{bench,cmd/lethevet,lethetest,lethevet}/**"
          deny:
            - pkg: github.com/lethe/lethe/lethetest
              desc: it is for tests
            - pkg: golang.org/x/tools
              desc: only lethevet links the analysis framework

    errcheck:
      # A file that was written is not here: its Close must be checked.
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (io.Closer).Close
        - (io.ReadCloser).Close
        - (*compress/gzip.Reader).Close
        - (*database/sql.Conn).Close
        - (*database/sql.Rows).Close
        - (*database/sql.Stmt).Close

    revive:
      rules:
        - name: blank-imports
        - name: context-as-argument
          arguments:
            - allow-types-before: "*testing.T,*testing.B,testing.TB"
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: exported
          arguments: [disable-stuttering-check]
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unreachable-code
        - name: var-declaration
        - name: var-naming

  exclusions:
    rules:
      # A deferred Close is a read path, or a clean-up after the checked one.
      - linters: [errcheck]
        source: '^\s*defer [\w.]+\.Close\(\w*\)'
      # The harness of faults is test code, though several suites import it.
      - linters: [depguard]
        path: ^internal/suite/faults/harness/
      # Only the public API must document every name.
      - linters: [revive]
        path: ^(internal|bench)/
        text: "^exported: exported .* should have comment"

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/lethe/lethe

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
