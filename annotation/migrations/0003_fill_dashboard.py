"""Fills the dashboard's columns from the evidence that is already stored."""

from collections import Counter, defaultdict
from typing import Any

from django.db import migrations
from django.db.models import OuterRef, Subquery

CONSENT = (
    "The researchers may keep and use my answers, the time each took, and the name above. "
    "I can stop at any time."
)
STATUSES = ("unknown", "empty", "unidentifiable")
LONGEST_MS = 120_000


def fill(apps: Any, _editor: Any) -> None:
    answer, image, label, question, verdict, worker = (
        apps.get_model("annotation", name)
        for name in ("Answer", "Image", "Label", "Question", "Verdict", "Worker")
    )
    owner = image.objects.filter(pk=OuterRef("image")).values("project")
    label.objects.update(project=Subquery(owner))

    latest = {
        each.image_id: each for each in verdict.objects.select_related("category").order_by("pk")
    }
    label.objects.bulk_create(
        [
            label(
                image_id=each.image_id,
                project_id=each.project_id,
                category=each.category,
                status=each.category.name if each.category.name in STATUSES else "identified",
                confidence=1,
                source="expert",
            )
            for each in latest.values()
        ],
        update_conflicts=True,
        unique_fields=["image"],
        update_fields=["category", "status", "confidence", "source"],
    )

    gold = list(question.objects.filter(purpose="gold"))
    for each in gold:
        each.is_right = each.proposed_id == latest[each.image_id].category_id
    question.objects.bulk_update(gold, ["is_right"], 500)

    tallies: defaultdict[int, Counter[str]] = defaultdict(Counter)
    columns = "assignment__worker", "value", "ms", "assignment__question__is_right"
    for who, value, ms, is_right in answer.objects.values_list(*columns).iterator():
        tallies[who].update(
            agreed=int(value == "agree"),
            disagreed=int(value == "disagree"),
            timed=int(ms is not None),
            total_ms=min(ms or 0, LONGEST_MS),
            gold_asked=int(is_right is not None),
            gold_right=int(is_right is not None and value == ("agree" if is_right else "disagree")),
        )
    worker.objects.update(consent_text=CONSENT)
    for who, tally in tallies.items():
        worker.objects.filter(pk=who).update(**tally)


class Migration(migrations.Migration):
    dependencies = [("annotation", "0002_dashboard")]
    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
