"""A stand-in for Prolific's API."""

import json
import math
import re
from datetime import UTC, datetime
from decimal import Decimal

from tests.standins.base import ApiError, Payment, reachable
from tests.standins.prolific_site import PROJECT, TOKEN, WORKSPACE, ProlificSite
from tests.standins.server import Reply

ROUTES = {
    "GET workspaces/{id}/balance/": "_balance",
    "POST study-cost-calculator/": "_calculate",
    "GET participant-groups/": "_list_groups",
    "POST participant-groups/": "_create_group",
    "POST participant-groups/{id}/participants/": "_add_members",
    "GET projects/{id}/studies/": "_list_studies",
    "POST studies/": "_create_study",
    "GET studies/{id}/": "_get_study",
    "PATCH studies/{id}/": "_update_study",
    "DELETE studies/{id}/": "_delete_study",
    "POST studies/{id}/transition/": "_move_study",
    "GET studies/{id}/cost/": "_study_cost",
    "GET submissions/": "_list_submissions",
    "GET submissions/{id}/": "_get_submission",
    "POST submissions/{id}/transition/": "_review",
    "POST submissions/bonus-payments/": "_order_bonus",
    "POST bulk-bonus-payments/{id}/pay/": "_pay_bonus",
}
CREATED = ("_create_group", "_create_study", "_order_bonus")
TRANSITIONS = {
    ("UNPUBLISHED", "PUBLISH"): "ACTIVE",
    ("ACTIVE", "PAUSE"): "PAUSED",
    ("PAUSED", "START"): "ACTIVE",
    ("ACTIVE", "STOP"): "COMPLETED",
    ("PAUSED", "STOP"): "COMPLETED",
}
STATUSES = {"working": "ACTIVE", "submitted": "AWAITING REVIEW"}
ID = r"(?<=/)[0-9a-f]{24}(?=/)"


def require(condition, message, status=400):
    if not condition:
        raise ApiError(status, message)


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


