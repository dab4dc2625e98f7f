"""What both stand-ins have: a clock, books, faults, and participants whom a test controls."""

import itertools
import json
import threading
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from email.utils import formatdate
from http.client import HTTPConnection
from http.cookies import SimpleCookie
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.standins.faults import Faults
from tests.standins.server import Reply, Server

DAY = 86400


class ApiError(Exception):
    """Its arguments are a code and a message."""


@dataclass
class Visit:
    """One participant's hold on one place."""

    participant: str
    submission: str  # As the adapters name it.
    url: str  # The listing's, with the marketplace's parameters.
    page: str  # Where a browser starts: it frames `url`, or redirects to it.
    task: dict  # The HIT or the study.
    started: float
    status: str = "working"  # Then submitted, approved, rejected, returned or timed-out.
    handed_in: object = None
    submitted: float | None = None

    @property
    def parameters(self):
        return dict(parse_qsl(urlsplit(self.url).query))


@dataclass(frozen=True)
class Payment:
    kind: str  # reward or bonus
    submission: str
    participant: str
    cents: int
    cost: int  # With fees and tax.


@dataclass(frozen=True)
class Books:
    payments: tuple[Payment, ...]
    charged: int
    locked: int
    available: int
    offered: int  # Places ever published, on all listings.
    takeable: int  # Places on sale right now.
    unpaid: tuple[str, ...]  # Submitted, and not yet reviewed.

    def paid(self, by="participant", kind=None):
        """Cents received by each participant, or by each submission."""
        totals = Counter()
        for payment in self.payments:
            if kind in (None, payment.kind):
                totals[getattr(payment, by)] += payment.cents
        return dict(totals)


class StandIn:
    """Time is simulated: it moves `tick` seconds with each API request, and with `advance`.

    What is new stays out of lists for `lag` seconds. Nobody times out unless a test says so.
    """

    def __init__(self, funds=100_000, faults=None, lag=0, tick=5):
        self.funds, self.faults, self.lag, self.tick = funds, faults or Faults(), lag, tick
        self.now = 1_800_000_000
        self.visits, self.payments, self.calls = [], [], []
        self.lock, self.serial, self.interruptions = threading.RLock(), itertools.count(1), {}
        self.server = Server(self._respond)
        self.url = f"http://127.0.0.1:{self.server.port}"
        # Another site than 127.0.0.1, as browsers see it.
        self.site = f"http://localhost:{self.server.port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.server.stop()

    def advance(self, seconds):
        with self.lock:
            self.now += seconds
            for visit in self.visits:
                if visit.status == "submitted" and self.now >= self._approval_time(visit):
                    self._approve(visit)

    def before(self, operation, interruption):
        """Run `interruption` once, just before the next such request is served: a staged race."""
        self.interruptions[operation] = interruption

    def books(self):
        with self.lock:
            charged, locked = sum(payment.cost for payment in self.payments), self._locked()
            unpaid = tuple(v.submission for v in self.visits if v.status == "submitted")
            available = self.funds - charged - locked
            return Books(tuple(self.payments), charged, locked, available, *self._places(), unpaid)

    def accept(self, participant):
        """Take a place, if one is on sale to this participant."""
        with self.lock:
            visit = self._accept(participant, page=f"{self.site}/work/{len(self.visits)}")
            if visit:
                self.visits.append(visit)
            return visit

    def submit(self, visit, url=None, fields=None):
        """Follow a redirect to `url`, or post `fields` there; without one, hand in no code."""
        if url is None:
            with self.lock:
                return self._hand_in(visit, None)
        target = urlsplit(url)
        assert f"{target.scheme}://{target.netloc}" in (self.url, self.site), url
        with closing(HTTPConnection("127.0.0.1", self.server.port)) as connection:
            connection.request(
                "POST" if fields else "GET",
                f"{target.path}?{target.query}",
                urlencode(fields) if fields else None,
                {"Cookie": f"visit={visit.page.rpartition('/')[2]}"},
            )
            return connection.getresponse().status == 200

    def abandon(self, visit, timed_out=False):
        with self.lock:
            assert visit.status == "working"
            visit.status = "timed-out" if timed_out else "returned"

    def _hand_in(self, visit, what):
        if visit is None or visit.status != "working":
            return False
        visit.status, visit.handed_in, visit.submitted = "submitted", what, self.now
        return True

    def _need(self, cents):
        if cents > self.books().available:
            raise ApiError(*self.NO_FUNDS)

    def _listed(self, created):
        return self.now >= created + self.lag

    def _respond(self, request):
        operation = self._operation(request)
        if operation is None:
            with self.lock:
                return self._worker_site(request)
        if interruption := self.interruptions.pop(operation, None):
            interruption()
        with self.lock:
            self.advance(self.tick)
            fault = self.faults.draw(operation)
            reply = None
            if fault not in ("throttle", "error", "drop"):
                reply = self._api(operation, request)
            if fault in ("throttle", "error", "error_after"):
                reply = self._error(*(self.THROTTLED if fault == "throttle" else self.BROKEN))
            if fault == "duplicate":
                for name in set(reply.body) & {"results", "HITs", "Assignments", "BonusPayments"}:
                    reply.body[name] = reply.body[name] * 2
            self.calls.append((operation, request, reply))
            if fault in ("drop", "drop_after"):
                return None
            headers = {"Content-Type": self.JSON, "Date": formatdate(self.now, usegmt=True)}
            return Reply(reply.status, json.dumps(reply.body), headers)

    def _worker_site(self, request):
        if request.path.startswith("/work/"):
            number = int(request.path.rpartition("/")[2])
            reply = self._start_page(self.visits[number].url)
            reply.headers["Set-Cookie"] = f"visit={number}; Path=/; {self.COOKIE}"
            return reply
        cookie = SimpleCookie(request.headers.get("Cookie", "")).get("visit")
        return self._worker_request(request, self.visits[int(cookie.value)] if cookie else None)


def page(status, markup):
    document = f"<!doctype html><title>Stand-in</title>{markup}"
    return Reply(status, document, {"Content-Type": "text/html; charset=utf-8"})


def outcome(submitted):
    return page(200, "<h1>Submitted</h1>") if submitted else page(400, "<h1>Not submitted</h1>")


def reachable(url):
    """The real services want HTTPS; a stand-in also takes this machine."""
    parts = urlsplit(url)
    return parts.scheme == "https" or parts.hostname in ("127.0.0.1", "localhost")
