"""A listing's one study on Prolific: how it is made, found again and moved between states.

Creating a study has no idempotency key, so a lost reply or a race can leave two drafts. Drafts
cost nothing, and only the oldest that Prolific lists is ever published.
"""

import html
from collections.abc import Callable
from contextlib import suppress

from annotation.channels.errors import Refused, TryLater
from annotation.channels.marketplace import Listing, digest
from annotation.channels.prolific_api import Api, Json, setting

DRAFT = "UNPUBLISHED"
BLOCKLIST = "participant_group_blocklist"
# More places reopen a stopped study, so its internal name records that the stop was for good.
STOPPED = " (stopped)"
PLACEHOLDERS = "PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"
MOST_STEPS = 6


def completion_code(listing: Listing) -> str:
    return digest(f"completion {listing.key}")[:8].upper()


def is_stopped(study: Json) -> bool:
    return (study.get("internal_name") or "").endswith(STOPPED)


def find(api: Api, listing: Listing) -> Json | None:
    if listing.reference:
        return api.get(f"studies/{listing.reference}/")
    rows = api.pages(
        f"projects/{setting('PROLIFIC_PROJECT_ID')}/studies/", ordering="-date_created"
    )
    names = (listing.name, listing.name + STOPPED)
    ours = sorted(
        (row for row in rows if row.get("internal_name") in names),
        key=lambda row: (row["status"] == DRAFT, row["date_created"], row["id"]),
    )
    for spare in ours[1:]:
        if spare["status"] == DRAFT:
            with suppress(Refused, TryLater):
                api.send("DELETE", f"studies/{spare['id']}/")
    return api.get(f"studies/{ours[0]['id']}/") if ours else None


def find_or_draft(api: Api, listing: Listing) -> Json:
    if study := find(api, listing):
        return study
    api.post("studies/", **_draft(listing, _blocklist(api, listing)))
    if study := find(api, listing):
        return study
    raise TryLater("Prolific does not list the new study yet.")


def converge(api: Api, study: Json, next_change: Callable[[Json], Json | None]) -> Json:
    """Apply changes (an `action`, or fields to set) until `next_change` has none left."""
    path = f"studies/{study['id']}/"
    for _ in range(MOST_STEPS):
        change = next_change(study)
        if change is None:
            return study
        if study["status"] == "PUBLISHING":
            break
        try:
            if "action" in change:
                study = api.post(f"{path}transition/", **change)
            else:
                study = api.send("PATCH", path, json=change)
        except Refused:
            # If another run got there first, the refusal was of a change that is no longer due.
            seen, study = study, api.get(path)
            if study["status"] == seen["status"] and next_change(study) == change:
                raise
    raise TryLater("Prolific is still changing the study.")


def towards_sale(study: Json, places: int) -> Json | None:
    if is_stopped(study):
        return towards_stop(study)
    status, total = study["status"], study["total_available_places"]
    if status == DRAFT and places < 1:
        return None
    if places > total or (status == DRAFT and places != total):
        return {"total_available_places": places}
    return {DRAFT: {"action": "PUBLISH"}, "PAUSED": {"action": "START"}}.get(status)


def towards_pause(study: Json) -> Json | None:
    return {"action": "PAUSE"} if study["status"] in ("ACTIVE", "PUBLISHING") else None


def towards_stop(study: Json) -> Json | None:
    if not is_stopped(study):
        return {"internal_name": (study.get("internal_name") or "") + STOPPED}
    return {"action": "STOP"} if study["status"] in ("ACTIVE", "PAUSED", "PUBLISHING") else None


def _blocklist(api: Api, listing: Listing) -> str:
    name, workspace = f"{listing.name} block list", setting("PROLIFIC_WORKSPACE_ID")
    for group in api.get("participant-groups/", workspace_id=workspace, active="true")["results"]:
        if group["name"] == name:
            return group["id"]
    return api.post("participant-groups/", name=name, workspace_id=workspace)["id"]


def _draft(listing: Listing, blocklist: str) -> Json:
    return {
        "name": listing.title,
        "internal_name": listing.name,
        "description": html.escape(listing.description, quote=False),
        "project": setting("PROLIFIC_PROJECT_ID"),
        "external_study_url": listing.url + ("&" if "?" in listing.url else "?") + PLACEHOLDERS,
        "prolific_id_option": "url_parameters",
        "reward": listing.reward,
        "total_available_places": 1,
        "estimated_completion_time": listing.minutes,
        "maximum_allowed_time": listing.allowed_minutes,
        "completion_codes": [
            {
                "code": completion_code(listing),
                "code_type": "COMPLETED",
                "actions": [{"action": "MANUALLY_REVIEW"}],
            }
        ],
        "submissions_config": {"max_submissions_per_participant": -1},
        "filters": [{"filter_id": BLOCKLIST, "selected_values": [blocklist]}],
        "study_labels": ["annotation"],
    }
