"""The weigher of the package `room_weigher`, as the replay runs it."""
