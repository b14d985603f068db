"""Where the company's own sources are on."""

from graph.config.schema import Config
from graph.turn import Turn


def is_internal(turn: Turn) -> bool:
    """Where databases are on, and also in a full member's DM, since a handbook is there for all staff."""
    return turn.private_tools or (_is_direct(turn) and turn.asker.is_full_member)


def knowledge_for(config: Config, turn: Turn) -> dict[str, str]:
    """The descriptions of the sources that are offered in this turn, by name."""
    here = {turn.channel, "dms"} if _is_direct(turn) else {turn.channel}
    return {
        name: source.description
        for name, source in config.knowledge.items()
        if is_internal(turn) and (source.channels is None or not here.isdisjoint(source.channels))
    }


def _is_direct(turn: Turn) -> bool:
    return turn.channel.startswith("D")
