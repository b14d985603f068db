from typer.testing import CliRunner

from bot.cli.app import app
from tests.support.settings import environ  # noqa: F401
from tests.support.team import clerk

CONFIG = """
[teams.main]
members = ["back_office", "doc_agent"]
[teams.back_office]
mode = "sequential"
members = ["clerk"]
[agents.doc_agent]
model = 'a "quoted" name'
tools = ["send_email"]
[channels.C0456]
team = "back_office"
approvals.look_up = { approvers = ["S0OPS"], quorum = 2, allow_requester = false }
""" + clerk("pay", "look_up")

TREE = """\
main (supervisor, gpt-6-luna)
├── back_office (sequential)
│   └── clerk (gpt-6-luna)
│       ├── pay (needs approval: 1 of requester, admins)
│       └── look_up
└── doc_agent (a "quoted" name)
    └── send_email (off: SMTP_URL is not set)

channel C0456
└── back_office (sequential)
    └── clerk (gpt-6-luna)
        ├── pay (needs approval: 1 of requester, admins)
        └── look_up (needs approval: 2 of S0OPS, never the requester)
"""


def test_team_prints_tools_and_gates_without_a_key_or_a_database(environ, tmp_path):  # noqa: F811
    (tmp_path / "tower.toml").write_text(CONFIG)

    assert CliRunner().invoke(app, ["team"]).stdout == TREE
    chart = CliRunner().invoke(app, ["team", "--mermaid"]).stdout.splitlines()
    assert chart[:2] == ["flowchart LR", '    n0["main<br/>supervisor, gpt-6-luna"]']
    assert '    n0 --> n5["doc_agent<br/>a #34;quoted#34; name"]' in chart


def test_team_shows_the_workspace_agent_with_the_tools_that_the_bot_will_give_it(environ, tmp_path):  # noqa: F811
    (tmp_path / "tower.toml").write_text('[web]\nhosts = ["*"]\n[approvals.read_url]')

    assert CliRunner().invoke(app, ["team"]).stdout.splitlines()[-5:] == [
        "└── workspace_agent (gpt-6-luna)",
        "    ├── read_channel",
        "    ├── read_thread",
        "    ├── search_slack",
        "    └── read_url (needs approval: 1 of requester, admins)",
    ]
