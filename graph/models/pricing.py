"""What one model call used, and what that cost."""

from decimal import Decimal

from langchain_core.messages import AIMessage

from graph.config.schema import Price
from graph.turn import ModelCall

_TOKENS_A_PRICE = 1_000_000


def priced(
    agent: str, model: str, price: Price | None, reply: AIMessage, tokens: tuple[int, int]
) -> ModelCall:
    """`tokens` is the input and the output."""
    read, written = tokens
    details = reply.usage_metadata.get("input_token_details", {}) if reply.usage_metadata else {}
    # LangChain puts the service tier in front of the key, as in "flex_cache_read".
    counts = (
        count for key, count in details.items() if key.endswith("cache_read") and isinstance(count, int)
    )
    cached, cost = min(max(sum(counts), 0), read), None
    if price:
        cached_rate = price.input if price.cached_input is None else price.cached_input
        parts = [(read - cached, price.input), (cached, cached_rate), (written, price.output)]
        cost = sum(count * Decimal(str(rate)) for count, rate in parts) / Decimal(_TOKENS_A_PRICE)
    return ModelCall(agent, model, read, cached, written, cost)