class ProlificStandIn(ProlificSite):
    def _operation(self, request):
        if request.path.startswith("/api/v1/"):
            return f"{request.method} {re.sub(ID, '{id}', request.path).removeprefix('/api/v1/')}"
        return None

    def _api(self, operation, request):
        try:
            credential = request.headers.get("Authorization")
            require(credential == f"Token {TOKEN}", f"Not valid: {credential}", 401)
            require(operation in ROUTES, "Not found.", 404)
            route, given = ROUTES[operation], request.query | json.loads(request.body or "{}")
            body = getattr(self, route)(*re.findall(ID, request.path), **given)
        except ApiError as error:
            return self._error(*error.args)
        return Reply(201 if route in CREATED else 202 if route == "_pay_bonus" else 200, body)

    def _error(self, status, message):
        detail = {"status": status, "error_code": status, "title": "Error", "detail": message}
        return Reply(status, {"error": detail})

    def _page(self, rows, page=1, page_size=20):
        page, size = int(page), min(int(page_size), self.page_size)
        require(page == 1 or (page - 1) * size < len(rows), "Invalid page.", 404)
        following = f"{self.url}/?page={page + 1}" if page * size < len(rows) else None
        rows = rows[(page - 1) * size : page * size]
        return {"results": rows, "_links": {"next": {"href": following}}}

    def _find(self, table, key):
        require(key in table, "Not found.", 404)
        return table[key]

    def _visit(self, submission):
        return self._find({visit.submission: visit for visit in self.visits}, submission)

    def _row(self, visit):
        return {
            "id": visit.submission,
            "status": STATUSES.get(visit.status, visit.status.upper()),
            "started_at": stamp(visit.started),
        }

    def _shown_bonuses(self):
        return [(visit, cents) for visit, cents, when in self.bonus_rows if self._listed(when)]

    # The routes

    def _balance(self, workspace):
        require(workspace == WORKSPACE, "Not found.", 404)
        books = self.books()
        return {
            "currency_code": self.currency,
            "total_balance": books.available + books.locked,
            "available_balance": books.available,
        }

    def _calculate(self, reward, total_available_places):
        return {"total_cost": sum(self._parts(reward, total_available_places))}

    def _list_groups(self, workspace_id, active="true"):
        return {"results": [{"id": key, "name": it["name"]} for key, it in self.groups.items()]}

    def _create_group(self, name, workspace_id):
        require(workspace_id == WORKSPACE, "No such workspace.")
        key = self._id()
        self.groups[key] = {"name": name, "members": set()}
        return {"id": key, "name": name}

    def _add_members(self, key, participant_ids):
        members = self._find(self.groups, key)["members"]
        members.update(participant_ids)
        return {"results": [{"participant_id": member} for member in sorted(members)]}

    def _list_studies(self, project, ordering="-date_created", **paging):
        require(project == PROJECT, "Not found.", 404)
        fields = ("id", "name", "internal_name", "total_available_places", "reward")
        rows = [
            {name: study.get(name) for name in fields}
            | {"status": self._status(study), "date_created": stamp(study["_created"])}
            for study in reversed(self.studies.values())
            if self._listed(study["_created"])
        ]
        return self._page(rows, **paging)

    def _create_study(self, **study):
        minutes = study["estimated_completion_time"]
        least = 2 + 2 * minutes + 2 * math.sqrt(minutes)
        require(study.get("maximum_allowed_time", least) >= least, "Too little time is allowed.")
        require(reachable(study["external_study_url"]), "The study's URL is not valid.")
        require(study.get("completion_codes"), "A completion code is required.")
        require(study["total_available_places"] >= 1, "A study needs a place.")
        study |= {"id": self._id(), "_state": "UNPUBLISHED", "_created": self.now, "_visits": []}
        self.studies[study["id"]] = study
        return self._get_study(study["id"])

    def _get_study(self, key):
        study = self._find(self.studies, key)
        public = {name: value for name, value in study.items() if name[0] != "_"}
        return public | {"status": self._status(study)}

    def _change(self, study, changes):
        self._need(self._lock_for(study | changes) - self._lock_for(study))
        study.update(changes)
        return self._get_study(study["id"])

    def _update_study(self, key, **changes):
        study = self._find(self.studies, key)
        if study["_state"] != "UNPUBLISHED":
            require(set(changes) <= {"internal_name", "total_available_places"}, "It is published.")
            if "total_available_places" in changes:
                more = changes["total_available_places"] > study["total_available_places"]
                require(more, "Places can only be increased.")
                if self._status(study) != "PAUSED":
                    changes["_state"] = "ACTIVE"
        return self._change(study, changes)

    def _delete_study(self, key):
        require(self._find(self.studies, key)["_state"] == "UNPUBLISHED", "It is published.")
        del self.studies[key]
        return {}

    def _move_study(self, key, action):
        study = self._find(self.studies, key)
        move = self._status(study), action
        require(move in TRANSITIONS, f"A study that is {move[0]} cannot {action}.")
        return self._change(study, {"_state": TRANSITIONS[move]})

    def _study_cost(self, key):
        study = self._find(self.studies, key)
        rewards = [self._parts(study["reward"], self._count(study, "approved"))]
        bonuses = [self._parts(c) for visit, c in self._shown_bonuses() if visit.task is study]
        return {
            kind: {
                part: {"amount": sum(row[column] for row in rows), "currency": self.currency}
                for column, part in enumerate(["rewards", "fees", "tax"])
            }
            for kind, rows in {"rewards": rewards, "bonuses": bonuses}.items()
        }

    def _list_submissions(self, study, ordering="started_at", **paging):
        rows = [
            self._row(visit)
            | {"participant_id": visit.participant, "study_code": visit.handed_in}
            | {"has_siblings": False}
            for visit in self._find(self.studies, study)["_visits"]
        ]
        return self._page(rows, **paging)

    def _get_submission(self, key):
        visit = self._visit(key)
        return self._row(visit) | {
            "participant": visit.participant,
            "study_id": visit.task["id"],
            "entered_code": visit.handed_in,
            "bonus_payments": [cents for paid, cents in self._shown_bonuses() if paid is visit],
        }

    def _review(self, key, action, message="", rejection_category=None):
        visit, wanted = self._visit(key), {"APPROVE": "approved", "REJECT": "rejected"}[action]
        if action == "REJECT":
            require(len(message) >= 100 and rejection_category, "A rejection needs its reasons.")
        if visit.status != wanted:
            require(visit.status == "submitted", f"A submission that is {visit.status} stays so.")
            if action == "APPROVE":
                self._approve(visit)
            visit.status = wanted
        return self._row(visit) | {"participant": visit.participant, "study_id": visit.task["id"]}

    def _order_bonus(self, study_id, csv_bonuses):
        visits, lines = self._find(self.studies, study_id)["_visits"], []
        for line in csv_bonuses.splitlines():
            who, amount = line.split(",")
            found = [visit for visit in visits if who in (visit.submission, visit.participant)]
            require(found, f"{who} did not take part.")
            lines.append((found[0], int(Decimal(amount) * 100)))
        key = self._id()
        self.orders[key] = lines
        amount, fees, vat = map(sum, zip(*(self._parts(c) for _, c in lines), strict=True))
        total = amount + fees + vat
        return {"id": key, "amount": amount, "fees": fees, "vat": vat, "total_amount": total}

    def _pay_bonus(self, key):
        lines = self._find(self.orders, key)
        self._need(sum(sum(self._parts(cents)) for _, cents in lines))
        for visit, cents in lines:
            cost = sum(self._parts(cents))
            self.payments.append(Payment("bonus", visit.submission, visit.participant, cents, cost))
            self.bonus_rows.append((visit, cents, self.now))
        return "Accepted"
