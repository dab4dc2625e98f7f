"""A project's features, a slice at a time, on as many workers as there are.

The job that needs them goes through the slices from the first. Helpers take them from the last,
and each calls for the next, so at most one waits in the queue.
"""

from collections.abc import Sequence

from django.conf import settings

from annotation.models import Job, Project
from annotation.services import backbones, files, schedule
from annotation.services.jobs import GivesWay, Run
from training.features.library import Library

_MOST_SLICES = 64


class _Slices:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.digests = list(project.images.order_by("pk").values_list("subject_sha256", flat=True))
        self._size = max(settings.POSER_SLICE_IMAGES, -(-len(self.digests) // _MOST_SLICES))

    def look(self) -> tuple[Library, int, list[int]]:
        """The library as it is now, how many images it lacks, and where their slices start."""
        library = backbones.library(backbones.in_use(self._project))
        missing = library.missing(self.digests)
        starts = range(0, len(self.digests), self._size)
        return library, len(missing), [at for at in starts if not missing.isdisjoint(self[at])]

    def __getitem__(self, start: int) -> Sequence[str]:
        return self.digests[start : start + self._size]

    def call_for_help(self, starts: list[int]) -> None:
        helpers = self._project.jobs.filter(kind=Job.Kind.HELP, state__in=Job.UNFINISHED)
        free = set(starts[1:]).difference(helpers.values_list("part", flat=True))
        if free and settings.POSER_IS_SPREAD and not helpers.filter(state=Job.State.QUEUED):
            schedule.enqueue(self._project, Job.Kind.HELP, part=max(free))


def complete(run: Run) -> bool:
    """Returns whether all are there. If not, the job's turn is over."""
    slices = _Slices(run.project)
    total = len(slices.digests)
    while True:
        library, lacking, starts = slices.look()
        if not starts:
            return True
        slices.call_for_help(starts)
        own = slices[starts[0]]
        elsewhere = total - len(own) - (lacking - len(library.missing(own)))

        def carry_on(done: int, _: int, before: int = elsewhere) -> bool:
            return run.carry_on(before + done, total)

        if not library.complete(own, files.read_original, settings.POSER_DEVICE, carry_on):
            return False


def help_out(run: Run) -> None:
    needing = run.project.jobs.filter(
        kind__in=[Job.Kind.FEATURES, Job.Kind.ANALYSIS], state__in=Job.UNFINISHED
    )
    if needing.exists():
        slices = _Slices(run.project)
        library, _, starts = slices.look()
        slices.call_for_help(starts)
        own = slices[run.job.part]
        if not library.complete(own, files.read_original, settings.POSER_DEVICE, run.carry_on):
            raise GivesWay
