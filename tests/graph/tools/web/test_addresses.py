"""The rules about addresses, as pure functions. Nothing here opens a connection."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graph.config.loading import parse_config
from graph.errors import SetupError, ToolError
from graph.text.urls import addresses_in, addresses_typed, canonical
from graph.tools.web.hosts import HostRule, is_public

PAGE = "https://example.com/a_(b)?c=1&d=2"


@pytest.mark.parametrize(
    "text", ["{}", "See {}.", "({})", "[this]({}), then", "[{0}]({0})", "<{}|this>", "请看{}的内容", "**{}**"]
)
def test_an_address_is_found_however_it_is_set_in_text(text):
    assert PAGE in addresses_in(text.format(PAGE))


def test_people_may_leave_out_the_scheme():
    assert "https://example.com/pricing" in addresses_typed("Read example.com/pricing, please.")
    assert not addresses_typed("Write to someone@example.com, e.g. today.")


@given(st.text("abcXYZ019", min_size=1), st.sampled_from(["{}&e={}", "{}{}", "{}/{}"]))
def test_an_address_with_anything_added_is_another_address(data, form):
    assert canonical(form.format(PAGE, data)) not in addresses_typed(f"Read {PAGE}.")


def test_what_a_model_could_vary_is_never_sent():
    assert canonical("HTTPS://data:data@EXAMPLE.com:443/data/../%61#data") == "https://example.com/a"
    assert {canonical(bad) for bad in ("file:///a", "https://", "http://[", "http://a:port/")} == {None}


def test_only_addresses_of_the_open_internet_are_public():
    private = "127.0.0.1 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1 ::1 fe80::1"
    private += " fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::a00:1 ff02::1"
    assert [address for address in private.split() if is_public(address)] == []
    assert all(map(is_public, ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"]))


def test_a_private_address_needs_an_exact_name_and_a_request_from_inside():
    hosts = parse_config('[web]\nhosts = ["Wiki.example.com", "*.example.com"]').web.hosts
    inside, outside = HostRule(hosts, True), HostRule(hosts, False)

    inside.check_addresses("wiki.example.com", ["10.0.0.1"])
    outside.check_addresses("www.example.com", ["93.184.216.34"])
    for rule, host in [(inside, "www.example.com"), (outside, "wiki.example.com")]:
        with pytest.raises(ToolError, match="private address"):
            rule.check_addresses(host, ["93.184.216.34", "10.0.0.1"])
    with pytest.raises(ToolError, match="may not read from"):
        inside.check_name("www.example.com.example.org")
    with pytest.raises(SetupError, match=r"web\.hosts: write only the name"):
        parse_config('[web]\nhosts = ["https://wiki.example.com/"]')
