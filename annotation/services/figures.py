"""The numbers on a project's pages. None takes more queries for more rows."""

from statistics import median
from typing import Any

from django.db.models import Avg, Count, Sum

from annotation.models import Analysis, AuditVerdict, Label, Project
from annotation.services import classes, verdicts, workbench, workers
from training.forecast import curve
from training.money import usd

GOOD_SEEDS = 5
# A guess, until the project's own experts have been timed.
_EXPERT_SECONDS = 20.0
_TIMED_AT_LEAST, _TIMED_AT_MOST = 5, 200


def by_class(project: Project) -> list[dict[str, Any]]:
    """Every class that is not merged away, with how many images each source gave it."""
    rows: dict[int, dict[str, Any]] = {}
    categories = list(project.categories.order_by("name"))
    for each in categories:
        if not each.merged_into_id:
            counts = dict.fromkeys(Label.Source.values, 0)
            rows[each.pk] = {"id": each.pk, "name": each.name, "status": each.status, **counts}
            rows[each.pk] |= {"aliases": [], "confidence": 0.0}
    for each in categories:
        if each.merged_into_id:
            rows[each.merged_into_id]["aliases"].append({"id": each.pk, "name": each.name})
    tallies = project.labels.values_list("source", "category").annotate(
        Count("confidence"), Sum("confidence")
    )
    for source, category, count, confidence in tallies:
        if row := rows.get(category):
            row[source] = count
            row["confidence"] += 0 if source == Label.Source.EXPERT else confidence
    for row in rows.values():
        guessed = row["crowd"] + row["model"]
        row["images"] = row["expert"] + guessed
        row["confidence"] = row["confidence"] / guessed if guessed else None
    return sorted(
        rows.values(), key=lambda row: (row["status"] != "identified", row["name"].casefold())
    )


def confusions(project: Project) -> list[dict[str, Any]]:
    classifier, known = project.latest_classifier, classes.ordinary(project).in_bulk()
    pairs = [
        each
        for each in (classifier.confusions if classifier else [])
        if set(each["classes"]) <= known.keys()
    ]
    shown = workbench.examples(
        project, {category for each in pairs for category in each["classes"]}
    )
    return [
        each
        | {
            "classes": [
                {"id": pk, "name": known[pk].name, "examples": shown.get(pk, [])}
                for pk in each["classes"]
            ]
        }
        for each in pairs
    ]


def seed_check(project: Project, analysis: Analysis) -> dict[str, Any]:
    """What has been put right since the analysis is left out."""
    known = classes.ordinary(project).in_bulk()
    listed = {each[0] for each in analysis.suspects}.union(*analysis.duplicates)
    now = dict(
        Label.trusted_in(project).filter(image__in=listed).values_list("image", "category__name")
    )
    seeds = dict(Label.trusted_in(project).values_list("category").annotate(Count("confidence")))
    return {
        "few_seeds": [
            {"id": each.pk, "name": each.name, "seeds": seeds.get(each.pk, 0)}
            for each in sorted(known.values(), key=lambda each: (seeds.get(each.pk, 0), each.name))
            if seeds.get(each.pk, 0) < GOOD_SEEDS
        ],
        "suspects": [
            {
                "image": image,
                "label": now[image],
                "likelier": known[likelier].name,
                "chance": chance,
            }
            for image, label, likelier, chance in analysis.suspects
            if {label, likelier} <= known.keys() and now.get(image) == known[label].name
        ],
        "duplicates": [
            [{"image": image, "label": now[image]} for image in pair]
            for pair in analysis.duplicates
            if set(pair) <= now.keys()
        ],
    }


def forecast(project: Project) -> list[dict[str, Any]]:
    """For `adaptive` before its first answer, from the model's own estimate of its labels."""
    guessed = Label.guessed_in(project).aggregate(
        accuracy=Avg("confidence"), images=Count("confidence")
    )
    if project.strategy != "adaptive" or not guessed["images"] or project.answers.exists():
        return []
    return [
        each._asdict()
        | {
            "cost_usd": usd(each.answers * project.budget.answer_price),
            "hours": each.answers * workers.TYPICAL_SECONDS / 3600,
        }
        for each in curve(**guessed)
    ]


def expert_time(project: Project) -> dict[str, Any]:
    audited = AuditVerdict.objects.filter(item__audit__project=project)
    times = [
        ms or 0
        for rows in (verdicts.standing(project), audited)
        for ms in rows.exclude(ms=None)
        .order_by("-pk")
        .values_list("ms", flat=True)[:_TIMED_AT_MOST]
    ]
    is_measured = len(times) >= _TIMED_AT_LEAST
    seconds = median(times) / 1000 if is_measured else _EXPERT_SECONDS
    queue = workbench.doubtful(project).aggregate(
        images=Count("doubt"), mends=Sum("doubt", default=0)
    )
    waiting = workbench.left(project, workbench.Task.AUDIT)
    return {
        "seconds_per_label": seconds,
        "is_measured": is_measured,
        "review_images": queue["images"],
        "review_mends": round(queue["mends"]),
        "review_seconds": queue["images"] * seconds,
        "audit_images": waiting,
        "audit_seconds": waiting * seconds,
    }
