"""Online policies: schedulers that place one guest at a time and never look ahead."""
