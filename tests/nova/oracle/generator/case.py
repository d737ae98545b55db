"""An instance and its nova.conf under construction."""

import random
from typing import Any

Json = dict[str, Any]

GIB = 1024
DEFAULT_FILTERS = [
    "ComputeFilter",
    "ComputeCapabilitiesFilter",
    "ImagePropertiesFilter",
    "ServerGroupAntiAffinityFilter",
    "ServerGroupAffinityFilter",
]


class Case(random.Random):
    """An instance and its configuration under construction, with the dice that build them."""

    def __init__(self, family: str, seed: int) -> None:
        super().__init__(f"{family}-{seed}")
        self.number = seed  # picks the variant, so that consecutive seeds cover them all
        self.hosts: list[Json] = [{"name": f"h{n}"} for n in range(1, self.randint(3, 6) + 1)]
        self.flavors: list[Json] = []
        self.requests: list[Json] = [{"name": f"r{n + 1}"} for n in range(self.randint(25, 38))]
        self.instance: Json = {"format": 1, "name": f"{family}-{seed}", "hosts": self.hosts}
        self.filters = list(DEFAULT_FILTERS)
        self.conf: dict[str, Json] = {"filter_scheduler": {}}

    def maybe(self, chance: float) -> bool:
        return self.random() < chance

    def pick(self, *choices: Any) -> Any:
        return self.choice(choices)

    def some_hosts(self, least: int = 1) -> list[str]:
        names = [host["name"] for host in self.hosts]
        return sorted(self.sample(names, self.randint(least, max(least, len(names) - 1))))

    def add(self, kind: str, **item: Any) -> None:
        self.instance.setdefault(kind, []).append(item)

    def option(self, section: str, name: str, value: Any) -> None:
        self.conf.setdefault(section, {})[name] = value

    def flavor(
        self, vcpus: int, ram: int, disk: int, specs: Json | None = None, **rest: int
    ) -> None:
        flavor = {"name": f"f{len(self.flavors) + 1}", "vcpus": vcpus, "ram": ram, "disk": disk}
        self.flavors.append(flavor | rest | ({"extra_specs": specs} if specs else {}))

    def tag_requests(self, field: str, chance: float, values: list[Any]) -> None:
        for request in self.requests:
            if self.maybe(chance):
                request[field] = self.choice(values)

    def finish(self) -> tuple[Json, str]:
        deck = self.flavors * len(self.requests)
        deck = self.sample(deck[: len(self.requests)], len(self.requests))
        for request, flavor in zip(self.requests, deck, strict=True):
            request["flavor"] = flavor["name"]
        self.choice(self.requests)["count"] = self.pick(2, 3)
        self.tag_requests("value", 0.15, [2, 3, 5])
        if self.number % 3 == 2 or self.maybe(0.2):
            for request in self.requests:
                request["arrive"] = self.randint(0, 30)
                if self.maybe(0.4):
                    request["depart"] = request["arrive"] + self.randint(1, 15)
        self.option("filter_scheduler", "enabled_filters", ",".join(self.filters))
        conf = "\n".join(
            f"[{section}]\n" + "".join(f"{name} = {value}\n" for name, value in options.items())
            for section, options in self.conf.items()
        )
        return self.instance | {"flavors": self.flavors, "requests": self.requests}, conf
