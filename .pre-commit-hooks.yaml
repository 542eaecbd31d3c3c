- id: talosmith-check
  name: talosmith check
  description: Find secrets in clear, SOPS mistakes, YAML traps and blind pins. It needs no key, chart or network.
  entry: talosmith check --quick
  language: python
  pass_filenames: false
  always_run: true
