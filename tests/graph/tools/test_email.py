import asyncio
import ipaddress
import ssl
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from email import message_from_bytes, policy
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st

from graph.config.schema import Config
from graph.environment import Environment, OAuthClient
from graph.errors import InvalidArguments, OutcomeUnknown, PreviewOutdated, SetupError, ToolError
from graph.thread.files import erase_files
from graph.tools.email import check_smtp, email_tools
from graph.tools.email.draft import EmailDraft
from graph.turn import Asker
from tests.support.desk import recording_desk
from tests.support.smtp import smtp_server
from tests.support.waiting import eventually

EMAIL = {"to": "team@example.com", "subject": "Feedback", "body": "Three mention price."}


def environment(url, **more):
    return Environment(Path(), smtp_url=url, smtp_from="tower@example.com", **more)


def email_tool(url="smtp://127.0.0.1", sender="Tower <tower@example.com>", **email):
    [tool] = email_tools(Config(email=email), Environment(Path(), smtp_url=url, smtp_from=sender))
    return tool


async def send(url, files=None, **changes):
    tool, arguments = email_tool(url), EMAIL | changes
    preview = await tool.preview(arguments, files)
    return await tool.run(arguments, recording_desk(files, preview.pins))


@pytest.fixture
async def mailbox():
    async with smtp_server() as mailbox:
        yield mailbox


