"""MTurk: ExternalQuestion HITs that frame the worker's page.

A submission's id is `HIT:assignment`. It passes to the next worker when a HIT is abandoned, so
only the participant and the receipt together say whose visit was submitted.
"""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from decimal import Decimal
from xml.etree import ElementTree

from annotation.channels import mturk_hits as hits
from annotation.channels.addresses import configured_origin
from annotation.channels.errors import NotHeld, Refused, TryLater, pay_once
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
    digest,
)
from annotation.channels.mturk_api import CLOSURE, Api, Json

# The API, the origin that takes the form, and the origin that frames the page.
SITES = {
    "sandbox": (
        "https://mturk-requester-sandbox.us-east-1.amazonaws.com",
        "https://workersandbox.mturk.com",
        "https://workersandbox.mturk.com",
    ),
    "live": (
        "https://mturk-requester.us-east-1.amazonaws.com",
        "https://www.mturk.com",
        "https://worker.mturk.com",
    ),
}
PREVIEW = "ASSIGNMENT_ID_NOT_AVAILABLE"
FEE_PERCENT = 20


class MTurk(Marketplace):
    title = "MTurk"
    notice = CLOSURE

    def __init__(self) -> None:
        choice = os.environ.get("POSER_MTURK_ENDPOINT") or "sandbox"
        if choice in SITES:
            self.endpoint, self.site, framer = SITES[choice]
        else:
            self.endpoint = configured_origin("POSER_MTURK_ENDPOINT", choice)
            worker_site = os.environ.get("POSER_MTURK_WORKER_SITE", "")
            self.site = framer = configured_origin("POSER_MTURK_WORKER_SITE", worker_site)
        self.frame_ancestors = (framer,)
        self.form_actions = tuple(dict.fromkeys([self.site, framer]))
        self.api = Api(self.endpoint)

    @staticmethod
    def is_preview(parameters: Mapping[str, str]) -> bool:
        return parameters.get("assignmentId") == PREVIEW

    def balance(self) -> Balance:
        return Balance(_cents(self.api.read("get_account_balance")["AvailableBalance"]), "USD")

    def price(self, cents: int) -> int:
        return cents + (cents * FEE_PERCENT + 99) // 100

    def charged(self, listing: Listing) -> int:
        # MTurk reports no charges, so they are worked out from its published fee.
        survey = self.survey(listing)
        if not survey.complete:
            raise TryLater("MTurk did not list every assignment.")
        paid = [listing.reward for each in survey.submissions if each.status is Status.APPROVED]
        paid += [cents for each in survey.submissions for cents in self.bonuses(each.id)]
        return sum(map(self.price, paid))

    def offer(self, listing: Listing, places: int) -> str:
        self.check_url(listing.url)
        home = hits.anchor(self.api, listing)
        found, posted = hits.listed(self.api, listing, home)
        made = []
        if not home.stopped:
            hits.put_back(self.api, found, home.now)
            if places > posted:
                made = hits.post(self.api, listing, home, range(posted + 1, places + 1))
            # A stop may have come meanwhile, and missed what was just put on sale.
            home = hits.anchor(self.api, replace(listing, reference=home.id))
        if home.stopped:
            hits.take_down(self.api, made + hits.listed(self.api, listing, home)[0], home.now)
            raise Refused("This listing was stopped for good.")
        return home.id

    def pause(self, listing: Listing) -> None:
        home = hits.anchor(self.api, listing)
        hits.take_down(self.api, hits.listed(self.api, listing, home)[0], home.now)

    def stop(self, listing: Listing) -> None:
        home = hits.anchor(self.api, listing)
        hits.mark_stopped(self.api, home)
        self.pause(replace(listing, reference=home.id))

    def survey(self, listing: Listing, settled: Collection[str] = ()) -> Survey:
        home = hits.anchor(self.api, listing)
        found, posted = hits.listed(self.api, listing, home)
        skipped = {submission.partition(":")[0] for submission in settled}
        submissions, free, working, complete = [], 0, 0, True
        for hit in (hit for hit in found if hit["HITId"] not in skipped):
            if hits.unsubmitted(hit):
                free += hit["NumberOfAssignmentsAvailable"]
                working += hit["NumberOfAssignmentsPending"]
                continue
            # One request a HIT can meet a throttle; what was read by then is still of use.
            try:
                rows = self._assignments(hit) if complete else []
            except TryLater:
                rows, complete = [], False
            if rows:
                submissions.append(_neutral(rows[0]))
            elif complete and hits.long_over(listing, hit, home.now):
                free += 1
            else:
                working += 1
        ends = [hit["Expiration"] for hit in found if hits.unsubmitted(hit)]
        closed = bool(home.stopped and max([home.stopped, *ends]) + hits.LONGEST_LAG <= home.now)
        on_sale = any(
            hit["NumberOfAssignmentsAvailable"] and hit["Expiration"] > home.now for hit in found
        )
        return Survey(
            tuple(submissions), posted, 0 if closed else free, working, on_sale, closed, complete
        )

    def verify(self, listing: Listing, parameters: Mapping[str, str]) -> Visitor | None:
        if self.is_preview(parameters):
            return None
        stranger = NotHeld("MTurk does not know this link. Accept the HIT on MTurk.")
        claims = [parameters.get(name, "") for name in ("hitId", "assignmentId", "workerId")]
        if not all(re.fullmatch(r"[A-Z0-9]{1,64}", claim) for claim in claims):
            raise stranger
        hit_id, assignment, worker = claims
        try:
            hit = self.api.read("get_hit", HITId=hit_id)["HIT"]
        except Refused:
            raise stranger from None
        if not hits.number(listing, hit):
            raise stranger
        if not hit["NumberOfAssignmentsPending"]:
            raise NotHeld("This HIT has been submitted, returned or timed out on MTurk.")
        return Visitor(f"{hit_id}:{assignment}", worker, confirmed=False)

    def finish(self, listing: Listing, submission: str, receipt: str) -> Finish:
        fields = {"assignmentId": _assignment(submission), "receipt": receipt}
        return Finish(f"{self.site}/mturk/externalSubmit", fields, receipt)

    def block(self, listing: Listing, participant: str) -> None:
        self.api.send(
            "associate_qualification_with_worker",
            QualificationTypeId=hits.anchor(self.api, listing).id,
            WorkerId=participant,
            IntegerValue=1,
            SendNotification=False,
        )

    def bonus(self, submission: str, participant: str, cents: int, reason: str, key: str) -> int:
        self._check_bonus(self._submission(submission).participant, participant, cents)
        token = digest(f"bonus {submission} {key}")
        # The token is forgotten after a day; its start, kept in the reason, is not.
        tag = f"[{token[:10]}]"
        if not any(row.get("Reason", "").endswith(tag) for row in self._bonuses(submission)):
            request = {
                "WorkerId": participant,
                "AssignmentId": _assignment(submission),
                "BonusAmount": decimal_amount(cents),
                "Reason": f"{reason} {tag}",
                "UniqueRequestToken": token,
            }
            try:
                pay_once(lambda: self.api.send("send_bonus", **request))
            except Refused as error:
                if not re.search("DuplicateRequest|already been used", str(error)):
                    raise
        return self.price(cents)

    def bonuses(self, submission: str) -> list[int]:
        return [_cents(row["BonusAmount"]) for row in self._bonuses(submission)]

    def _bonuses(self, submission: str) -> list[Json]:
        which = {"AssignmentId": _assignment(submission)}
        rows = self.api.pages("list_bonus_payments", "BonusPayments", **which)
        return list({repr(row): row for row in rows}.values())

    def _assignments(self, hit: Json) -> list[Json]:
        return list(self.api.pages("list_assignments_for_hit", "Assignments", HITId=hit["HITId"]))

    def _submission(self, submission: str) -> Submission:
        reply = self.api.read("get_assignment", AssignmentId=_assignment(submission))
        return _neutral(reply["Assignment"])

    def _approve(self, submission: str) -> Status:
        self.api.send("approve_assignment", AssignmentId=_assignment(submission))
        return Status.APPROVED

    def _reject(self, submission: str, reason: str) -> Status:
        assignment = _assignment(submission)
        self.api.send("reject_assignment", AssignmentId=assignment, RequesterFeedback=reason)
        return Status.REJECTED


def _assignment(submission: str) -> str:
    return submission.rpartition(":")[2]


def _cents(dollars: str) -> int:
    return int(Decimal(dollars) * 100)


def _neutral(row: Json) -> Submission:
    try:
        answers = ElementTree.fromstring(row.get("Answer", "")).findall("{*}Answer")
    except ElementTree.ParseError:
        answers = []
    fields = {a.findtext("{*}QuestionIdentifier"): a.findtext("{*}FreeText") for a in answers}
    return Submission(
        f"{row['HITId']}:{row['AssignmentId']}",
        row["WorkerId"],
        Status(row["AssignmentStatus"].lower()),
        fields.get("receipt") or "",
    )
