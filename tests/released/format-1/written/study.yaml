name: study
description: Every kind of change.
base: cloud.json
policy: nova
time_limit: 30
seeds: [0]
headroom: [small]
scenarios:
  - name: buy
    description: More hosts like the first.
    sweep: {hosts: [1, 2]}
    add_hosts: {like: a, count: $hosts, cost: 4}
  - name: change
    inventories: {resource: VCPU, allocation_ratio: 2, hosts: [r1]}
    flavors: {small: {ram: 4096}}
    demand: {small: 2}
    policy: nova:ram_weight_multiplier=-1
  - name: lose
    remove_hosts: b
    displaced: drop
