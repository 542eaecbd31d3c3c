# The first rule that matches wins. After changing a recipient, run `sops updatekeys FILE`.
creation_rules:
  # The cluster's CAs and tokens, and secret variables. Every value is encrypted.
  - path_regex: (^|/)talos-(secrets|vars)\.sops\.ya?ml$
    age: age1u4vzfax7gdzvhczuj7fttns2w4ekjj2ccnkrdr2g4hus52m7vf4qjzag02

  # Only values under these keys are secret, so people and Renovate edit the rest without the age key.
  # Add a chart's own key names here before you put a secret under them.
  - path_regex: (^|/)(bootstrap|bases?)/.+\.sops\.ya?ml$
    encrypted_regex: ^(data|stringData|extra|password|token|clientSecret|privateKey)$
    mac_only_encrypted: true
    age: age1u4vzfax7gdzvhczuj7fttns2w4ekjj2ccnkrdr2g4hus52m7vf4qjzag02

  # SopsSecrets: the first key is the operator's, and the second is the cluster's, which decrypts nothing else.
  - path_regex: (^|/)deploy/.+\.sops\.ya?ml$
    encrypted_regex: ^(data|stringData)$
    mac_only_encrypted: true
    age: age1u4vzfax7gdzvhczuj7fttns2w4ekjj2ccnkrdr2g4hus52m7vf4qjzag02,age1c35q0hggka0sv9zgqp5wrvx2hxgzkm93rwerkv0md8c4sedtgaqq3l359s

stores:
  yaml:
    indent: 2
