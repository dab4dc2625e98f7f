"""Prolific: a listing is one study, with repeat submissions, manual review and growing places."""

import math
import os
import re
from collections import Counter
from collections.abc import Collection, Mapping

from annotation.channels import prolific_study as studies
from annotation.channels.addresses import configured_origin
from annotation.channels.errors import NotHeld, Refused, pay_once, read_again
from annotation.channels.marketplace import (
    Balance,
    Finish,
    Listing,
    Marketplace,
    Status,
    Submission,
    Survey,
    Visitor,
    decimal_amount,
)
from annotation.channels.prolific_api import Api, Json, setting

API, APP = "https://api.prolific.com", "https://app.prolific.com"
# Any other status counts as working, which keeps its money reserved.
STATUSES = {
    "AWAITING REVIEW": Status.SUBMITTED,
    "APPROVED": Status.APPROVED,
    "PARTIALLY APPROVED": Status.APPROVED,
    "REJECTED": Status.REJECTED,
    "RETURNED": Status.GONE,
    "TIMED-OUT": Status.GONE,
    "SCREENED OUT": Status.GONE,
}
MANY_PLACES = 1000


class Prolific(Marketplace):
    title = "Prolific"
    shortest_rejection = 100
    rejection_frees_place = True
    least_hourly = {"USD": 800, "GBP": 600}
    needs = ("PROLIFIC_API_TOKEN", "PROLIFIC_WORKSPACE_ID", "PROLIFIC_PROJECT_ID")

    def __init__(self) -> None:
        url = os.environ.get("POSER_PROLIFIC_URL") or API
        self.endpoint = configured_origin("POSER_PROLIFIC_URL", url)
        self.site = APP if self.endpoint == API else self.endpoint
        # Browsers apply form-action to the redirect that follows a form, too.
        self.form_actions = (self.site,)
        self.api = Api(self.endpoint)

    def balance(self) -> Balance:
        funds = self.api.get(f"workspaces/{setting('PROLIFIC_WORKSPACE_ID')}/balance/")
        return Balance(funds["available_balance"], funds["currency_code"])

    def price(self, cents: int) -> int:
        # Whether fees are rounded on each payment or on the total is undocumented: cover both.
        def each_of(places: int) -> int:
            order = {"reward": cents, "total_available_places": places}
            quote = read_again(lambda: self.api.post("study-cost-calculator/", **order))
            return math.ceil(quote["total_cost"] / places)

        return max(each_of(1), each_of(MANY_PLACES))

    def charged(self, listing: Listing) -> int:
        study = studies.find(self.api, listing)
        if study is None:
            return 0
        cost = self.api.get(f"studies/{study['id']}/cost/")
        parts = ("rewards", "fees", "tax")
        return round(sum(cost[kind][p]["amount"] for kind in ("rewards", "bonuses") for p in parts))

    def offer(self, listing: Listing, places: int) -> str:
        self.check_url(listing.url)
        study = studies.find_or_draft(self.api, listing)
        study = studies.converge(self.api, study, lambda now: studies.towards_sale(now, places))
        if studies.is_stopped(study):
            raise Refused("This listing was stopped for good.")
        return study["id"]

    def pause(self, listing: Listing) -> None:
        if study := studies.find(self.api, listing):
            studies.converge(self.api, study, studies.towards_pause)

    def stop(self, listing: Listing) -> None:
        studies.converge(self.api, studies.find_or_draft(self.api, listing), studies.towards_stop)

    def survey(self, listing: Listing, settled: Collection[str] = ()) -> Survey:
        # The study is read first: if it was closed then, the rows cannot miss a late starter.
        study = studies.find(self.api, listing)
        if study is None or study["status"] == studies.DRAFT:
            return Survey(closed=study is not None and studies.is_stopped(study))
        found = [
            _neutral(row, row["participant_id"], row.get("study_code"))
            for row in self.api.pages("submissions/", study=study["id"], ordering="started_at")
        ]
        count = Counter(each.status for each in found)
        offered = int(study["total_available_places"])
        free = offered - count[Status.WORKING] - count[Status.SUBMITTED] - count[Status.APPROVED]
        closed = studies.is_stopped(study) and study["status"] == "COMPLETED"
        return Survey(
            submissions=tuple(each for each in found if each.id not in settled),
            offered=offered,
            open=0 if closed else max(free, 0),
            working=count[Status.WORKING],
            on_sale=study["status"] == "ACTIVE" and free > 0,
            closed=closed,
            halted=study["status"] in ("AWAITING REVIEW", "COMPLETED")
            and free > 0
            and not studies.is_stopped(study),
        )

    def verify(self, listing: Listing, parameters: Mapping[str, str]) -> Visitor:
        stranger = NotHeld("Prolific does not know this link. Open the study from Prolific.")
        try:
            row = self.api.get(_path(parameters.get("SESSION_ID", "")))
        except Refused:
            raise stranger from None
        study_id = listing.reference or (studies.find(self.api, listing) or {}).get("id")
        claimed = parameters.get("PROLIFIC_PID"), parameters.get("STUDY_ID")
        if row["study_id"] != study_id or claimed != (row["participant"], study_id):
            raise stranger
        if row["status"] not in ("RESERVED", "ACTIVE"):
            raise NotHeld("This task has been handed in, returned or timed out on Prolific.")
        return Visitor(row["id"], row["participant"], confirmed=True)

    def finish(self, listing: Listing, submission: str, receipt: str) -> Finish:
        # Only the study's code can be handed in; the verified submission id names the visit.
        code = studies.completion_code(listing)
        return Finish(f"{self.site}/submissions/complete?cc={code}", {}, code)

    def block(self, listing: Listing, participant: str) -> None:
        filters = studies.find_or_draft(self.api, listing).get("filters") or []
        groups = [f["selected_values"][0] for f in filters if f["filter_id"] == studies.BLOCKLIST]
        if not groups:
            raise Refused("The study's block list has been removed on Prolific.")
        members = f"participant-groups/{groups[0]}/participants/"
        self.api.post(members, participant_ids=[participant])

    def bonus(self, submission: str, participant: str, cents: int, reason: str, key: str) -> int:
        row = self.api.get(_path(submission))
        self._check_bonus(row["participant"], participant, cents)
        line = f"{submission},{decimal_amount(cents)}"
        order = self.api.post(
            "submissions/bonus-payments/", study_id=row["study_id"], csv_bonuses=line
        )
        cost = round(order["total_amount"])
        pay_once(lambda: self.api.post(f"bulk-bonus-payments/{order['id']}/pay/"))
        return cost

    def bonuses(self, submission: str) -> list[int]:
        return [round(paid) for paid in self.api.get(_path(submission)).get("bonus_payments", [])]

    def _submission(self, submission: str) -> Submission:
        row = self.api.get(_path(submission))
        return _neutral(row, row["participant"], row.get("entered_code"))

    def _approve(self, submission: str) -> Status:
        return self._transition(submission, action="APPROVE")

    def _reject(self, submission: str, reason: str) -> Status:
        return self._transition(
            submission, action="REJECT", message=reason, rejection_category="OTHER"
        )

    def _transition(self, submission: str, **change: str) -> Status:
        return _status(self.api.post(f"{_path(submission)}transition/", **change))


def _path(submission: str) -> str:
    # The id can come from a visitor, and must not steer a request that carries the token.
    if not re.fullmatch(r"[0-9A-Za-z]{1,64}", submission):
        raise Refused("That is not a Prolific submission id.")
    return f"submissions/{submission}/"


def _status(row: Json) -> Status:
    return STATUSES.get(row["status"], Status.WORKING)


def _neutral(row: Json, participant: str, code: str | None) -> Submission:
    receipt = code if code and code != "NOCODE" else ""
    return Submission(row["id"], participant, _status(row), receipt)
