"""What one model call used, and what that cost."""

from decimal import Decimal

from langchain_core.messages import AIMessage, BaseMessage

from graph.config.schema import Config, ModelConfig, Price
from graph.turn import ModelCall

_TOKENS_A_PRICE = 1_000_000


def priced(
    agent: str, model: str, price: Price | None, reply: BaseMessage, tokens: tuple[int, int]
) -> ModelCall:
    """`tokens` is the input and the output."""
    read, written = tokens
    usage = reply.usage_metadata if isinstance(reply, AIMessage) else None
    details = usage.get("input_token_details", {}) if usage else {}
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


def price_named(config: Config, shared: ModelConfig, name: str) -> Price | None:
    """For a model that an operator's graph made itself. `shared` is `[model]` with its name resolved."""
    own = [member.model for member in (*config.agents.values(), *config.teams.values())]
    models = [shared, *(model for model in own if "name" in model.model_fields_set)]
    addresses = [address for model in models for address in (model, model.fallback) if address]
    return next((address.price for address in addresses if address.name == name and address.price), None)
