"""The pictures that workers see. A URL names a question and a place in it, and no image."""

import hashlib
import time
import uuid
from functools import cache, lru_cache

from django.urls import reverse
from django.utils.crypto import constant_time_compare, salted_hmac

from annotation import sql
from annotation.models import Image, Question
from annotation.services import files

LIFETIME_SECONDS = 60 * 60
_CACHED = 256


def urls(question: Question, count: int) -> list[str]:
    (before, after), own, now = _url_parts(), question.pk.hex, int(time.time())
    tokens = (f"{own}-{place}.{now}" for place in range(count))
    return [f"{before}{token}.{_signature(token)}{after}" for token in tokens]


def content(signed: str) -> bytes | None:
    token, _, signature = signed.rpartition(".")
    if not constant_time_compare(_signature(token), signature):
        return None
    named, issued = token.split(".")
    question_id, place = named.split("-")
    found = sql.select(
        Question,
        "JOIN annotation_project p ON p.id = project_id "
        "WHERE annotation_question.id = %s AND p.state != 'deleted'",
        uuid.UUID(question_id),
    )
    if not found or time.time() - int(issued) > LIFETIME_SECONDS:
        return None
    question, image = found[0], image_at(found[0], int(place))
    if image and image.experts_only:
        return None
    if question.grid:
        return files.patch(question.project_id, *question.grid.patches[int(place)])
    if image is None:
        return None
    # The same few examples are in every question.
    return (_example if int(place) else files.rendition)(image.subject_sha256)


def image_at(question: Question, place: int) -> Image | None:
    """None for a patch of a background image. Raises IndexError past the last picture."""
    if question.grid:
        which = "project_id = %s AND sha256 = %s"
        values = [question.project_id, question.grid.patches[place][0]]
    else:
        which, values = "id = %s", [question.shown_image_ids[place]]
    return next(iter(sql.select(Image, f"WHERE {which}", *values)), None)


_example = lru_cache(_CACHED)(files.rendition)


def _signature(token: str) -> str:
    # Django's signer takes 15 times as long, and each reply has 28 of these.
    return hashlib.blake2b(token.encode(), key=_key(), digest_size=16).hexdigest()


@cache
def _key() -> bytes:
    return salted_hmac("picture", "", algorithm="sha256").digest()


@cache
def _url_parts() -> list[str]:
    return reverse("picture", args=["TOKEN"]).split("TOKEN")
