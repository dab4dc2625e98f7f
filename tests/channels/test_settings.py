"""The contract, on each marketplace: credentials, addresses and failures."""

import logging
import subprocess
import sys
import traceback
from dataclasses import replace

import pytest

from annotation.channels.errors import BadCredentials, Refused, TryLater, Unreachable
from annotation.channels.registry import marketplace
from tests.channels.support import LISTING
from training.errors import PoserError

CREDENTIAL = {"mturk": "AWS_ACCESS_KEY_ID", "prolific": "PROLIFIC_API_TOKEN"}
ENDPOINT = {"mturk": "POSER_MTURK_ENDPOINT", "prolific": "POSER_PROLIFIC_URL"}


def test_a_wrong_credential_is_reported_and_never_shown(name, stand_in, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    secret = "NOTTOBESHOWN"
    monkeypatch.setenv(CREDENTIAL[name], secret)
    market = marketplace(name)
    with pytest.raises(BadCredentials) as caught:
        market.balance()
    assert secret in str(stand_in.calls[-1][2].body)
    shown = [*traceback.format_exception(caught.value), caplog.text, repr(vars(market))]
    assert secret not in "".join(shown)


def test_a_missing_credential_is_named(name, stand_in, monkeypatch):
    monkeypatch.delenv(CREDENTIAL[name])
    with pytest.raises(BadCredentials, match=CREDENTIAL[name]):
        marketplace(name).balance()
    assert stand_in.calls == []


def test_credentials_do_not_travel_in_the_clear(name, stand_in, monkeypatch):
    monkeypatch.setenv(ENDPOINT[name], "http://crowd.example.org")
    with pytest.raises(BadCredentials, match=ENDPOINT[name]):
        marketplace(name)


def test_a_dead_endpoint(name, market, stand_in):
    market.balance()
    stand_in.stop()
    with pytest.raises(Unreachable) as caught:
        market.balance()
    assert not caught.value.uncertain
    assert ("Amazon has announced" in str(caught.value)) == (name == "mturk")


@pytest.mark.parametrize(("fault", "uncertain"), [("throttle", False), ("error", True)])
def test_a_passing_failure_says_to_try_later(market, stand_in, fault, uncertain):
    stand_in.faults.rate, stand_in.faults.kinds = 1, [fault]
    with pytest.raises(TryLater) as caught:
        market.balance()
    assert caught.value.uncertain is uncertain


def test_workers_need_a_public_https_address(name, market, stand_in, monkeypatch):
    market.check_url("http://127.0.0.1:8000/work/")
    for url in [
        "http://poser.example.org/",
        "https://192.168.1.4/",
        "https://lab.local/",
        "",
        "[:",
    ]:
        with pytest.raises(Refused, match="public HTTPS"):
            market.offer(replace(LISTING, url=url), 1)
    assert stand_in.calls == []

    # Neither making an adapter nor `check_url` sends a request.
    monkeypatch.delenv(ENDPOINT[name])
    real = marketplace(name)
    real.check_url(LISTING.url)
    for url in ["http://127.0.0.1:8000/", "https://localhost/", "https://[::1]/"]:
        with pytest.raises(Refused, match="public HTTPS"):
            real.check_url(url)


@pytest.mark.parametrize("change", [{"key": ""}, {"key": "a b"}, {"reward": 0}, {"minutes": 0}])
def test_a_listing_is_checked(change):
    with pytest.raises(Refused):
        replace(LISTING, **change)


def test_an_unknown_marketplace_is_named():
    with pytest.raises(PoserError, match="prolific or mturk"):
        marketplace("other")


def test_another_process_reaches_the_stand_in_and_imports_little(name, stand_in):
    script = f"""
import sys
from annotation.channels.registry import marketplace
market = marketplace({name!r})
assert not {{"boto3", "botocore", "django"}} & set(sys.modules)
print(market.balance().cents)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert int(output) == stand_in.funds
