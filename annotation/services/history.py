"""All that was ever asked and said about one image."""

from typing import Any

from annotation.models import Answer, Belief, Image, Question


def of(image: Image) -> list[dict[str, Any]]:
    """Verdicts and answers, oldest first. Each answer has its question, as that was shown."""
    names = dict(image.project.categories.values_list("pk", "name"))
    events: list[dict[str, Any]] = [
        {
            "kind": "verdict",
            "at": each.created_at,
            "id": each.pk,
            "label": names[each.category_id],
            "by": each.expert.get_username() if each.expert else None,
            "is_withdrawn": each.withdrawn_at is not None,
        }
        for each in image.verdicts.select_related("expert")
    ]
    answers = Answer.objects.filter(assignment__image=image)
    beliefs = Belief.objects.filter(answer__in=answers).in_bulk()
    for answer in answers.select_related(
        "assignment__worker", "assignment__visit", "assignment__question__round"
    ):
        worker, belief = answer.assignment.worker, beliefs.get(answer.pk)
        events.append(
            {
                "kind": "answer",
                "at": answer.created_at,
                "id": answer.pk,
                "answer": answer.value,
                "ms": answer.ms,
                "by": str(worker),
                "is_excluded": worker.is_excluded,
                "is_verified": not answer.assignment.visit or answer.assignment.visit.is_confirmed,
                "question": _shown(answer.assignment.question, names),
                "belief": belief
                and {
                    "in_proposed": belief.in_proposed,
                    "label": names.get(belief.category_id or 0),
                    "confidence": belief.confidence,
                },
            }
        )
    return sorted(events, key=lambda event: event["at"])


def _shown(question: Question, names: dict[int, str]) -> dict[str, Any]:
    return {
        "id": question.pk,
        "round": question.round and question.round.number,
        "purpose": question.purpose,
        "proposed_class": names.get(question.proposed_id or 0),
        "confidence": question.confidence,
        "outline": question.outline,
        "group_a": question.group_a,
        "group_b": [
            {"image": image, "label": names.get(rival)}
            for image, rival in zip(question.group_b, question.rivals, strict=False)
        ],
    }
