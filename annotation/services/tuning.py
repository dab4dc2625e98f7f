"""Fine-tuning a project's backbone, on request or when a GPU makes it cheap."""

import logging

from django.conf import settings
from django.db import transaction

from annotation.models import Job, Label, Project, Tuning
from annotation.services import backbones, evidence, files, mirror, outages, projects, schedule
from annotation.services.jobs import GivesWay, Run, Superseded
from training.errors import PoserError
from training.fine_tuning.trial import ENOUGH_JUDGES, Trial
from training.strategies import STRATEGIES

logger = logging.getLogger(__name__)


def request(project: Project) -> None:
    if missing := projects.missing_seeds(project):
        raise PoserError(missing)
    with transaction.atomic():
        project.tunings.get_or_create(result=Tuning.Result.PENDING)
        schedule.enqueue(project, Job.Kind.TUNING)


def is_worth_trying(project: Project) -> bool:
    """Once for each run of the loop, when its answers are in."""
    begun = project.rounds.filter(number=project.first_round).first()
    return (
        begun is not None
        and not project.tunings.filter(created_at__gt=begun.created_at).exists()
        and Label.trusted_in(project).count() >= ENOUGH_JUDGES
        and has_accelerator()
    )


def has_accelerator() -> bool:
    from training.features.devices import pick_device

    return pick_device(settings.POSER_DEVICE).type != "cpu"


def fine_tune(run: Run) -> None:
    """A failure here is recorded, and the project goes on with the backbones that it has."""
    for tuning in run.project.tunings.filter(result=Tuning.Result.PENDING):
        try:
            _try(run, tuning)
        except Exception as error:
            if isinstance(error, GivesWay | Superseded) or outages.behind(error):
                raise
            logger.error(
                "%s: fine-tuning failed", run.project, exc_info=not isinstance(error, PoserError)
            )
            tuning.result, tuning.account = Tuning.Result.FAILED, str(error)
        with run.publishing():
            tuning.save()
        logger.info("%s: fine-tuning %s. %s", run.project, tuning.result, tuning.account)
        if tuning.result != Tuning.Result.KEPT:
            mirror.remove(backbones.tuning_folder(tuning))


def _try(run: Run, tuning: Tuning) -> None:
    def carry_on(done: int, total: int) -> bool:
        run.report(done, total)
        return not run.others_wait()

    device = settings.POSER_DEVICE
    snapshot = evidence.complete_snapshot(run.project, device)
    trial = Trial(
        STRATEGIES[run.project.strategy],
        snapshot.state,
        [snapshot.digests[frame] for frame in snapshot.groups.shown],
        backbones.pretrained(run.project),
        files.read_original,
        lambda names: snapshot.row_features(backbones.library(names), device),
        device,
    )
    with mirror.changing(folder := backbones.tuning_folder(tuning)):
        finding = trial.run(folder, carry_on)
    if finding is None:
        raise GivesWay
    tuning.result = Tuning.Result.KEPT if finding.is_better else Tuning.Result.DISCARDED
    tuning.backbone = backbones.portable(finding.backbone)
    tuning.account = (
        f"On {finding.judges} expert labels that it did not train on, accuracy went from "
        f"{finding.before.accuracy:.1%} to {finding.after.accuracy:.1%}, and log loss from "
        f"{finding.before.loss:.3f} to {finding.after.loss:.3f}."
    )
