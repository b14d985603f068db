"""What the bot would provide for a run, from the conversation and a LangGraph store alone."""

import hashlib
from collections.abc import Sequence
from typing import Literal

from langchain_core.messages import BaseMessage
from langgraph.config import get_stream_writer
from langgraph.store.base import BaseStore
from langgraph.types import interrupt

from graph.agents.handover import Member
from graph.config.schema import Config
from graph.errors import ToolError
from graph.run.context import AgentContext, RunContext, local_time
from graph.standalone.storage import StoreFiles, StoreNotes
from graph.text.framing import quote
from graph.thread.files import StoredFile
from graph.thread.memories import Memories
from graph.tools.toolbox import Toolbox
from graph.turn import NOBODY, Action, Settled, Step, Turn


class StandaloneHooks:
    """Progress goes to the graph's custom stream. Whoever may resume the graph decides on gated calls."""

    def __init__(self, token_limit: int) -> None:
        self.input_tokens = self.output_tokens = 0
        self._token_limit = token_limit

    async def report(self, step: Step) -> None:
        get_stream_writer()({"step": vars(step)})

    async def tell(self, key: str, text: str) -> None:
        get_stream_writer()({"text": text})

    async def upload(self, file: StoredFile) -> None:
        get_stream_writer()({"file": vars(file)})

    async def may_spend(self) -> Literal["go", "stop"]:
        return "go" if self.input_tokens + self.output_tokens < self._token_limit else "stop"

    async def spent(self, agent: str, input_tokens: int, output_tokens: int) -> None:
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens

    def was_proposed(self, call_id: str) -> bool:
        return False

    async def settle(self, action: Action) -> Settled:
        """Asks in the shape of LangChain's `HumanInTheLoopMiddleware`, which its chat interfaces know."""
        arguments, preview = action.arguments, await action.preview(action.arguments)
        request = {"name": action.tool, "args": arguments, "description": " ".join(preview.facts)}
        review = {"action_name": action.tool, "allowed_decisions": ["approve", "edit", "reject"]}
        match interrupt({"action_requests": [request], "review_configs": [review]}):
            case {"decisions": [{"type": "approve"}]}:
                pass
            case {"decisions": [{"type": "edit", "edited_action": {"args": dict(arguments)}}]}:
                preview = await action.preview(arguments)
            case {"decisions": [{"type": "reject"} as decision]}:
                return Settled("declined", f"Not done: it was rejected. {decision.get('message', '')}")
            case _:
                raise ToolError('Not done. To approve, resume with {"decisions": [{"type": "approve"}]}.')
        return Settled("done", await action.perform(arguments, preview.pins))


async def standalone_context(
    member: Member,
    config: Config,
    toolbox: Toolbox,
    store: BaseStore,
    thread: str,
    messages: Sequence[BaseMessage],
    *,
    hooks: StandaloneHooks | None = None,
    attached: Sequence[tuple[str, bytes]] = (),
) -> AgentContext:
    """The last message is the request. `attached` holds the names and contents of the thread's files."""
    *earlier, request = messages
    # A store's namespaces may hold no dot, and a thread's id is also the name of a cache folder.
    thread_id = f"local:local:{hashlib.sha256(thread.encode()).hexdigest()[:16]}"
    turn = Turn(str(request.id), thread_id, "local", "local", NOBODY, str(request.text))
    said = [
        quote("said", str(message.text), by="Tower" if message.type == "ai" else NOBODY.name)
        for message in earlier
        if message.text
    ]
    files = StoreFiles(store, thread_id)
    for number, (name, content) in enumerate(attached):
        await files.add(name, content, source=f"attached:{number}")
    notes, hooks = StoreNotes(files, said), hooks or StandaloneHooks(config.limits.run_tokens)
    run = RunContext(turn, hooks, config, toolbox, files, notes, Memories(store, turn))
    file_names, note_names = await notes.contents()
    run.background = {
        "thread": {
            "conversation": said,
            "remarks": [quoted for quoted in said if quoted["about"]["by"] != "Tower"],
            "previous_answer": [quoted for quoted in said if quoted["about"]["by"] == "Tower"][-1:],
            "work_logs": [],
            "is_partial": False,
            "files": file_names,
            "notes": note_names,
        },
        "memories": await run.memories.all(),
        "now": local_time(turn.asker),
    }
    return AgentContext(run, member.name, member.model)
