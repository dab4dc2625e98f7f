"""The MTurk stand-in's workers, HITs and money.

The fee is 20% of each reward and bonus, rounded up to a cent, and 40% of a reward on a HIT of ten
or more assignments. Funds are held for every assignment that can still be taken or approved.
"""

import html
import os
from decimal import Decimal
from urllib.parse import parse_qsl, urlencode

from tests.standins.base import DAY, Payment, StandIn, Visit, outcome, page

KEY_ID, SECRET = "STANDINKEYID", "stand-in-secret-key"
# A worker's system qualifications (approval rate, approved count, locale), unless in `profiles`.
PROFILE = {"000000000000000000L0": 99, "00000000000000000040": 5000, "00000000000000000071": "US"}
HANDED_IN = ("submitted", "approved", "rejected")


def cents(dollars):
    return int(Decimal(dollars) * 100)


class MTurkSite(StandIn):
    name = "mturk"
    JSON, COOKIE = "application/x-amz-json-1.1", "SameSite=None; Secure"
    THROTTLED, BROKEN = ("ThrottlingException", "Rate exceeded"), ("ServiceFault", "Try again.")
    NO_FUNDS = ("InsufficientFunds", "The account cannot pay for this.")

    def __init__(self, page_size=100, **options):
        self.page_size = page_size
        self.hits, self.hit_types, self.qualifications, self.tokens = {}, {}, {}, {}
        self.profiles, self.bonus_rows, self.notified = {}, [], []
        super().__init__(**options)
        self.environment = {
            "POSER_MTURK_ENDPOINT": self.url,
            "POSER_MTURK_WORKER_SITE": self.site,
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def participant(self, number):
        return f"AWORKER{number:06}"

    def preview(self):
        """The URL that a browsing worker's frame shows; `site`/preview frames it."""
        with self.lock:
            hit = next(filter(self._on_sale, self.hits.values()), None)
            return hit and self._url(hit, assignmentId="ASSIGNMENT_ID_NOT_AVAILABLE")

    # Workers

    def _accept(self, participant, page):
        for hit in filter(self._on_sale, self.hits.values()):
            holders = self._holders(hit)
            if self._qualifies(participant, hit) and all(
                visit.participant != participant for visit in holders
            ):
                # An abandoned assignment's id passes to the next worker.
                taken = {visit.parameters["assignmentId"] for visit in holders}
                ids = (f"{hit['HITId']}A{slot}" for slot in range(hit["MaxAssignments"]))
                assignment = next(each for each in ids if each not in taken)
                url = self._url(
                    hit, assignmentId=assignment, workerId=participant, turkSubmitTo=self.site
                )
                visit = Visit(participant, f"{hit['HITId']}:{assignment}", url, page, hit, self.now)
                hit["visits"].append(visit)
                return visit
        return None

    def _qualifies(self, worker, hit):
        held = PROFILE | self.profiles.get(worker, {})
        for rule in hit["QualificationRequirements"]:
            value = held.get(rule["QualificationTypeId"])
            match rule["Comparator"]:
                case "DoesNotExist" if value is None:
                    pass
                case "GreaterThanOrEqualTo" if value >= rule["IntegerValues"][0]:
                    pass
                case "In" if value in ["-".join(at.values()) for at in rule["LocaleValues"]]:
                    pass
                case _:
                    return False
        return True

    def _url(self, hit, **parameters):
        query = urlencode({"hitId": hit["HITId"], **parameters})
        return hit["url"] + ("&" if "?" in hit["url"] else "?") + query

    def _start_page(self, url):
        size = "position:fixed;inset:0;width:100%;height:100%;border:0"
        return page(200, f'<iframe title="HIT" style="{size}" src="{html.escape(url)}"></iframe>')

    def _worker_request(self, request, visit):
        if request.path == "/preview" and self.preview():
            return self._start_page(self.preview())
        if (request.method, request.path) != ("POST", "/mturk/externalSubmit"):
            return page(404, "Not found")
        fields = dict(parse_qsl(request.body.decode()))
        assignment = fields.pop("assignmentId", None)
        mine = visit and visit.parameters["assignmentId"] == assignment
        return outcome(mine and fields and self._hand_in(visit, fields))

    # Places and money

    def _holders(self, hit, statuses=("working", *HANDED_IN)):
        return [visit for visit in hit["visits"] if visit.status in statuses]

    def _free(self, hit):
        return hit["MaxAssignments"] - len(self._holders(hit))

    def _on_sale(self, hit):
        return self._free(hit) if hit["Expiration"] > self.now else 0

    def _places(self):
        hits = self.hits.values()
        return sum(hit["MaxAssignments"] for hit in hits), sum(map(self._on_sale, hits))

    def _locked(self):
        return sum(
            hit["cost"] * (self._on_sale(hit) + len(self._holders(hit, ("working", "submitted"))))
            for hit in self.hits.values()
        )

    def _approval_time(self, visit):
        return visit.submitted + visit.task.get("AutoApprovalDelayInSeconds", 30 * DAY)

    def _approve(self, visit):
        visit.status = "approved"
        reward, cost = cents(visit.task["Reward"]), visit.task["cost"]
        self.payments.append(Payment("reward", visit.submission, visit.participant, reward, cost))
