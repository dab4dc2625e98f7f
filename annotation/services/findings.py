"""What each fit leaves for the dashboard, beside the labels."""

from typing import Any

import numpy as np
from django.db import connection

from annotation.models import Belief
from annotation.services import batches, evidence
from annotation.services.publishing import Publisher
from training import inspection
from training.classifier import NO_LABEL
from training.state import Beliefs

SURE = 0.9
_BELIEF_FIELDS = ("answer", "in_proposed", "category", "confidence")


def confusions(snapshot: evidence.Snapshot, beliefs: Beliefs) -> list[dict[str, Any]]:
    return [
        {
            "classes": [snapshot.category_ids[each] for each in pair.classes],
            "mix_ups": round(pair.mix_ups, 1),
            "images": [snapshot.image_ids[row] for row in pair.images],
        }
        for pair in inspection.confused_pairs(snapshot.state, *beliefs.likeliest)
    ]


def record(publisher: Publisher, beliefs: Beliefs) -> None:
    _record_progress(publisher, beliefs)
    _record_beliefs(publisher, beliefs)
    rates = inspection.worker_rates(publisher.snapshot.state, beliefs)
    batches.write(rates.items(), _save_rates, publisher.alone)


def _save_rates(rates: list[tuple[int, Any]]) -> None:
    with connection.cursor() as cursor:
        cursor.executemany(
            "UPDATE annotation_worker SET false_alarm_rate = %s, hit_rate = %s WHERE id = %s",
            [(float(low), float(high), int(who)) for who, (low, high) in rates],
        )


def _record_progress(publisher: Publisher, beliefs: Beliefs) -> None:
    snapshot, state = publisher.snapshot, publisher.snapshot.state
    guessed = snapshot.groups.row_of[~snapshot.has_verdict]
    confidence = beliefs.confidence[guessed]
    figures = {
        "answers": len(snapshot.answers),
        "spent": snapshot.spent,
        "spent_pence": snapshot.spent_pence,
        "estimated_accuracy": float(confidence.mean()) if len(guessed) else None,
        "by_expert": len(snapshot.verdicts),
        "by_crowd": int(np.isin(guessed, state.answers.votes.image).sum()),
        "sure": len(snapshot.verdicts) + int((confidence >= SURE).sum()),
    }
    with publisher.alone():
        snapshot.project.progress.update_or_create(round=snapshot.last_round, defaults=figures)


def _record_beliefs(publisher: Publisher, beliefs: Beliefs) -> None:
    """For each image's latest answer alone: the belief after an earlier one is not known."""
    snapshot, state = publisher.snapshot, publisher.snapshot.state
    known = Belief.objects.filter(answer__project=snapshot.project).values_list("pk", flat=True)
    answers, ids = state.answers, snapshot.state_answer_ids
    latest = np.sort(len(answers) - 1 - np.unique(answers.image[::-1], return_index=True)[1])
    new = latest[~state.is_trusted[answers.image[latest]] & ~np.isin(ids[latest], list(known))]
    rows = answers.image[new]
    batches.write(
        zip(
            ids[new].tolist(),
            beliefs.probabilities[rows, answers.proposed[new]].tolist(),
            (
                None if each == NO_LABEL else snapshot.category_ids[each]
                for each in beliefs.labels[rows].tolist()
            ),
            beliefs.confidence[rows].tolist(),
            strict=True,
        ),
        lambda some: batches.insert(Belief, _BELIEF_FIELDS, some, "ON CONFLICT DO NOTHING"),
        publisher.aside,
    )
