"""A program written against the first release, as docs/reference/python-interface.md lists it."""

from langgraph.checkpoint.memory import InMemorySaver

from bot.playground.slack import SlackStandIn
from graph import errors
from graph.config.loading import parse_config
from graph.environment import Environment
from graph.team import open_team
from graph.thread.files import MAX_FILE_BYTES, StoredFile, ThreadFiles, erase_files
from graph.tools.tool import Desk, Tool
from graph.turn import Action, Answer, Asker, Host, Paused, Preview, Settled, Step, Turn, side_thread
from tests.support.model import ScriptedModel, delegate, use


async def _count(arguments, desk):
    assert isinstance(desk, Desk)
    file = await desk.files.named(arguments["name"])
    await desk.tell("counting", "Counting.")
    await desk.upload(file)
    return f"{len((await desk.files.read(file)).splitlines())} {desk.pins['unit']}"


async def _preview(arguments, files):
    return Preview(("Reads a file.",), {"unit": "lines"}, None)


count_lines = Tool(
    "count_lines", "Count lines.", {"type": "object"}, _count, _preview, None, "name", True, False
)


class OwnHost(Host):
    def __init__(self):
        self.heard, self.approves = [], False

    async def report(self, step):
        self.heard.append(type(step))

    async def tell(self, key, text):
        self.heard.append(text)

    async def upload(self, file):
        self.heard.append(type(file))

    async def may_spend(self):
        return "go"

    async def spent(self, agent, input_tokens, output_tokens):
        self.heard.append(agent)

    def was_proposed(self, call_id):
        return Action in self.heard

    async def settle(self, action):
        self.heard.append(type(action))
        if self.approves:
            preview = await action.preview(action.arguments)
            return Settled("done", await action.perform(action.arguments, preview.pins))
        return None


def script(call):
    if call.agent == "main":
        return delegate("counter", final=True)
    return call.results[0] if call.results else use("count_lines", name="a.txt")


async def test_a_host_and_a_tool_of_the_first_release_still_work(pool, thread_id, tmp_path):
    files = ThreadFiles(pool, thread_id)
    await files.add("a.txt", b"one\ntwo\n", source="F1")
    config = parse_config(f'[agents.counter]\ndescription = "Counts."\ntools = ["{__name__}:count_lines"]')
    turn = Turn(
        "1", thread_id, "T0001", "C0001", Asker("U1", "Sample", "UTC", True), "Count.", (), True, True, ()
    )
    host, saver = OwnHost(), InMemorySaver()
    async with (
        ScriptedModel(script) as model,
        open_team(config, Environment(tmp_path, "any", model.url, model.key, None, None), pool) as team,
    ):
        assert await team.take_turn(turn, host, saver) == Paused()
        assert team.can_perform("C0001", ["counter"], "count_lines")
        assert (await team.preview(thread_id, "count_lines", {})).facts == ("Reads a file.",)
        host.approves = True
        answer = await team.take_turn(turn=turn, host=host, checkpointer=saver, control=None)

    assert answer == Answer("2 lines", ("counter",))
    assert set(host.heard) == {Step, Action, StoredFile, "Counting.", "main", "counter"}
    async with pool.connection() as conn:
        await erase_files(conn, "T0001", ["F1"])
    assert not await files.all()


def test_the_other_names_are_where_they_were():
    assert set(errors.ToolError.__subclasses__()) >= {
        errors.InvalidArguments,
        errors.OutcomeUnknown,
        errors.PreviewOutdated,
    }
    assert all(issubclass(kind, Exception) for kind in (errors.SetupError, errors.TurnFailed, errors.Halt))
    assert (side_thread("t"), MAX_FILE_BYTES) == ("t:side", 100 * 2**20)
    assert Desk(None, print, print, {"a": 1}).pins == {"a": 1}
    assert SlackStandIn().add_user("Sample Member", admin=True).id
