"""The sizes past which input is refused. docs/reference/format.md lists them for users."""

FILE_BYTES = 512 * 2**20
HOSTS = 200_000
GUESTS = 2_000_000
MEMBERSHIPS = 10_000_000  # of hosts in aggregates, and in shared providers
NAME_LENGTH = 255
TEXT_LENGTH = 65_535
CELLS = 64
GUEST_CPUS = 2**20
PRESENT_LOAD = 2**50  # in CPUs or MiB
POOLS = 256
PROVIDERS = 1024  # each VF of a vGPU card is one, so eight cards make 256
CARDS = 256
REQUEST_GROUPS = 64
DEVICES = 4096
AMOUNT = 2**31 - 1  # Placement's own limit on an inventory
RATIO = 10_000
WORTH = 10**12  # a request's value or a host's cost
DECIMALS = 6
TIME = 10**15
INTERVALS = 110_000  # of measured use, which is over a year at five minutes
SAMPLES = 200_000_000  # of one resource: the servers that have a series, times the intervals
STEP = 7 * 86_400  # the seconds in one interval
LAST_SECOND = 10**11  # of Unix time, in the year 5138
