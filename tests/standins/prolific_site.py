"""The Prolific stand-in's participants, studies and money.

The fee is a share of the amount, and VAT a share of the fee. Each is rounded half up to a cent on
every payment; with `round_totals`, on a study's rewards taken together. Funds are locked for every
place that can still be taken or approved. A bonus is charged at once, but shown only after `lag`.
"""

from decimal import ROUND_HALF_UP, Decimal

from tests.standins.base import DAY, Payment, StandIn, Visit, outcome, page
from tests.standins.server import Reply

TOKEN, WORKSPACE, PROJECT = "stand-in-secret-token", "a" * 24, "b" * 24


def share(cents, percent):
    return int((cents * Decimal(percent) / 100).quantize(Decimal(1), ROUND_HALF_UP))


class ProlificSite(StandIn):
    name = "prolific"
    JSON, COOKIE = "application/json", "SameSite=Lax"
    THROTTLED, BROKEN = (429, "Too many requests."), (503, "Unavailable.")
    NO_FUNDS = (400, "Insufficient funds in the workspace.")

    def __init__(
        self, page_size=100, fee="33.3", vat="0", currency="USD", round_totals=False, **options
    ):
        self.page_size, self.fee, self.vat, self.currency = page_size, fee, vat, currency
        self.round_totals = round_totals
        self.studies, self.groups, self.orders, self.bonus_rows = {}, {}, {}, []
        super().__init__(**options)
        # The adapter finishes at the API's own origin, so the participant's cookie lives there.
        self.site = self.url = f"http://localhost:{self.server.port}"
        self.environment = {
            "POSER_PROLIFIC_URL": self.url,
            "PROLIFIC_API_TOKEN": TOKEN,
            "PROLIFIC_WORKSPACE_ID": WORKSPACE,
            "PROLIFIC_PROJECT_ID": PROJECT,
        }

    def participant(self, number):
        return f"f{number:023x}"

    def preview(self):
        """Prolific shows participants nothing of the page before they take a place."""
        return None

    # Participants

    def _accept(self, participant, page):
        for study in filter(self._on_sale, self.studies.values()):
            blocked = [
                member
                for rule in study.get("filters") or []
                if rule["filter_id"] == "participant_group_blocklist"
                for group in rule["selected_values"]
                for member in self.groups[group]["members"]
            ]
            most = study.get("submissions_config", {}).get("max_submissions_per_participant", 1)
            own = [visit.status for visit in study["_visits"] if visit.participant == participant]
            if participant in blocked or "working" in own or 0 < most <= len(own):
                continue
            submission, url = self._id(), study["external_study_url"]
            values = {
                "PROLIFIC_PID": participant,
                "STUDY_ID": study["id"],
                "SESSION_ID": submission,
            }
            for name, value in values.items():
                url = url.replace(f"{{{{%{name}%}}}}", value)
            study["_visits"].append(Visit(participant, submission, url, page, study, self.now))
            return study["_visits"][-1]
        return None

    def _start_page(self, url):
        return Reply(302, headers={"Location": url})

    def _worker_request(self, request, visit):
        if (request.method, request.path) != ("GET", "/submissions/complete"):
            return page(404, "Not found")
        return outcome(self._hand_in(visit, request.query.get("cc")))

    def _hand_in(self, visit, what):
        if not super()._hand_in(visit, what or "NOCODE"):
            return False
        for code in visit.task["completion_codes"]:
            if code["code"] == what and {"action": "AUTOMATICALLY_APPROVE"} in code["actions"]:
                self._approve(visit)
        return True

    # Places and money

    def _count(self, study, *statuses):
        return sum(visit.status in statuses for visit in study["_visits"])

    def _free(self, study):
        taken = self._count(study, "working", "submitted", "approved")
        return study["total_available_places"] - taken

    def _on_sale(self, study):
        return self._free(study) if study["_state"] == "ACTIVE" else 0

    def _status(self, study):
        running = study["_state"] in ("ACTIVE", "PAUSED")
        if running and not self._free(study) and not self._count(study, "working"):
            return "AWAITING REVIEW" if self._count(study, "submitted") else "COMPLETED"
        return study["_state"]

    def _places(self):
        published = [study for study in self.studies.values() if study["_state"] != "UNPUBLISHED"]
        offered = sum(study["total_available_places"] for study in published)
        return offered, sum(map(self._on_sale, published))

    def _parts(self, cents, places=1):
        """The amount, the fee and the VAT."""
        cents, places = (cents * places, 1) if self.round_totals else (cents, places)
        fee = share(cents, self.fee)
        return [part * places for part in (cents, fee, share(fee, self.vat))]

    def _further_cost(self, study, places):
        paid, reward = self._count(study, "approved"), study["reward"]
        return sum(self._parts(reward, paid + places)) - sum(self._parts(reward, paid))

    def _lock_for(self, study):
        free = self._free(study) if study["_state"] in ("ACTIVE", "PAUSED") else 0
        return self._further_cost(study, free + self._count(study, "working", "submitted"))

    def _locked(self):
        return sum(map(self._lock_for, self.studies.values()))

    def _approval_time(self, visit):
        return visit.submitted + 21 * DAY

    def _approve(self, visit):
        reward, cost = visit.task["reward"], self._further_cost(visit.task, 1)
        visit.status = "approved"
        self.payments.append(Payment("reward", visit.submission, visit.participant, reward, cost))

    def _id(self):
        return f"{next(self.serial):024x}"
