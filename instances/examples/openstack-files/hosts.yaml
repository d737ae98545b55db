hosts:
  - name: standard
    price: 9000
    yearly_cost: 3600
    lead_months: 1
    hypervisor_version: 8002002
    inventories:
      VCPU: {total: 48, allocation_ratio: 4}
      MEMORY_MB: {total: 262144, reserved: 8192}
  - name: dense
    price: 15000
    yearly_cost: 4800
    lead_months: 3
    hypervisor_version: 8002002
    inventories:
      VCPU: {total: 96, allocation_ratio: 4}
      MEMORY_MB: {total: 524288, reserved: 8192}
