"""Fits the weights of `RoomWeigher` to the arrivals of a cloud."""
