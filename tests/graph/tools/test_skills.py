import pytest

from graph.errors import SetupError
from graph.tools.skills.folder import read_skills
from tests.support.model import delegate, use

REFUNDS = (
    "---\nname: refunds\ndescription: How to refund.\nallowed-tools: send_email\n---\nCheck the order.\n"
)


def save(root, content, name="refunds"):
    (root / name).mkdir(parents=True)
    (root / name / "SKILL.md").write_bytes(content if isinstance(content, bytes) else content.encode())
    return root / name


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_skill_reads_the_same_however_it_was_saved(tmp_path, encoding):
    save(tmp_path, REFUNDS.replace("\n", "\r\n").encode(encoding))

    skills, problems = read_skills(tmp_path)
    assert [(skill.description, skill.body) for skill in skills.values()] == [
        ("How to refund.", "Check the order.")
    ]
    assert problems == []


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("Just text.", "between two lines of ---"),
        ("---\nname: other\ndescription: Use when: asked\n---", "YAML at line 3"),
        ("---\nname: Other One\ndescription: Yes.\n---", "lower-case"),
        ("---\nname: another\ndescription: Yes.\n---", "Make them the same"),
        ("---\nname: other\n---", "give it a description"),
    ],
)
def test_an_invalid_skill_is_named_and_the_others_load(tmp_path, content, reason):
    save(tmp_path, REFUNDS)
    save(tmp_path, content, "other")

    skills, [problem] = read_skills(tmp_path)
    assert (list(skills), problem.startswith("other/SKILL.md"), reason in problem) == (
        ["refunds"],
        True,
        True,
    )
    with pytest.raises(SetupError, match=r"skills\.path"):
        read_skills(tmp_path / "missing")


async def test_agents_see_descriptions_load_the_rest_on_demand_and_gain_no_tool(office, tmp_path):
    folder = save(tmp_path / "skills", REFUNDS)
    (folder / "letter.html").write_text("<p>Dear {name}</p>")
    (tmp_path / "secret.txt").write_text("The secret.")
    (folder / "link.txt").symlink_to(tmp_path / "secret.txt")
    files, results = [None, "letter.html", "../../secret.txt", "link.txt"], []

    def script(call):
        if call.agent == "main":
            return "Done." if call.results else delegate("code_agent")
        results[:] = call.results
        if len(results) == len(files):
            return "Done."
        return use("load_skill", name="refunds", **({"file": file} if (file := files[len(results)]) else {}))

    await office.open(script, f'[skills]\npath = "{tmp_path / "skills"}"')
    await office.ask()

    for call in office.model.calls[:2]:
        assert "refunds: How to refund." in call.system
        assert "load_skill" in call.tools
        assert "Check the order." not in call.text
    assert results[:2] == ["Check the order.\n\nIts files: letter.html", "<p>Dear {name}</p>"]
    assert all("no such file" in result for result in results[2:])
    assert "send_email" not in office.model.calls[-2].tools
