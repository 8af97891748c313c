version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  exclusions:
    presets:
      # Errors from Close and from printing have no useful handling.
      - std-error-handling
formatters:
  enable:
    - gofmt
