"""What Poser needs from a paid crowd. Money is in whole cents of the account's currency.

An adapter remembers nothing. Every call but `bonus` may be repeated, killed or run twice at once.
"""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum

from annotation.channels.addresses import is_loopback, is_public_https
from annotation.channels.errors import NotFound, Refused


class Status(StrEnum):
    WORKING = "working"
    SUBMITTED = "submitted"
    APPROVED = "approved"
    REJECTED = "rejected"
    GONE = "gone"


@dataclass(frozen=True)
class Listing:
    """A fixed offer: new terms need a new key. The key is unique for ever, and not public."""

    key: str
    title: str
    description: str
    url: str
    reward: int
    minutes: int
    # Who may take it, on MTurk: a percentage, a count, and codes such as US or US-MN.
    approval_rate: int = 0
    approved_count: int = 0
    locales: tuple[str, ...] = ()
    # What `offer` returned. It saves a search, and may be lost.
    reference: str = ""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w-]{1,64}", self.key, re.ASCII):
            raise Refused("A listing's key is 1 to 64 letters, digits, hyphens or underscores.")
        if self.reward < 1 or self.minutes < 1:
            raise Refused("A task must pay at least a cent, and take at least a minute.")

    @property
    def name(self) -> str:
        return f"poser {self.key}"

    @property
    def allowed_minutes(self) -> int:
        return max(30, 6 * self.minutes)


@dataclass(frozen=True)
class Balance:
    cents: int
    currency: str


@dataclass(frozen=True)
class Submission:
    id: str
    participant: str
    status: Status
    receipt: str  # As handed in, so untrusted; empty if none was.


@dataclass(frozen=True)
class Survey:
    submissions: tuple[Submission, ...] = ()
    offered: int = 0  # The places that the marketplace shows; it can lag behind `offer`.
    open: int = 0  # Held by nobody, and takeable now or after the next `offer`.
    working: int = 0  # Held, whether or not the marketplace says by whom.
    on_sale: bool = False  # Someone could take a place right now.
    closed: bool = False  # Stopped, with no place left to take or still to appear.
    complete: bool = True  # If not, some submissions went unread, and count as `working`.
    halted: bool = False  # Someone has stopped it on the marketplace's own site.

    @property
    def outstanding(self) -> int:
        """How many places can still cost money. Until `closed`, more may be on their way."""
        submitted = sum(each.status is Status.SUBMITTED for each in self.submissions)
        return self.open + self.working + submitted


@dataclass(frozen=True)
class Visitor:
    submission: str
    participant: str
    confirmed: bool  # If not, both ids are mere claims until a submission bears them out.


@dataclass(frozen=True)
class Finish:
    """Send the browser to `url`: by a form POST of `fields`, or by a redirect if there are none."""

    url: str
    fields: Mapping[str, str]
    receipt: str  # What this visit's `Submission` will show.


class Marketplace(ABC):
    title: str
    endpoint: str
    notice = ""  # What a researcher should know before choosing it.
    frame_ancestors: tuple[str, ...] = ()
    form_actions: tuple[str, ...] = ()
    shortest_rejection = 1
    rejection_frees_place = False
    least_hourly: Mapping[str, int] = {}  # By currency.
    needs: tuple[str, ...] = ()  # Variables without which nothing can be published.

    @staticmethod
    def is_preview(parameters: Mapping[str, str]) -> bool:
        """Whether a visitor with these URL parameters is only looking."""
        return False

    def check_url(self, url: str) -> None:
        """Raise `Refused` unless workers could be sent to `url`. Makes no request."""
        if not (is_public_https(url) or (is_loopback(self.endpoint) and is_loopback(url))):
            raise Refused(f"{self.title} needs a public HTTPS address for workers, not {url!r}.")

    @abstractmethod
    def balance(self) -> Balance:
        """What is left to spend, after the funds held for places on offer."""

    @abstractmethod
    def price(self, cents: int) -> int:
        """The most that a reward or a bonus of `cents` costs, with fees and tax."""

    @abstractmethod
    def charged(self, listing: Listing) -> int:
        """What the listing has cost so far: approved work and bonuses, with fees and tax."""

    @abstractmethod
    def offer(self, listing: Listing, places: int) -> str:
        """Raise the total ever offered to `places`, and put all untaken ones on sale.

        So this also resumes after `pause`. After `stop` it is refused. If it raises, some of the
        places may be on sale. Returns the listing's reference.
        """

    @abstractmethod
    def pause(self, listing: Listing) -> None:
        """Take the places off sale. Call it at each poll: a new one can show up late."""

    @abstractmethod
    def stop(self, listing: Listing) -> None:
        """Take them off sale for good. Call it at each poll until the survey is `closed`.

        Go on approving meanwhile: a full study on Prolific closes only once it is reviewed.
        """

    @abstractmethod
    def survey(self, listing: Listing, settled: Collection[str] = ()) -> Survey:
        """Each submission once, less the approved or rejected ones whose ids are in `settled`."""

    @abstractmethod
    def verify(self, listing: Listing, parameters: Mapping[str, str]) -> Visitor | None:
        """Who came with these URL parameters: None for a preview, `NotHeld` without a place."""

    @abstractmethod
    def finish(self, listing: Listing, submission: str, receipt: str) -> Finish:
        """How a visitor hands in the task. Makes no request."""

    @abstractmethod
    def block(self, listing: Listing, participant: str) -> None:
        """Give them no more places on this listing, without telling or harming them."""

    @abstractmethod
    def bonus(self, submission: str, participant: str, cents: int, reason: str, key: str) -> int:
        """Pay a bonus, named by the unique `key`, and return its cost. Repeating it may pay again.

        Raises `BonusUnknown` if it may have been paid. Any other `MarketplaceError` means that
        this call paid nothing.
        """

    @abstractmethod
    def bonuses(self, submission: str) -> list[int]:
        """The bonuses on a submission, without fees. A new one can take minutes to show."""

    def approve(self, submission: str) -> bool:
        """Whether it is now approved, by this call or an earlier one."""
        return self._review(submission, lambda: self._approve(submission)) is Status.APPROVED

    def reject(self, submission: str, reason: str) -> bool:
        """Whether it is now rejected, by this call or an earlier one."""
        self.check_rejection(reason)
        return self._review(submission, lambda: self._reject(submission, reason)) is Status.REJECTED

    def check_rejection(self, reason: str) -> None:
        if len(reason.strip()) < self.shortest_rejection:
            raise Refused(
                f"{self.title} needs a reason of {self.shortest_rejection} or more characters"
                f" for a rejection; this one has {len(reason.strip())}."
            )

    def _review(self, submission: str, decide: Callable[[], Status]) -> Status:
        # A refusal's wording is undocumented, so the submission's state says what it meant.
        try:
            return decide()
        except Refused:
            try:
                status = self._submission(submission).status
            except NotFound:
                return Status.GONE
            if status is Status.SUBMITTED:
                raise
            return status

    def _check_bonus(self, submitter: str, participant: str, cents: int) -> None:
        if cents < 1:
            raise Refused("A bonus must be at least a cent.")
        if submitter != participant:
            raise Refused("That submission belongs to another participant.")

    @abstractmethod
    def _submission(self, submission: str) -> Submission: ...

    @abstractmethod
    def _approve(self, submission: str) -> Status: ...

    @abstractmethod
    def _reject(self, submission: str, reason: str) -> Status: ...


def decimal_amount(cents: int) -> str:
    return f"{cents // 100}.{cents % 100:02}"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
