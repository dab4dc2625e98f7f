"""A listing's HITs on MTurk: how they are posted, found again and taken down.

Each place is a numbered HIT of one assignment. So a person can take several, the fee for ten or
more assignments never applies, and every run that posts a place uses the same token for it.

The listing's block list, a qualification type, is its anchor: MTurk keeps its name unique, lists
the HITs that require it, and holds in its description the time of a stop.
"""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from xml.sax.saxutils import escape

from annotation.channels.errors import Refused, TryLater
from annotation.channels.marketplace import Listing, decimal_amount, digest
from annotation.channels.mturk_api import Api, Json, time_of

SCHEMAS = "http://mechanicalturk.amazonaws.com/AWSMechanicalTurkDataSchemas"
APPROVAL_RATE, APPROVED_COUNT = "000000000000000000L0", "00000000000000000040"
LOCALE = "00000000000000000071"
DESCRIPTION = "Has done enough of these tasks. This says nothing against the worker."
STOPPED = " Stopped at "
LIFETIME = timedelta(days=1)
AUTO_APPROVAL = timedelta(days=7)
# A new HIT can go unlisted for about a minute.
LONGEST_LAG = timedelta(minutes=2)
# MTurk deletes HITs after 120 days, and their places would then look unposted.
LONGEST_LISTING = timedelta(days=110)


@dataclass(frozen=True)
class Anchor:
    id: str
    created: datetime
    stopped: datetime | None
    now: datetime


def anchor(api: Api, listing: Listing) -> Anchor:
    reply = api.read(
        "get_qualification_type", QualificationTypeId=listing.reference or _anchor_id(api, listing)
    )
    kind = reply["QualificationType"]
    when = kind["Description"].partition(STOPPED)[2]
    stopped = datetime.fromisoformat(when) if when else None
    return Anchor(kind["QualificationTypeId"], kind["CreationTime"], stopped, time_of(reply))


def mark_stopped(api: Api, home: Anchor) -> None:
    if not home.stopped:
        note = DESCRIPTION + STOPPED + home.now.isoformat()
        api.send("update_qualification_type", QualificationTypeId=home.id, Description=note)


def number(listing: Listing, hit: Json) -> int | None:
    """Which of the listing's places this HIT is, counting from 1."""
    found = re.fullmatch(rf"{listing.name} (\d+)", hit.get("RequesterAnnotation", ""))
    return int(found[1]) if found else None


def listed(api: Api, listing: Listing, home: Anchor) -> tuple[list[Json], int]:
    """The HITs, and how many were posted. They are posted in order, so the highest number tells."""
    rows = api.pages("list_hits_for_qualification_type", "HITs", QualificationTypeId=home.id)
    hits = list({hit["HITId"]: hit for hit in rows if number(listing, hit)}.values())
    return hits, max((number(listing, hit) or 0 for hit in hits), default=0)


def unsubmitted(hit: Json) -> bool:
    return hit["NumberOfAssignmentsAvailable"] + hit["NumberOfAssignmentsPending"] > 0


def long_over(listing: Listing, hit: Json, now: datetime) -> bool:
    """Whether any submission would show by now. An expired HIT may count none as available."""
    return hit["Expiration"] + timedelta(minutes=listing.allowed_minutes) + LONGEST_LAG <= now


def post(api: Api, listing: Listing, home: Anchor, numbers: range) -> list[Json]:
    """Post these places, and return the HITs that are new."""
    if home.now - home.created > LONGEST_LISTING:
        raise Refused("MTurk deletes HITs after 120 days, so this listing takes no more places.")
    hit_type = api.send(
        "create_hit_type",
        Title=listing.title,
        Description=listing.description,
        Keywords="image, compare, label",
        Reward=decimal_amount(listing.reward),
        AssignmentDurationInSeconds=listing.allowed_minutes * 60,
        AutoApprovalDelayInSeconds=int(AUTO_APPROVAL.total_seconds()),
        QualificationRequirements=_requirements(listing, home),
    )["HITTypeId"]
    question = (
        f'<ExternalQuestion xmlns="{SCHEMAS}/2006-07-14/ExternalQuestion.xsd">'
        f"<ExternalURL>{escape(listing.url)}</ExternalURL><FrameHeight>0</FrameHeight>"
        "</ExternalQuestion>"
    )
    made = []
    for place in numbers:
        try:
            reply = api.send(
                "create_hit_with_hit_type",
                HITTypeId=hit_type,
                MaxAssignments=1,
                LifetimeInSeconds=int(LIFETIME.total_seconds()),
                Question=question,
                RequesterAnnotation=f"{listing.name} {place}",
                UniqueRequestToken=digest(f"{listing.name} {place}"),
            )
            made.append(reply["HIT"])
        except Refused as error:
            if "hitalreadyexists" not in str(error).lower():
                raise
    return made


def take_down(api: Api, hits: list[Json], now: datetime) -> None:
    # A held HIT is expired too, or it would go back on sale when it is returned.
    live = [hit for hit in hits if hit["Expiration"] > now and unsubmitted(hit)]
    _expire(api, live, now, at=now - timedelta(seconds=1))


def put_back(api: Api, hits: list[Json], now: datetime) -> None:
    over = [h for h in hits if h["Expiration"] <= now and not h["NumberOfAssignmentsCompleted"]]
    _expire(api, over, now, at=now + LIFETIME)


def _expire(api: Api, hits: list[Json], now: datetime, at: datetime) -> None:
    refusals = []
    for hit in hits:
        try:
            api.send("update_expiration_for_hit", HITId=hit["HITId"], ExpireAt=at)
        except Refused as error:
            # Repeating a time is refused, and another run may have just set it.
            reply = api.read("get_hit", HITId=hit["HITId"])
            if (reply["HIT"]["Expiration"] > time_of(reply)) != (at > now):
                refusals.append(error)
    if refusals:
        raise refusals[0]


def _anchor_id(api: Api, listing: Listing) -> str:
    # Workers can see this name, so it does not give the key away.
    name = f"poser {digest(listing.name)[:24]}"
    search = {"Query": name, "MustBeRequestable": False, "MustBeOwnedByCaller": True}
    for kind in api.pages("list_qualification_types", "QualificationTypes", **search):
        if kind["Name"] == name:
            return kind["QualificationTypeId"]
    try:
        reply = api.send(
            "create_qualification_type",
            Name=name,
            Description=DESCRIPTION,
            QualificationTypeStatus="Active",
        )
    except Refused as error:
        if "already" in str(error).lower():
            raise TryLater("MTurk does not list the new block list yet.") from None
        raise
    return reply["QualificationType"]["QualificationTypeId"]


def _requirements(listing: Listing, home: Anchor) -> list[Json]:
    rules: dict[str, Json] = {home.id: {"Comparator": "DoesNotExist"}}
    least = {APPROVAL_RATE: listing.approval_rate, APPROVED_COUNT: listing.approved_count}
    for kind, value in least.items():
        if value:
            rules[kind] = {"Comparator": "GreaterThanOrEqualTo", "IntegerValues": [value]}
    if listing.locales:
        fields = ("Country", "Subdivision")
        places = [dict(zip(fields, code.split("-"), strict=False)) for code in listing.locales]
        rules[LOCALE] = {"Comparator": "In", "LocaleValues": places}
    return [
        {"QualificationTypeId": kind, "ActionsGuarded": "DiscoverPreviewAndAccept", **rule}
        for kind, rule in rules.items()
    ]
