base: cloud.json
scenarios:
  - {name: broken, policy: broken}
