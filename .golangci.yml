version: "2"

run:
  tests: true
  build-tags: [samples, release, upgrade, bench]

linters:
  default: standard
  enable: [bodyclose, errorlint, gocritic, misspell, revive, unconvert]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
