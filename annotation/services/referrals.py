"""Choosing the images that are most worth an expert's label."""

from dataclasses import replace

from annotation.models import Project
from annotation.services import evidence, review
from training.strategies import STRATEGIES


def next_for_experts(project: Project, device: str) -> list[str]:
    """An expert who is here now need not wait for the crowd, so this plans as if it had stopped."""
    if not review.waiting(project).exists() and project.budget.expert_labels_left:
        snapshot, strategy = (
            evidence.complete_snapshot(project, device),
            STRATEGIES[project.strategy],
        )
        state = replace(snapshot.state, answers_left=0)
        rows = strategy.plan(state, strategy.believe(state)).for_experts
        review.refer(project, [snapshot.image_ids[row] for row in rows])
    return review.waiting_paths(project)[: project.budget.expert_labels_left]
