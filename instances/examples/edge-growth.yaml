name: edge-growth
description: Does the edge site need more hosts, or a better policy?
base: example:edge-site
policy: nova
time_limit: 10

scenarios:
  - name: buy
    sweep: {hosts: [1, 2, 4]}
    add_hosts: {like: general, count: $hosts}

  - name: pack
    policy: nova:ram_weight_multiplier=-1,cpu_weight_multiplier=-1

  - name: lose nfv-2
    remove_hosts: nfv-2

  - name: soft NIC affinity
    flavors:
      upf:
        extra_specs: {"hw:pci_numa_affinity_policy": preferred}

  - name: grow
    sweep: {factor: [1.25, 1.5]}
    demand: $factor
