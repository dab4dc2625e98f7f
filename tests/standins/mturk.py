"""A stand-in for MTurk's requester API."""

import json
from decimal import Decimal
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from tests.standins.base import DAY, ApiError, Payment, reachable
from tests.standins.mturk_site import HANDED_IN, KEY_ID, PROFILE, MTurkSite, cents
from tests.standins.server import Reply

SCHEMAS = "http://mechanicalturk.amazonaws.com/AWSMechanicalTurkDataSchemas"
QUESTION = f"{{{SCHEMAS}/2006-07-14/ExternalQuestion.xsd}}"


def with_fee(amount, percent=20):
    return amount + max(1, -(-amount * percent // 100))


def require(condition, message, code="InvalidParameterValue"):
    if not condition:
        raise ApiError(code, message)


class MTurkStandIn(MTurkSite):
    def _operation(self, request):
        return request.headers.get("X-Amz-Target", "").partition(".")[2] or None

    def _api(self, operation, request):
        signature = request.headers.get("Authorization", "")
        if f"Credential={KEY_ID}/" not in signature:
            return self._error("UnrecognizedClientException", f"Not valid: {signature}")
        try:
            return Reply(200, getattr(self, operation)(**json.loads(request.body)) or {})
        except ApiError as error:
            code, message = error.args
            return self._error("RequestError", message, TurkErrorCode=f"AWS.MechanicalTurk.{code}")

    def _error(self, kind, message, **more):
        status = 500 if kind == "ServiceFault" else 400
        return Reply(status, {"__type": kind, "Message": message, **more})

    def _page(self, name, rows, MaxResults=10, NextToken="0"):
        require(1 <= MaxResults <= 100, "MaxResults is from 1 to 100.")
        start = int(NextToken)
        rows = rows[start : start + min(MaxResults, self.page_size)]
        # A full page has a token even when it is the last.
        full = len(rows) == min(MaxResults, self.page_size)
        following = {"NextToken": str(start + len(rows))} if full else {}
        return {name: rows, "NumResults": len(rows), **following}

    def _check_token(self, token, code):
        require(len(token or "") <= 64, "The token is too long.")
        made, when = self.tokens.get(token, (None, 0))
        require(not token or self.now >= when + DAY, f"This request made {made}.", code)

    def _find(self, table, key, kind):
        require(key in table, f"{kind} {key} does not exist.", f"{kind}DoesNotExist")
        return table[key]

    def _handed_in(self, assignment):
        visits = {v.submission.partition(":")[2]: v for v in self.visits if v.status in HANDED_IN}
        return self._find(visits, assignment, "Assignment")

    def _hit(self, hit):
        return {name: value for name, value in hit.items() if name[0].isupper()} | {
            "NumberOfAssignmentsAvailable": self._free(hit),
            "NumberOfAssignmentsPending": len(self._holders(hit, ("working",))),
            "NumberOfAssignmentsCompleted": len(self._holders(hit, ("approved", "rejected"))),
        }

    def _assignment(self, visit):
        answers = "".join(
            f"<Answer><QuestionIdentifier>{escape(name)}</QuestionIdentifier>"
            f"<FreeText>{escape(value)}</FreeText></Answer>"
            for name, value in (visit.handed_in or {}).items()
        )
        namespace = f"{SCHEMAS}/2005-10-01/QuestionFormAnswers.xsd"
        document = f'<QuestionFormAnswers xmlns="{namespace}">{answers}</QuestionFormAnswers>'
        return {
            "AssignmentId": visit.submission.partition(":")[2],
            "WorkerId": visit.participant,
            "HITId": visit.task["HITId"],
            "AssignmentStatus": visit.status.title(),
            "Answer": document if answers else "",
        }

    # The operations, under their own names

    def GetAccountBalance(self):
        return {"AvailableBalance": f"{Decimal(self.books().available) / 100:.2f}"}

    def CreateQualificationType(self, **kind):
        names = [other["Name"] for other in self.qualifications.values()]
        message = "You have already created a QualificationType with this name."
        require(kind["Name"] not in names, message, "QualificationTypeAlreadyExists")
        kind |= {"QualificationTypeId": f"3QUAL{next(self.serial)}", "CreationTime": self.now}
        self.qualifications[kind["QualificationTypeId"]] = kind
        return {"QualificationType": kind}

    def GetQualificationType(self, QualificationTypeId):
        kind = self._find(self.qualifications, QualificationTypeId, "QualificationType")
        return {"QualificationType": kind}

    def UpdateQualificationType(self, QualificationTypeId, Description):
        reply = self.GetQualificationType(QualificationTypeId)
        reply["QualificationType"]["Description"] = Description
        return reply

    def ListQualificationTypes(self, MustBeRequestable, MustBeOwnedByCaller, Query, **paging):
        # A search matches any word, so it returns more than the name asked for.
        rows = [
            kind
            for kind in self.qualifications.values()
            if self._listed(kind["CreationTime"]) and set(Query.split()) & set(kind["Name"].split())
        ]
        return self._page("QualificationTypes", rows, **paging)

    def AssociateQualificationWithWorker(
        self, QualificationTypeId, WorkerId, IntegerValue=1, SendNotification=True
    ):
        self.GetQualificationType(QualificationTypeId)
        self.profiles.setdefault(WorkerId, {})[QualificationTypeId] = IntegerValue
        if SendNotification:
            self.notified.append(WorkerId)

    def CreateHITType(self, **terms):
        require(len(terms["Title"]) <= 128, "The title is over 128 characters.")
        require(len(terms["Description"]) <= 2000, "The description is over 2,000 characters.")
        require(30 <= terms["AssignmentDurationInSeconds"] <= 365 * DAY, "A bad duration.")
        require(terms.get("AutoApprovalDelayInSeconds", 0) <= 30 * DAY, "A bad approval delay.")
        for rule in terms.setdefault("QualificationRequirements", []):
            self._find(self.qualifications | PROFILE, rule["QualificationTypeId"], "Qualification")
        same = [key for key, other in self.hit_types.items() if other == terms]
        key = same[0] if same else f"3TYPE{next(self.serial)}"
        self.hit_types[key] = terms
        return {"HITTypeId": key}

    def CreateHITWithHITType(self, LifetimeInSeconds, UniqueRequestToken=None, **hit):
        self._check_token(UniqueRequestToken, "HitAlreadyExists")
        require(30 <= LifetimeInSeconds <= 365 * DAY, "A bad lifetime.")
        require(len(hit.get("RequesterAnnotation", "")) <= 255, "The annotation is too long.")
        try:
            url = ElementTree.fromstring(hit["Question"]).findtext(f"{QUESTION}ExternalURL", "")
        except ElementTree.ParseError:
            url = ""
        require(reachable(url), "The question is not valid.", "XMLParseError")
        hit = {
            "MaxAssignments": 1,
            **self._find(self.hit_types, hit["HITTypeId"], "HITType"),
            **hit,
        }
        cost = with_fee(cents(hit["Reward"]), 40 if hit["MaxAssignments"] >= 10 else 20)
        self._need(cost * hit["MaxAssignments"])
        hit |= {"HITId": f"3HIT{next(self.serial):06}", "url": url, "cost": cost, "visits": []}
        hit |= {"CreationTime": self.now, "Expiration": self.now + LifetimeInSeconds}
        self.hits[hit["HITId"]] = hit
        self.tokens[UniqueRequestToken] = hit["HITId"], self.now
        return {"HIT": self._hit(hit)}

    def GetHIT(self, HITId):
        return {"HIT": self._hit(self._find(self.hits, HITId, "HIT"))}

    def ListHITsForQualificationType(self, QualificationTypeId, **paging):
        rows = [
            self._hit(hit)
            for hit in self.hits.values()
            if self._listed(hit["CreationTime"]) and self.now < hit["CreationTime"] + 120 * DAY
            for rule in hit["QualificationRequirements"]
            if rule["QualificationTypeId"] == QualificationTypeId
        ]
        return self._page("HITs", rows, **paging)

    def UpdateExpirationForHIT(self, HITId, ExpireAt):
        hit = self._find(self.hits, HITId, "HIT")
        require(ExpireAt != hit.get("asked"), "That time was set before.")
        if hit["Expiration"] <= self.now < ExpireAt:
            self._need(hit["cost"] * self._free(hit))
        hit["asked"], hit["Expiration"] = ExpireAt, max(ExpireAt, min(self.now, hit["Expiration"]))

    def ListAssignmentsForHIT(self, HITId, **paging):
        visits = self._holders(self._find(self.hits, HITId, "HIT"), HANDED_IN)
        return self._page("Assignments", [self._assignment(visit) for visit in visits], **paging)

    def GetAssignment(self, AssignmentId):
        visit = self._handed_in(AssignmentId)
        return {"Assignment": self._assignment(visit), "HIT": self._hit(visit.task)}

    def _unreviewed(self, assignment):
        visit = self._handed_in(assignment)
        require(visit.status == "submitted", "It is not Submitted.", "InvalidAssignmentState")
        return visit

    def ApproveAssignment(self, AssignmentId):
        self._approve(self._unreviewed(AssignmentId))

    def RejectAssignment(self, AssignmentId, RequesterFeedback):
        require(len(RequesterFeedback) <= 1024, "The feedback is over 1,024 characters.")
        self._unreviewed(AssignmentId).status = "rejected"

    def SendBonus(self, UniqueRequestToken=None, **bonus):
        self._check_token(UniqueRequestToken, "DuplicateRequest")
        visit, amount = self._handed_in(bonus["AssignmentId"]), cents(bonus["BonusAmount"])
        require(visit.participant == bonus["WorkerId"], "That is another worker's assignment.")
        self._need(with_fee(amount))
        self.tokens[UniqueRequestToken] = f"request {next(self.serial)}", self.now
        self.bonus_rows.append(bonus | {"GrantTime": self.now})
        self.payments.append(
            Payment("bonus", visit.submission, visit.participant, amount, with_fee(amount))
        )

    def ListBonusPayments(self, AssignmentId, **paging):
        rows = [row for row in self.bonus_rows if row["AssignmentId"] == AssignmentId]
        return self._page(
            "BonusPayments", [row for row in rows if self._listed(row["GrantTime"])], **paging
        )
