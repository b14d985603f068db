import socket

from tests.support.model import delegate

CONFIG = """
[model]
name = "gpt-4o-mini"
temperature = 0.1
routing = "tools"

[teams.main]
mode = "supervisor"
members = ["code_agent", "data_agent", "doc_agent", "web_team"]

[teams.web_team]
description = "Works on the shop's site."
prompt = "Keep each change small."
members = ["front_agent", "code_agent"]

[agents.front_agent]
description = "Pages and styles."
avoid = "The back end."
prompt = "You build pages."
tools = ["run_python", "tickets.*"]

[mcp.tickets]
url = "http://127.0.0.1:{port}/mcp"

[databases.shop]
url_env = "SHOP_DATABASE_URL"
writable = true

[approvals.execute_sql]
approvers = ["S0OPSGROUP", "U0123"]
quorum = 2
allow_requester = false
expires = "24h"

[email]
allowed_domains = ["example.com"]

[channels.C0456]
team = "web_team"

[limits]
max_delegations = 8
"""


async def test_a_config_with_every_main_section_builds_a_team_that_answers(office, monkeypatch, database_url):
    monkeypatch.setenv("SHOP_DATABASE_URL", database_url)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        await office.open(
            lambda call: "Done." if call.task else delegate("front_agent", final=True),
            CONFIG.format(port=closed.getsockname()[1]),
        )
        await office.move_to("C0456")
        assert (await office.ask()).text == "Done."

    assert office.callers() == ["web_team", "front_agent"]
    assert office.team.can_perform("C0001", ["data_agent"], "execute_sql")
    assert office.team.can_perform("C0001", ["web_team", "front_agent"], "tickets.create")
