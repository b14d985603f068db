import re
from pathlib import Path

import pytest

from graph.config.loading import load_config, parse_config
from graph.config.roster import build_roster
from graph.config.schema import Config, Section
from graph.errors import SetupError

DOCS = Path(__file__).parents[3] / "docs"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[modle]", 'modle: unknown key. Did you mean "model"?'),
        (
            "[agents.a.model]\ntemprature = 1",
            'agents.a.model.temprature: unknown key. Did you mean "temperature"?',
        ),
        ('[model.fallback]\nnme = "x"', 'model.fallback.nme: unknown key. Did you mean "name"?'),
        ("[channels.C01.approvals.run_sql]\nqorum = 1", 'Did you mean "quorum"?'),
        (
            '[databases.shop]\nurl = "postgres://a:hunter2@b"',
            'databases.shop.url: unknown key. Did you mean "url_env"?',
        ),
        ('[model]\napi_key_env = "sk-hunter2"', "model.api_key_env: write the name of an environment"),
        ('[mcp.a]\ntoken_env = "ghp_hunter2"', "mcp.a.token_env: write the name of an environment"),
        ('[email]\nallowed_domains = ["*.example.com"]', "email.allowed_domains: patterns are not matched"),
        ("[databases.shop]", "databases.shop.url_env: this key is required."),
        ('[teams.main]\nmode = "routr"', 'teams.main.mode: unknown value. Did you mean "router"?'),
        ('[teams.main]\nmembers = "doc_agent"', "teams.main.members: this must be a list."),
        ("[limits]\nmax_steps = 0", "limits.max_steps: this must be greater than 0."),
        ("[limits]\nturn_time = 5", "limits.turn_time: write a number and a unit"),
        ("[model\n", "not valid TOML"),
        ('[teams.main]\nmembers = ["dta_agent"]', 'no agent or team "dta_agent". Did you mean "data_agent"?'),
        ("[teams.main]\nmembers = []", "teams.main.members: the team is empty"),
        ('[teams.a]\nmembers = ["b"]\n[teams.b]\nmembers = ["a"]', "cannot contain itself (a > b > a)"),
        ('[teams.main]\nmembers = ["doc_agent", "doc_agent"]', "named twice"),
        ('[teams.doc_agent]\nmembers = ["code_agent"]', "this name is taken"),
        ('[agents."my agent"]\ndescription = "x"', "agents.my agent: a name is a letter"),
        ("[agents.poet]", "agents.poet.description: say what this agent does"),
        (
            '[agents.doc_agent]\ntools = ["run_pyton"]',
            'no tool matches "run_pyton". Did you mean "run_python"?',
        ),
        ('[agents.doc_agent]\ntools = ["no_such_module:tool"]', "there is no module no_such_module"),
        ('[model]\nrouting = "json"', "Give this agent its own tool-calling model"),
        ('[channels.C01]\nteam = "mian"', 'channels.C01.team: there is no team "mian". Did you mean "main"?'),
        ("[channels.general]", '"general" is not a channel id'),
        (
            "[approvals.send_mail]",
            'approvals.send_mail: no tool matches "send_mail". Did you mean "send_email"?',
        ),
        ('[channels.C01.approvals."sql*"]', 'channels.C01.approvals.sql*: no tool matches "sql*"'),
        ('[mcp.tickets]\ncommand = "x"\n[approvals."tikets.*"]', 'Did you mean "tickets.*"?'),
        ("[approvals.tickets.close]", 'in quotes, as in [approvals."tickets.close"]'),
        ('[approvals.send_email]\napprovers = ["admin"]', 'or a role. Did you mean "admins"?'),
        ("[approvals.send_email]\napprovers = []", "name at least one approver"),
    ],
)
def test_a_mistake_is_named_in_one_line_with_its_fix(text, complaint):
    with pytest.raises(SetupError, match=re.escape(complaint)) as refusal:
        parse_config(text)
    assert "\n" not in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_default_file_is_found_however_windows_saved_it(tmp_path, monkeypatch, encoding):
    monkeypatch.chdir(tmp_path)
    assert load_config(None) == Config()

    (tmp_path / "tower.toml").write_bytes('[teams.main]\r\nprompt = "请简短。"\r\n'.encode(encoding))
    assert load_config(None).teams["main"].prompt == "请简短。"


def test_a_named_file_must_exist(tmp_path):
    with pytest.raises(SetupError, match="TOWER_CONFIG"):
        load_config(tmp_path / "missing.toml")


def test_a_new_agent_joins_the_default_team_and_an_override_keeps_the_rest():
    config = parse_config('[agents.poet]\ndescription = "Verse."\n[agents.doc_agent]\nprompt = "Be brief."')
    *_, doc_agent, poet = build_roster(config)["main"].members

    assert (poet.name, doc_agent.prompt) == ("poet", "Be brief.")
    assert "send_email" in doc_agent.tools


@pytest.mark.parametrize("path", sorted(DOCS.glob("examples/*.toml")), ids=lambda path: path.name)
def test_the_worked_examples_load(path, monkeypatch):
    monkeypatch.syspath_prepend(path.parent)
    assert load_config(path) != Config()


@pytest.mark.parametrize(
    "page", ["reference/configuration.md", "extending/teams.md", "running/evaluation.md"]
)
def test_the_snippets_in_the_docs_load(page, monkeypatch):
    monkeypatch.syspath_prepend(DOCS / "examples")
    snippets = re.findall(r"```toml\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert snippets
    for snippet in snippets:
        parse_config(snippet)


def test_the_reference_has_every_key():
    def keys(section):
        return {*section.model_fields, *(key for child in section.__subclasses__() for key in keys(child))}

    words = set(re.findall(r"[`\[](\w+)", (DOCS / "reference" / "configuration.md").read_text()))
    assert not keys(Section) - words
