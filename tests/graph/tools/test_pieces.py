import random
from dataclasses import replace

import pytest

from graph.errors import ToolError
from graph.text.framing import estimate_tokens
from graph.tools.pieces import MAX_TOKENS, PIECE_TOKENS, read_in_pieces
from tests.support.desk import recording_desk


def desk_with(reply):
    asked = []

    async def ask_model(instructions, text):
        asked.append(text)
        return reply(instructions, text)

    return replace(recording_desk(None), ask_model=ask_model), asked


@pytest.mark.parametrize("seed", range(5))
async def test_passages_of_any_size_are_all_read_once_and_in_order(seed):
    chance = random.Random(seed)
    passages = [
        "".join(
            chance.choices(chance.choice(["ab \n", "字句", "xyz"]), k=chance.choice([0, 50, 9_000, 70_000]))
        )
        for _ in range(12)
    ]
    desk, asked = desk_with(lambda *_: "NOTHING")
    assert await read_in_pieces(desk, "Find it.", passages) == "Nothing in it bears on the task."
    assert "".join("".join(asked).split()) == "".join("".join(passages).split())
    assert max(map(estimate_tokens, asked)) <= PIECE_TOKENS + 10


async def test_long_findings_are_merged_and_too_much_text_is_refused_before_any_call():
    desk, asked = desk_with(lambda instructions, _: "Merged." if "Merge" in instructions else "fact " * 2_000)
    assert await read_in_pieces(desk, "Sum up.", ["word " * 4_000] * 4) == "Merged.\n\nMerged."
    asked.clear()
    with pytest.raises(ToolError, match="reads up to 600,000"):
        await read_in_pieces(desk, "Sum up.", ["word" * MAX_TOKENS])
    assert asked == []
