"""What the real Nova logs when it refuses a boot, for each cause that the oracle can produce."""