@pytest.fixture
def certificate(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=Test mail server")
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    signed = builder.add_extension(loopback, critical=False).sign(key, hashes.SHA256())
    pem, path = serialization.Encoding.PEM, tmp_path / "server.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(private + signed.public_bytes(pem))
    return path


@pytest.fixture
def tls(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    return context


def test_the_tool_exists_only_with_a_mail_server_and_is_always_gated():
    assert email_tools(Config(), Environment(Path())) == []
    assert email_tool().risky


@pytest.mark.parametrize(
    ("url", "sender", "named"),
    [
        ("mail.example.com", "tower@example.com", "SMTP_URL"),
        ("smtp://user:pass/word@mail.example.com", "tower@example.com", "SMTP_URL"),
        ("smtp://mail.example.com", None, "SMTP_FROM"),
        ("smtp://mail.example.com", "Tower", "SMTP_FROM"),
    ],
)
def test_a_wrong_setting_is_named(url, sender, named):
    with pytest.raises(SetupError, match=named):
        email_tool(url, sender)


async def test_what_is_sent_is_what_the_arguments_show(mailbox):
    body = "第一行\n.\nFrom here on = " + "long " * 400 + "\n"
    to = '"Member, Sample" <member@example.com>; team@EXAMPLE.com，team@example.com'
    report = await send(mailbox.url, to=to, subject="价格反馈 ✓", body=body)
    [message], [envelope] = mailbox.messages, mailbox.envelopes
    assert (envelope.mail_from, envelope.rcpt_tos) == (
        "tower@example.com",
        ["member@example.com", "team@example.com"],
    )
    assert message["From"] == "Tower <tower@example.com>"
    assert message["To"] == '"Member, Sample" <member@example.com>, team@example.com'
    assert (message["Subject"], message.get_content()) == ("价格反馈 ✓", body)
    assert report == "The email was sent to member@example.com, team@example.com."


@given(st.lists(st.sampled_from(["a", " ", "价", "é", "=?utf-8?q?=0ABcc:_x?=", '"', "x" * 40]), max_size=20))
def test_any_subject_arrives_as_written(pieces):
    subject = "".join(pieces).strip()
    rendered = EmailDraft({"team@example.com": ""}, subject, "", []).render("", "tower@example.com", [])
    message = message_from_bytes(rendered, policy=policy.default)
    assert (message["Subject"].strip(), message["Bcc"]) == (subject, None)


@pytest.mark.parametrize(
    ("field", "wrong"),
    [
        ("to", ""),
        ("to", "<@U123>"),
        ("cc", "a@example.com\nBcc: b@example.com"),
        ("cc", ",".join(f"n{number}@example.com" for number in range(100))),
        ("subject", "   "),
        ("subject", "\u3000\u200b\t"),
        ("to", "the team"),
        ("to", "team@example.com, bob@"),
        ("to", "team@example.com other@example.org"),
        ("to", "team@example.com\r\nBcc: other@example.org"),
        ("to", "other%example.org@example.com"),
        ("to", ", ".join(f"user{number}@example.com" for number in range(101))),
        ("subject", "Hello\nBcc: other@example.org"),
        ("subject", "Hello\u2028there"),
    ],
)
async def test_a_wrong_field_is_refused_before_any_card(mailbox, field, wrong):
    with pytest.raises(InvalidArguments) as refusal:
        await email_tool(mailbox.url).preview(EMAIL | {field: wrong}, None)
    assert list(refusal.value.problems) == [field]


@pytest.mark.parametrize(
    ("to", "config", "outside"),
    [
        ("Team@Example.COM", {}, None),
        ("a@example.com, b@example.org, c@mail.example.com", {}, "example.org, mail.example.com"),
        ('"boss@example.com" <other@example.org>', {}, "example.org"),
        ("team@ex\N{CYRILLIC SMALL LETTER A}mple.com", {}, "xn--exmple-4nf.com"),
        ("a@example.org", {"allowed_domains": ["@Example.org"]}, None),
        ("a@example.com", {"allowed_domains": []}, "example.com"),
    ],
)
async def test_mail_outside_the_allowed_domains_is_escalated(mailbox, to, config, outside):
    preview = await email_tool(mailbox.url, **config).preview(EMAIL | {"to": to}, None)
    assert preview.escalation == (outside and f"This email goes outside the allowed domains, to {outside}.")


async def test_attachments_are_listed_and_arrive_byte_for_byte(mailbox, files):
    contents = {"报告 2026.csv": "名\r\n".encode("gbk") * 512, "saved.eml": b"Subject: x\n\n\xff"}
    for name, content in contents.items():
        await files.add(name, content)
    preview = await email_tool(mailbox.url).preview(EMAIL | {"attachments": list(contents)}, files)
    assert preview.facts == ("Attaches 报告 2026.csv (2 KB).", "Attaches saved.eml (13 bytes).")
    await send(mailbox.url, files, attachments=list(contents))
    parts = mailbox.messages[0].iter_attachments()
    assert {part.get_filename(): part.get_payload(decode=True) for part in parts} == contents


async def test_an_attachment_deleted_or_replaced_after_approval_stops_the_email(mailbox, files, pool):
    await files.add("plan.txt", b"approved", source="F1")
    tool, arguments = email_tool(mailbox.url), EMAIL | {"attachments": ["plan.txt"]}
    desk = recording_desk(files, (await tool.preview(arguments, files)).pins)
    async with pool.connection() as conn:
        await erase_files(conn, "T0001", ["F1"])
    with pytest.raises(ToolError, match=r"no file named 'plan\.txt'"):
        await tool.run(arguments, desk)
    await files.add("plan.txt", b"swapped", source="F2")
    with pytest.raises(PreviewOutdated):
        await tool.run(arguments, desk)
    assert mailbox.messages == []


async def test_attachments_over_the_limit_are_refused(mailbox, files):
    await files.add("big.bin", bytes(26 * 1024 * 1024))
    with pytest.raises(InvalidArguments, match="26 MB, and the limit is 25 MB"):
        await email_tool(mailbox.url).preview(EMAIL | {"attachments": ["big.bin"]}, files)


async def test_a_refused_recipient_is_reported_beside_the_accepted_one(mailbox):
    mailbox.refuse("gone@example.com")
    report = await send(mailbox.url, to="gone@example.com, team@example.com")
    assert report.startswith("The email was sent to team@example.com. It was NOT sent to gone@example.com")
    assert mailbox.envelopes[0].rcpt_tos == ["team@example.com"]


async def test_a_refusal_is_a_plain_failure(mailbox):
    mailbox.refuse("gone@example.com")
    with pytest.raises(ToolError, match=r"^Nothing was sent.*No such user"):
        await send(mailbox.url, to="gone@example.com")
    mailbox.reject_messages()
    with pytest.raises(ToolError, match=r"^Nothing was sent.*spam"):
        await send(mailbox.url)
    assert mailbox.messages == []


async def test_a_connection_lost_after_the_message_is_an_unknown_outcome(mailbox):
    mailbox.drop_after_data()
    with pytest.raises(OutcomeUnknown):
        await send(mailbox.url)
    assert len(mailbox.messages) == 1


async def test_success_is_reported_only_once_the_server_confirms(mailbox):
    release = mailbox.hold()
    sending = asyncio.create_task(send(mailbox.url))
    await eventually(lambda: mailbox.messages)
    assert not sending.done()
    release.set()
    assert "was sent" in await sending


async def test_a_server_that_is_down_sends_nothing():
    async with smtp_server() as mailbox:
        await check_smtp(environment(mailbox.url))
    with pytest.raises(ToolError, match=r"^Nothing was sent"):
        await send(mailbox.url)
    with pytest.raises(SetupError, match="SMTP_URL"):
        await check_smtp(environment(mailbox.url))


@pytest.mark.filterwarnings("ignore:Requiring AUTH", "ignore:Session.login_data")
@pytest.mark.parametrize("scheme", ["smtps", "smtp+starttls"])
async def test_tls_checks_the_certificate_and_signs_in(scheme, tls, certificate, monkeypatch):
    async with smtp_server(scheme=scheme, tls=tls, login=("me@example.com", "p@ss/word")) as mailbox:
        url = mailbox.url.replace("://", "://me%40example.com:p%40ss%2Fword@")
        with pytest.raises(ToolError, match="certificate"):
            await send(url)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with pytest.raises(SetupError, match="refused the user name or password"):
            await check_smtp(environment(url.replace("word", "wrong")))
        await send(url)
    assert len(mailbox.messages) == 1


async def test_starttls_never_falls_back_to_plain_text(mailbox):
    with pytest.raises(ToolError, match="STARTTLS"):
        await send(mailbox.url.replace("smtp", "smtp+starttls"))
    assert mailbox.messages == []


async def test_copies_and_mentions_go_where_the_card_said_and_replies_go_to_the_asker(mailbox):
    profiles = {"U1": ("Sample Member", "member@example.com"), "U2": ("Sample Guest", "guest@other.org")}

    async def look_up(person):
        return profiles[person]

    [tool] = email_tools(Config(), environment(mailbox.url, look_up_email=look_up))
    arguments = EMAIL | {"to": "Sample Member (<@U1>)", "cc": "<@U2|guest>, team@example.com"}
    preview = await tool.preview(arguments, None)
    assert "Sample Member at member@example.com" in preview.facts[0]
    assert "other.org" in preview.escalation

    profiles["U1"] = ("Sample Member", "changed@example.com")
    asker = Asker("U3", "Sample Asker", email="asker@example.com")
    await tool.run(arguments, replace(recording_desk(None, preview.pins), asker=asker))
    [message], [envelope] = mailbox.messages, mailbox.envelopes
    assert envelope.rcpt_tos == ["member@example.com", "guest@other.org", "team@example.com"]
    assert (message["Cc"], message["Reply-To"]) == ("guest@other.org, team@example.com", asker.email)
    with pytest.raises(PreviewOutdated):
        await tool.run(arguments, recording_desk(None))


async def test_the_servers_size_limit_counts_the_encoded_message_before_the_card(files):
    await files.add("fits.bin", b"x" * 72_000)
    await files.add("too-large.bin", b"x" * 74_000)
    async with smtp_server(size_limit=100_000) as mailbox:
        assert "was sent" in await send(mailbox.url, files, attachments=["fits.bin"])
        with pytest.raises(InvalidArguments, match=r"attachments: .*the mail server's limit"):
            await email_tool(mailbox.url).preview(EMAIL | {"attachments": ["too-large.bin"]}, files)


@pytest.mark.filterwarnings("ignore:Requiring AUTH", "ignore:Session.login_data")
async def test_plain_smtp_encrypts_where_it_can_and_the_check_warns_where_it_cannot(tls):
    async with smtp_server(scheme="smtp+starttls", tls=tls, login=("me", "secret")) as mailbox:
        url = mailbox.url.replace("smtp+starttls://", "smtp://me:secret@")
        assert await check_smtp(environment(url)) is None
        assert "was sent" in await send(url)
    async with smtp_server(login=("me", "secret")) as mailbox:
        assert "unencrypted" in await check_smtp(environment(mailbox.url.replace("://", "://me:secret@")))


async def test_the_check_finds_a_refused_sender(mailbox):
    mailbox.refuse("tower@example.com")
    with pytest.raises(SetupError, match=r"refused the sender.*SMTP_FROM"):
        await check_smtp(environment(mailbox.url))


@pytest.mark.filterwarnings("ignore:Session.login_data")
async def test_client_credentials_sign_in_with_xoauth2(mailbox):
    async def issue_token(request):
        form = await request.post()
        if (form["grant_type"], form["client_secret"]) == ("client_credentials", "right"):
            return web.json_response({"access_token": f"for-{form['scope']}"})
        return web.json_response({"error": "invalid_client"}, status=401)

    async with RawTestServer(issue_token) as issuer:
        client = OAuthClient(str(issuer.make_url("/token")), "app", "right", "mail")
        [tool] = email_tools(Config(), environment(mailbox.url, smtp_oauth=client))
        assert "was sent" in await tool.run(EMAIL, recording_desk(None))
        with pytest.raises(SetupError, match="no access token: invalid_client"):
            await check_smtp(environment(mailbox.url, smtp_oauth=replace(client, client_secret="wrong")))
    assert mailbox.sign_ins == ["user=tower@example.com\x01auth=Bearer for-mail\x01\x01"]
