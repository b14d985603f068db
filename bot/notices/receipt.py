"""What runs did and what they cost, as Details, Home and the commands show it."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from pydantic import BaseModel

from bot.notices import RunState, StepRecord
from bot.notices.cards import Approval


class Usage(BaseModel, frozen=True):
    calls: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    """The part of the input that the provider read from its cache."""
    output_tokens: int = 0
    unpriced_tokens: int = 0
    """Those of models with no price, which the cost leaves out."""
    cost: Decimal | None = None

    def __add__(self, other: "Usage") -> "Usage":
        counts = {name: count + getattr(other, name) for name, count in self if name != "cost"}
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(**counts, cost=sum(costs, Decimal()) if costs else None)


class StepWithResult(StepRecord, frozen=True):
    result: str


@dataclass(frozen=True)
class Receipt:
    run_id: int
    asker: str
    state: RunState
    started_at: datetime
    ended_at: datetime | None
    stopped_by: str | None
    configs: list[str]
    request: str | None
    steps: list[StepWithResult]
    approvals: list[Approval]
    usage: dict[str, Usage]
    """By agent and model."""
    ending: str | None
    """The answer, or why there was none."""
    names: dict[str, str]
    """People's names by their ids, as far as they are known."""
