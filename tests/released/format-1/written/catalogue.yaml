hosts:
  - name: dense
    price: 14
    limit: 4
    aggregates: [r1]
    inventories: {VCPU: {total: 8, allocation_ratio: 2}, MEMORY_MB: 32768, DISK_GB: 200}
  - name: light
    cost: 9
    inventories: {VCPU: 8, MEMORY_MB: 16384, DISK_GB: 100}
