"""The weigher of the package `room_weigher` in the replay, and the fitting of its weights."""
