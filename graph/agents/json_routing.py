"""Routing by JSON in the reply's text, for models that cannot call tools."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.utils.json import parse_json_markdown

from graph.config.roster import Role
from graph.models.prompt import Prompt
from graph.models.replies import answer_text, is_cut_off
from graph.prompts import prompt
from graph.run.context import AgentContext
from graph.run.model_calls import call_model
from graph.run.opening import Opening
from graph.run.transcript import Transcript, exchanges
from graph.text.framing import clean, quote, render
from graph.tools.tool import Tool
from graph.turn import Arguments

_OBJECT_START = re.compile(r'\{\s*"')
_ATTEMPT = re.compile(r"""\{\s*["']?(next|task)["']?\s*:|\A[\s`]*(json\s*)?\{(?!\{)""")
_FINISHED = {"", "finish", "end", "__end__", "done", "none", "null", "answer"}
_FENCE_ONLY = re.compile(r"[\s`]*(json[\s`]*)?")
_DECISION_KEYS = {"next", "task", "final", "answer", "reason", "reasoning", "thought"}
_MAX_OBJECTS_TRIED = 50


Decision = str | tuple[str, Arguments]
"""An answer, or the name and arguments of one call."""


class Unusable(Exception):
    """A reply that makes no sense. The message tells the model how to do better."""


async def ask_for_decision(
    agent: AgentContext, transcript: Transcript, opening: Opening, choices: Mapping[str, str]
) -> tuple[AIMessage, Decision]:
    def check(reply: AIMessage) -> str | None:
        try:
            if _read_reply(reply, choices) or (exchanges(transcript) and answer_text(reply)):
                return None
        except Unusable as problem:
            return str(problem)
        return 'That was no answer. Hand the work over, or reply with {"answer": "..."}.'

    reply = await call_model(agent, Prompt(**opening, exchange=_as_plain_messages(transcript)), check=check)
    return reply, _read_reply(reply, choices)


def task_arguments(tools: Sequence[Tool]) -> dict[str, str]:
    """For each tool, the argument that "task" stands for."""
    return {tool.name: tool.schema["required"][0] for tool in tools}


def instructions(members: Sequence[Role], tools: Sequence[Tool]) -> str:
    examples = [
        f'- {member.description} -> {{"next": "{member.name}", "task": "...", "final": true}}'
        for member in members
    ]
    examples += [
        '- "Thanks!" -> {"answer": "You are welcome."}',
        '- "How are you?" -> {"answer": "Fine, thanks. How can I help?"}',
    ]
    examples += [
        f'- {tool.description} -> {{"next": "{tool.name}", "task": "<{tool.schema["required"][0]}>"}}'
        for tool in tools
    ]
    return "\n".join([prompt("json_routing"), *examples])


def read_decision(text: str, choices: Mapping[str, str]) -> Decision:
    """`choices` maps each name to the argument that "task" stands for.

    An empty answer means that the work is finished, and the results so far say it all.
    """
    advice = f'Reply with {{"next": "...", "task": "..."}}, where next is one of {", ".join(choices)}, '
    advice += 'or with {"answer": "..."}.'
    if (decision := _find_decision(text, choices)) is None:
        if _ATTEMPT.search(text):
            raise Unusable(f"Your reply was not valid. {advice}")
        return text
    if name := _chosen(decision, choices):
        task = decision.get("task") or ""
        task = task if isinstance(task, str) else json.dumps(task, ensure_ascii=False)
        return name, {choices[name]: clean(task), "final": decision.get("final") is True}
    answer = decision.get("answer")
    if isinstance(answer, str | int | float) and str(answer).strip():
        return clean(str(answer)).strip()
    if _wanted(decision) in _FINISHED:
        return ""
    raise Unusable(f"There is no such member. {advice}")


def _read_reply(reply: AIMessage, choices: Mapping[str, str]) -> Decision:
    text = answer_text(reply)
    if is_cut_off(reply) and text.startswith(("{", "```")):
        # An answer that reached the output limit is shown as far as it got, as any other model's is.
        with suppress(ValueError, RecursionError):
            match parse_json_markdown(text):
                case {"answer": str(answer)} if answer:
                    return clean(answer)
    return read_decision(text, choices)


def _as_plain_messages(transcript: Transcript) -> list[BaseMessage]:
    """The transcript without tool calls, as the model wrote it and can read it."""
    plain: list[BaseMessage] = []
    for message in transcript:
        if isinstance(message, ToolMessage):
            plain.append(HumanMessage(render(quote("result", message.text, of=message.name or ""))))
        elif isinstance(message, AIMessage):
            decisions = (
                {"next": call["name"], "task": next(iter(call["args"].values()), "")}
                for call in message.tool_calls
            )
            plain.append(AIMessage("\n".join(json.dumps(d, ensure_ascii=False) for d in decisions)))
        else:
            plain.append(message)
    return plain


def _wanted(decision: Mapping[str, Any]) -> str:
    return str(decision.get("next") or "").strip().casefold()


def _chosen(decision: Mapping[str, Any], choices: Mapping[str, str]) -> str | None:
    return next((name for name in choices if name.casefold() == _wanted(decision)), None)


def _find_decision(text: str, choices: Mapping[str, str]) -> dict[str, Any] | None:
    """Amid prose, an object with keys of its own is part of the answer, unless it names a member."""
    decoder = json.JSONDecoder(strict=False)
    for start, _ in zip(_OBJECT_START.finditer(text), range(_MAX_OBJECTS_TRIED), strict=False):
        try:
            found, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            continue
        is_alone = _FENCE_ONLY.fullmatch(text[: start.start()] + text[end:])
        if ("next" in found or "answer" in found) and (
            is_alone or found.keys() <= _DECISION_KEYS or _chosen(found, choices)
        ):
            return dict(found)
    return None
