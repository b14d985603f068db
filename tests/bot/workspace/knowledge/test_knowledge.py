import asyncio
import shutil
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.runtime.background import in_background
from bot.workspace.knowledge.index import KnowledgeIndex
from bot.workspace.knowledge.passages import PASSAGE_BYTES, passages_of
from bot.workspace.knowledge.source_files import check_source
from graph.config.loading import load_config, parse_config
from graph.config.sources import knowledge_for
from graph.errors import SetupError
from graph.turn import Asker, Turn


def write(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / f"{name}.md").write_text(text)
    return folder


async def indexed(pool, **folders):
    index = KnowledgeIndex(pool, folders)
    await index.refresh()
    return index


async def found(index, query, source="handbook"):
    return [excerpt.file for excerpt in (await index.search(query, [source], 5)).excerpts]


async def stored(pool):
    async with pool.connection() as conn:
        return (await conn.execute("SELECT FROM knowledge_documents")).rowcount


@given(st.lists(st.sampled_from(["word ", "年假", "。", "\n\n", "\n# Title\n", "x" * 900, "😀" * 500, ". "])))
def test_passages_lose_nothing_and_stay_short(parts):
    passages = passages_of("a.md", ["".join(parts)])

    assert "".join("".join(passage.text for passage in passages).split()) == "".join("".join(parts).split())
    assert all(0 < len(passage.text.encode()) <= PASSAGE_BYTES for passage in passages)


async def test_words_are_found_in_both_languages_and_rare_ones_count_for_more(pool, tmp_path):
    common = {f"staff{number}": "Staff policy. Staff follow each staff policy." for number in range(6)}
    folder = write(
        tmp_path / "handbook",
        leave="Nothing here.\n\n" * 300 + "Sabbaticals last a month. See the Café's rota.",
        chinese="全职员工每年享有十五天带薪年\n假，可用ＶＰＮ申请。",
        **common,
    )
    index = await indexed(pool, handbook=folder, secret=write(tmp_path / "secret", pay="Sabbatical pay."))

    [best, *_] = (await index.search("staff policy on a sabbatical", ["handbook"], 5)).excerpts
    assert (best.source, best.file, best.page) == ("handbook", "leave.md", 2)
    assert await found(index, "sabbatical") == await found(index, "CAFE") == ["leave.md"]
    for query in ("年假有多少天？", "假", "vpn"):
        assert await found(index, query) == ["chinese.md"]
    for query in ("", "the", "' & !(\\ :* \0", "zebra"):
        assert await found(index, query) == []


async def test_a_short_compound_is_found_with_or_without_its_hyphen(pool, tmp_path):
    index = await indexed(pool, handbook=write(tmp_path, office="Ask about Wi-Fi, your W2 or the 401(k)."))

    for query in ("wifi", "wi fi", "W-2", "401k"):
        assert await found(index, query) == ["office.md"]


async def test_changes_are_followed_and_an_unchanged_folder_costs_no_query(pool, tmp_path):
    folder = write(tmp_path / "handbook", leave="Twenty days.", travel="Take the train.")
    index = await indexed(pool, handbook=folder)
    before = pool.get_stats()["requests_num"]
    await index.refresh()
    await KnowledgeIndex(pool, {}).follow_changes()
    assert pool.get_stats()["requests_num"] == before

    write(folder, leave="Thirty days.")
    (folder / "travel.md").unlink()
    write(folder / "new", desks="Book a desk.")
    await index.refresh()
    assert [await found(index, word) for word in ("twenty", "thirty", "train", "desk")] == [
        [],
        ["leave.md"],
        [],
        ["new/desks.md"],
    ]
    assert await stored(pool) == 2

    shutil.rmtree(folder)
    await index.refresh()
    findings = await index.search("thirty", ["handbook"], 5)
    assert (findings.excerpts, findings.unavailable, await stored(pool)) == ([], ["handbook"], 2)


async def test_replicas_share_documents_and_each_answers_from_its_own_folder(pool, tmp_path):
    folders = [write(tmp_path / name, leave="Twenty days.", travel="By train.") for name in ("old", "new")]
    old, new = await asyncio.gather(*(indexed(pool, handbook=folder) for folder in folders))
    assert (await stored(pool), await found(old, "train")) == (2, ["travel.md"])

    write(folders[1], leave="Thirty days.")
    await new.refresh()
    async with in_background(old.follow_changes()):
        async with asyncio.timeout(30):
            while not await found(old, "twenty"):
                pass
        assert (await found(old, "thirty"), await found(new, "twenty")) == ([], [])
        assert await found(new, "thirty") == ["leave.md"]


async def test_a_file_that_cannot_be_read_is_named_and_stops_nothing(pool, tmp_path):
    folder = write(tmp_path / "handbook", leave="Twenty days.", **{".hidden": "Twenty secrets."})
    (folder / "broken.pdf").write_bytes(b"%PDF-1.7 and no more")
    (folder / "outside.md").symlink_to(write(tmp_path, outside="Twenty secrets.") / "outside.md")
    (folder / "loop").symlink_to(folder)

    findings = await (await indexed(pool, handbook=folder)).search("twenty", ["handbook"], 5)
    assert [excerpt.file for excerpt in findings.excerpts] == ["leave.md"]
    assert findings.unreadable == ["broken.pdf", "outside.md"]

    readable, [broken, outside] = await check_source("handbook", {"handbook": folder})
    assert (readable, "broken.pdf" in broken, "leads out of the folder" in outside) == (1, True, True)
    with pytest.raises(SetupError, match=r"knowledge\.handbook\.path"):
        await check_source("handbook", {"handbook": tmp_path / "missing"})


async def test_a_source_inside_another_keeps_its_files_to_itself(pool, tmp_path):
    folder = write(tmp_path / "handbook", leave="Paid leave.")
    inner = write(folder / "hr", salaries="What each is paid.")
    (folder / "shortcut.md").symlink_to(inner / "salaries.md")
    index = await indexed(pool, handbook=folder, hr=inner)

    assert (await found(index, "paid"), await found(index, "paid", "hr")) == (["leave.md"], ["salaries.md"])


def test_a_source_is_offered_only_in_its_channels_and_never_to_outsiders_by_default(tmp_path):
    (path := tmp_path / "tower.toml").write_text(
        '[knowledge.all]\npath = "a"\n[knowledge.hr]\npath = "b"\nchannels = ["C0HR"]\n'
        '[knowledge.own]\npath = "c"\nchannels = ["dms"]'
    )
    config, member = load_config(path), Asker("U1", "Sample Member")

    def offered(channel, asker=member, private_tools=True):
        return list(
            knowledge_for(config, Turn("1", "t", "T1", channel, asker, "", private_tools=private_tools))
        )

    assert config.knowledge["all"].path == tmp_path / "a"
    assert (offered("C0ANY"), offered("C0HR")) == (["all"], ["all", "hr"])
    assert offered("C0HR", private_tools=False) == []
    assert offered("D0001", private_tools=False) == ["all", "own"]
    assert offered("D0001", replace(member, is_full_member=False), private_tools=False) == []
    with pytest.raises(SetupError, match=r"knowledge\.hr\.channels.*not a channel id"):
        parse_config('[knowledge.hr]\npath = "b"\nchannels = ["#hr"]')
