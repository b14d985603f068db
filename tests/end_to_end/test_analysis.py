import io

import psycopg
import pytest
from psycopg.conninfo import make_conninfo
from python_calamine import CalamineWorkbook

from graph.tools.python import sandbox_in_force
from tests.support.model import delegate, use
from tests.support.postgres import new_database

SALES = "SELECT region, sum(total) / 100.0 AS sales FROM orders GROUP BY 1 ORDER BY 1"
JOINED = "SELECT region, sales, target FROM sales JOIN targets USING (region) ORDER BY 1"
PANDAS = """
import pandas as pd
rows = pd.read_csv("sales.csv").merge(pd.read_csv("targets.csv"))
rows.assign(gap=rows.sales - rows.target)[["region", "gap"]].to_csv("gaps.csv", index=False)
"""
SHEETS = [{"name": "Sales", "sql": JOINED}, {"name": "Gaps", "sql": "FROM gaps"}]
EMAIL = {"to": "team@example.com", "cc": "boss@example.com", "subject": "Sales", "body": "Attached."}
STEPS = {
    "sales by region?": ("data_agent", use("query_database", sql=SALES, save_as="sales")),
    "chart it against these": ("data_agent", use("make_chart", sql=JOINED, title="Sales and targets")),
    "work out the gaps": ("code_agent", use("run_python", code=PANDAS)),
    "make a workbook": ("data_agent", use("export_table", sheets=SHEETS, filename="report.xlsx")),
    "email it": ("doc_agent", use("send_email", **EMAIL, attachments=["report.xlsx"])),
}


@pytest.fixture
def shop(postgres_url, monkeypatch):
    with psycopg.connect(postgres_url, autocommit=True) as server:
        server.execute("CREATE ROLE analyst LOGIN")
        with new_database(postgres_url) as url:
            with psycopg.connect(url) as conn:
                conn.execute("""
                    CREATE TABLE orders (region text, total int); GRANT SELECT ON orders TO analyst;
                    INSERT INTO orders VALUES ('APAC', 5000), ('EMEA', 10050), ('EMEA', 2000);
                    COMMENT ON COLUMN orders.total IS 'In cents.'
                """)
            monkeypatch.setenv("SHOP_URL", make_conninfo(url, user="analyst"))
            yield
        server.execute("DROP ROLE analyst")


async def test_a_guest_in_the_thread_gets_neither_saved_rows_nor_the_queries_on_them(world, shop):
    steps = [use("query_database", sql=SALES, save_as="sales"), use("run_sql", sql="FROM sales")]

    def script(call):
        if call.agent == "main":
            return delegate("data_agent", "Look.", final=True)
        return steps[len(call.used)] if len(call.used) < len(steps) else "Looked."

    world.model.script = script
    async with world.bot('[databases.shop]\nurl_env = "SHOP_URL"'):
        root = await world.ask("sales by region?")
        await world.answer(root)
        del steps[0]
        await world.ask("show me", by=world.guest, thread=root)
        await world.answer(root, 2)
        for_guest = world.model.calls[-1]
        await world.ask("show me", thread=root)
        await world.answer(root, 3)
    assert "no tables" in for_guest.results[0]
    assert "120.5" not in for_guest.prompt + for_guest.text
    assert "120.5" in world.model.calls[-1].results[0]


async def test_one_thread_goes_from_a_database_to_an_emailed_workbook(world, shop):
    if "pandas" not in sandbox_in_force().abilities:
        pytest.skip("this machine's sandbox has no pandas")
    prompts = {}

    def script(call):
        request = next(request for request in STEPS if request in call.request)
        agent, step = STEPS[request]
        if call.agent == "main":
            return delegate(agent, request, final=True)
        prompts[request] = call.prompt
        return call.results[-1] if call.results else step

    world.model.script = script
    async with world.bot('[databases.shop]\nurl_env = "SHOP_URL"'):
        root = await world.ask("sales by region?")
        await world.answer(root)
        targets = {"targets.csv": b"region,target\nAPAC,60\nEMEA,100\n"}
        for number, request in enumerate(list(STEPS)[1:4], 2):
            await world.ask(request, thread=root, files=targets if number == 2 else {})
            await world.answer(root, number)
        await world.ask("email it", thread=root)
        await world.slack.click(world.member, await world.card(root), "Approve")
        await world.answer(root, 5)

    assert "total: In cents." in prompts["sales by region?"]
    assert SALES in prompts["chart it against these"]
    assert "Uploaded sales_and_targets.png" in prompts["make a workbook"]
    [message] = world.mail.messages
    [attachment] = message.iter_attachments()
    book = CalamineWorkbook.from_filelike(io.BytesIO(attachment.get_content()))
    assert message["Cc"] == "boss@example.com"
    assert book.get_sheet_by_name("Sales").to_python()[1:] == [["APAC", 50, 60], ["EMEA", 120.5, 100]]
    assert book.get_sheet_by_name("Gaps").to_python()[1:] == [["APAC", -10], ["EMEA", 20.5]]
