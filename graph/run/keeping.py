"""Whether a text may be stored. A tool says so of its results, and that passes to what is made from them."""

import secrets
from dataclasses import replace

from langchain_core.messages import ToolMessage

from graph.models.prompt import Prompt
from graph.run.context import AgentContext, RunContext
from graph.run.transcript import Transcript, exchanges
from graph.text.framing import defuse
from graph.text.urls import addresses_in
from graph.tools.tool import Tool

_MOST_LINKS = 20


def may_keep(agent: AgentContext, transcript: Transcript, result_of: Tool | None = None) -> bool:
    """Whether what this agent writes now, or gets from this tool, may outlast the run.

    Notes, steps and any other record must ask. Messages, cards and files that people are given need not.
    """
    is_lasting = result_of is None or result_of.kept_for == "thread"
    return is_lasting and agent.may_keep and all(done.result.may_keep for done in exchanges(transcript))


def links_only(text: str) -> str:
    """What a record holds in place of a text that may not be kept."""
    links = sorted(link for link in addresses_in(text) if link[-1].isalnum())
    return "\n".join(links[:_MOST_LINKS])


def keep_in_memory(run: RunContext, result: str) -> str:
    """Keep a result in memory. The placeholder that is returned replaces it everywhere but in a prompt."""
    placeholder = (
        "The call succeeded, but its result may not be stored, so a pause or a restart loses it. "
        f"If the call only reads, make it again. ({secrets.token_hex(6)})"
    )
    run.results_in_memory[placeholder] = result
    return placeholder


def restored(run: RunContext, text: str) -> str:
    for placeholder, result in run.results_in_memory.items():
        text = text.replace(placeholder, defuse(result))
    return text


def with_restored_results(run: RunContext, prompt: Prompt) -> Prompt:
    if not run.results_in_memory:
        return prompt
    exchange = [
        message.model_copy(update={"content": restored(run, str(message.text))})
        if isinstance(message, ToolMessage)
        else message
        for message in prompt.exchange
    ]
    return replace(prompt, exchange=exchange)
