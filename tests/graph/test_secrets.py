import pytest

from graph.text import secrets
from graph.text.framing import clean
from graph.text.outside_results import bounded_result
from graph.text.secrets import conceal, redact


@pytest.fixture(autouse=True)
def nothing_concealed_yet(monkeypatch):
    monkeypatch.setattr(secrets, "_secrets", set())
    monkeypatch.setattr(secrets, "_plain_passwords", {})


def test_a_url_that_is_not_ours_is_masked_only_in_logs_and_errors():
    code = "f'postgresql://{user}:{password}@{host}/db'"
    assert clean(code) == bounded_result(code) == code
    assert redact(code) == "f'postgresql://{user}:[hidden]@{host}/db'"


@pytest.mark.parametrize("hide", [clean, bounded_result, redact])
@pytest.mark.parametrize("word", ["postgres", "p4s"])
def test_a_plain_password_is_hidden_only_where_it_is_a_password(hide, word):
    for value in (word, f"postgresql://me:{word}@localhost/x", word):
        conceal(value)

    assert hide(f"docker run {word}:16") == f"docker run {word}:16"
    uses = "x://me:{0}@host PGPASSWORD={0} password='{0}'"
    assert hide(uses.format(word)) == uses.format("[hidden]")


@pytest.mark.parametrize("hide", [clean, bounded_result, redact])
def test_keys_and_other_passwords_are_hidden_anywhere(hide):
    for value in ("opensesame", "smtp://me:two%20words@host", "smtp://me:qwhzkvbnxplrtdgs@host"):
        conceal(value)

    assert hide("opensesame two words two%20words qwhzkvbnxplrtdgs") == " ".join(["[hidden]"] * 4)
