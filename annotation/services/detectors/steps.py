"""The job that moves a project's detectors on."""

import logging
from concurrent.futures import ThreadPoolExecutor

from django.conf import settings
from django.db.models import Max

from annotation.models import Attribute, Project, Question, Step
from annotation.models import Grid as StoredGrid
from annotation.services import files, outages, schedule
from annotation.services.detectors import attributes, fitting
from annotation.services.jobs import GivesWay, Run, Superseded, cause_of
from training.detectors.evidence import Grid
from training.detectors.grids import for_workers, practice_grids

logger = logging.getLogger(__name__)


def move_on(run: Run) -> None:
    project = run.project
    due = schedule.due_attributes(project) if project.state in Project.ACTIVE_STATES else []
    wanted = list(
        project.attributes.filter(wants_refit=True).exclude(pk__in=[each.pk for each in due])
    )
    if due or wanted:
        fitter = fitting.Fitter(project)
        if not fitter.complete(settings.POSER_DEVICE, run.carry_on):
            raise GivesWay
        run.report(0, 0)
        for attribute in (*due, *wanted):
            try:
                _fit(run, fitter, attribute, is_due=attribute in due)
            except Exception as error:  # the others go on
                if isinstance(error, Superseded) or outages.behind(error):
                    raise
                with run.publishing():
                    attributes.fail(attribute, cause_of(error))


def _fit(run: Run, fitter: fitting.Fitter, attribute: Attribute, *, is_due: bool) -> None:
    fit = fitter.fit(attribute)
    shown = for_workers(fit.evidence.exemplars)
    if is_due:
        # Cut out now, so that no worker waits for a large image to be decoded.
        tiles = {tile.patch for grid in fit.step.grids for tile in grid.tiles}
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda each: files.patch(attribute.project_id, *each), {*tiles, *shown}))
    with run.publishing():
        if not Attribute.objects.filter(pk=attribute.pk).exists():
            return
        fitting.publish(attribute, fit)
        if is_due:
            _open_step(attribute, fit)


def _open_step(attribute: Attribute, fit: fitting.Fit) -> None:
    found = fit.step
    step = attribute.steps.create(
        number=attribute.steps.aggregate(last=Max("number", default=-1))["last"] + 1,
        exemplars=for_workers(fit.evidence.exemplars),
        top=found.top,
        hard_negatives=found.hard_negatives,
        confirmed=len(found.confirmed),
        patches_shown=fit.patches_shown,
    )
    attributes.withdraw_unclaimed(attribute, with_practice=bool(found.stop))
    if found.stop:
        Attribute.objects.filter(pk=attribute.pk).update(
            state=Attribute.State.FINISHED, reason=found.stop
        )
        logger.info("%s: '%s' is finished. %s", attribute.project, attribute, found.stop)
        return
    questions = [
        _question(step, grid, position=copy * len(found.grids) + place)
        for place, grid in enumerate(_stored(step, found.grids))
        for copy in range(grid.workers)
    ]
    if not attributes.questions_of(attribute).filter(state=Question.State.TEMPLATE).exists():
        for place, grid in enumerate(_stored(step, practice_grids(found.grids))):
            questions.append(
                _question(
                    step,
                    grid,
                    place,
                    purpose=Question.Purpose.PRACTICE,
                    state=Question.State.TEMPLATE,
                )
            )
    Question.objects.bulk_create(questions)


def _stored(step: Step, grids: list[Grid]) -> list[StoredGrid]:
    return StoredGrid.objects.bulk_create(
        StoredGrid(step=step, tiles=each.tiles, workers=each.workers) for each in grids
    )


def _question(step: Step, grid: StoredGrid, position: int, **fields: str) -> Question:
    project = step.attribute.project
    fields = {"state": Question.State.OPEN, **fields}
    return Question(
        project=project,
        kind=Question.Kind.GRID,
        grid=grid,
        position=position,
        shows_names=project.show_class_names,
        **fields,
    )
