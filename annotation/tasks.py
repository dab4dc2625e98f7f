from celery import shared_task

from annotation.models import Job
from annotation.services import deletion, jobs, recovery, uploads
from annotation.services.paid import polling


@shared_task
def run_job(job_id: int) -> None:
    # Imported here, so that only the process that does the work loads torch.
    from annotation.services import analysis, extraction, outlines, rounds, tuning
    from annotation.services.detectors import searches, steps

    jobs.run(
        job_id,
        {
            Job.Kind.FEATURES: extraction.complete,
            Job.Kind.HELP: extraction.help_out,
            Job.Kind.RETRAIN: rounds.retrain,
            Job.Kind.OUTLINES: outlines.draw_outlines,
            Job.Kind.TUNING: tuning.fine_tune,
            Job.Kind.ANALYSIS: analysis.analyse,
            Job.Kind.DETECTORS: steps.move_on,
            Job.Kind.SEARCH: searches.run_queued,
            Job.Kind.IMPORT: uploads.import_queued,
            Job.Kind.DELETION: deletion.purge,
            Job.Kind.PAYMENTS: polling.poll_due,
        },
    )


@shared_task
def sweep() -> None:
    recovery.sweep()
