"""`RoomWeigher` in the real Nova and in the replay."""
