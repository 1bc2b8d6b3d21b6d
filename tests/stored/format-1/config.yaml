judge:
  model: local
  out: results
  cannot_assess: fail
  ignore: ["*.lock"]
