"""What a placement policy is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from instances.formats.result import Placement, Rejection
from instances.model.cloud import Cloud, Request
from instances.model.rules import Rules


class Scheduler(ABC):
    """A policy at work on one cloud, which starts with its running servers."""

    @abstractmethod
    def place(self, request: Request) -> Placement | Rejection:
        """Decide, and hold the resources. The request need not be one of the cloud's own."""

    @abstractmethod
    def release(self, request: Request) -> None:
        """A request that was placed departs."""

    def warnings(self) -> Sequence[str]:
        """About the policy and the decisions so far."""
        return ()

    def not_modelled(self) -> Sequence[str]:
        """What the real scheduler would heed and this one does not, each also in a warning."""
        return ()

    def counts(self) -> Mapping[str, int]:
        """Events worth reporting, such as failed claims."""
        return {}


class Policy(ABC):
    """A named, immutable way to schedule."""

    name: str
    description: str = ""

    @property
    def rules(self) -> Rules:
        """The hard rules that its filters add. They bind the optimum that it is compared with."""
        return Rules()

    @abstractmethod
    def start(self, cloud: Cloud, seed: int = 0) -> Scheduler: ...
