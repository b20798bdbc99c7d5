version: 2
project_name: plumbline

# The Dockerfile builds with the same flags.
builds:
  - main: ./cmd/plumbline
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/plumbline-gitops/plumbline/internal/version.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]

archives:
  - formats: [tar.gz]
    files: [LICENSE, README.md, docs, charts/plumbline-agent, charts/plumbline-hub]

checksum:
  name_template: checksums.txt

release:
  prerelease: auto
  extra_files:
    - glob: bin/charts/*.tgz
