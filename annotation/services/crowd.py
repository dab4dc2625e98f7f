"""What a project's own answers say about its crowd."""

from django.conf import settings

from annotation.models import Project
from annotation.services import evidence
from training.errors import PoserError
from training.simulation import scores
from training.simulation.crowds import Confusion
from training.strategies.adaptive.inference import infer

_FEWEST_ANSWERS = 50


def estimate_confusion(project: Project) -> Confusion:
    """Gold says for certain whether a proposal was right; elsewhere the posterior does."""
    if (count := project.answers.count()) < _FEWEST_ANSWERS:
        raise PoserError(f"'{project}' has {count} answers; an estimate needs {_FEWEST_ANSWERS}.")
    snapshot = evidence.complete_snapshot(project, settings.POSER_DEVICE)
    answers = snapshot.state.answers
    return scores.confusion(
        answers, infer(snapshot.state).probabilities[answers.image, answers.proposed]
    )
