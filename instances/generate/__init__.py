"""The parts from which `instances.generate` makes a cloud."""
