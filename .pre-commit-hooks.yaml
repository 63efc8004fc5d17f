- id: drystone-test
  name: drystone test
  description: Run the [[test]] entries of .drystone.toml
  entry: drystone test
  language: rust
  pass_filenames: false
  # A verdict depends on the files as well as on the policy.
  always_run: true
