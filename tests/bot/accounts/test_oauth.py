import pytest

from bot.accounts.oauth_client import leads_inside

PUBLIC, PRIVATE = "93.184.216.34", "10.1.2.3"


@pytest.mark.parametrize(
    "address", [PRIVATE, "127.0.0.1", "100.64.0.1", "224.0.0.1", "::1", "fe80::1%eth0", "64:ff9b::a01:203"]
)
def test_only_a_wholly_private_server_may_lead_to_a_private_address(address):
    assert leads_inside([PUBLIC], [address])
    assert leads_inside([PUBLIC], [PUBLIC, address])
    assert leads_inside([PUBLIC, PRIVATE], [address])
    assert leads_inside([], [address])
    assert not leads_inside([PRIVATE], [address])
    assert not leads_inside([address], [PUBLIC])
