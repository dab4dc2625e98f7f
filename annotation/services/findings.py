"""What each fit leaves for the dashboard, beside the labels."""

from typing import Any

import numpy as np

from annotation.models import Belief, Worker
from annotation.services import evidence
from training import inspection
from training.classifier import NO_LABEL
from training.state import Beliefs

SURE = 0.9


def confusions(snapshot: evidence.Snapshot, beliefs: Beliefs) -> list[dict[str, Any]]:
    return [
        {
            "classes": [snapshot.category_ids[each] for each in pair.classes],
            "mix_ups": round(pair.mix_ups, 1),
            "images": [snapshot.image_ids[row] for row in pair.images],
        }
        for pair in inspection.confused_pairs(snapshot.state, *inspection.candidates(beliefs))
    ]


def record(snapshot: evidence.Snapshot, beliefs: Beliefs) -> None:
    _record_progress(snapshot, beliefs)
    _record_beliefs(snapshot, beliefs)
    rates = inspection.worker_rates(snapshot.state, beliefs)
    Worker.objects.bulk_update(
        [Worker(pk=who, false_alarm_rate=low, hit_rate=high) for who, (low, high) in rates.items()],
        ["false_alarm_rate", "hit_rate"],
        200,
    )


def _record_progress(snapshot: evidence.Snapshot, beliefs: Beliefs) -> None:
    state = snapshot.state
    guessed = snapshot.groups.row_of[[each.pk not in snapshot.verdicts for each in snapshot.frames]]
    confidence = beliefs.confidence[guessed]
    snapshot.project.progress.update_or_create(
        round=snapshot.last_round,
        defaults={
            "answers": len(snapshot.answers),
            "spent": snapshot.spent,
            "estimated_accuracy": float(confidence.mean()) if len(guessed) else None,
            "by_expert": len(snapshot.verdicts),
            "by_crowd": int(np.isin(guessed, state.answers.votes.image).sum()),
            "sure": len(snapshot.verdicts) + int((confidence >= SURE).sum()),
        },
    )


def _record_beliefs(snapshot: evidence.Snapshot, beliefs: Beliefs) -> None:
    """For each image's latest answer alone: the belief after an earlier one is not known."""
    known = set(
        Belief.objects.filter(answer__project=snapshot.project).values_list("pk", flat=True)
    )
    column = {category: number for number, category in enumerate(snapshot.category_ids)}
    latest = {
        snapshot.row_of[each.image]: each
        for each in snapshot.answers
        if each.image in snapshot.row_of
    }
    Belief.objects.bulk_create(
        [
            Belief(
                answer_id=given.answer,
                in_proposed=float(beliefs.probabilities[row, column[given.proposed]]),
                category_id=(
                    None
                    if beliefs.labels[row] == NO_LABEL
                    else snapshot.category_ids[beliefs.labels[row]]
                ),
                confidence=float(beliefs.confidence[row]),
            )
            for row, given in latest.items()
            if snapshot.state.trusted[row] == NO_LABEL and given.answer not in known
        ],
        ignore_conflicts=True,
    )
