"""The time and memory of the site's jobs on a generated project, while answers come in.

    python -m benchmarks.rounds HOME [--images 100000] [--classes 1000] [--steps STEP ...]

HOME is a data folder for this alone. Each step runs in a process of its own.
"""

import argparse
import multiprocessing
import os
import resource
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path

import django
import numpy as np

WIDTHS = (384, 768, 2048)
WORKERS = 200
# 200 workers who take nine seconds each.
ANSWERS_A_SECOND = 22


def make(options):
    from django.conf import settings

    from annotation.models import Project
    from annotation.services import installation
    from benchmarks import generated
    from training.features.names import DEFAULT_BACKBONES

    installation.ensure_database()
    widths = dict(zip(DEFAULT_BACKBONES, WIDTHS, strict=True))
    generated.make_project(
        "large", settings.POSER_FEATURES, options.images, options.classes, widths
    )
    Project.objects.update(state=Project.State.RUNNING)


def answers(options):
    from annotation.models import Project
    from benchmarks import generated

    project = Project.objects.get()
    generated.add_answers(project, truth_of(project), project.images.count() // 10, WORKERS)


def truth_of(project):
    classes = list(project.categories.order_by("pk").values_list("pk", flat=True))
    images = project.images.order_by("pk").values_list("pk", flat=True)
    return {image: classes[row % len(classes)] for row, image in enumerate(images)}


def job(kind):
    from annotation.models import Job, Label, Project, Question
    from annotation.services import schedule
    from annotation.tasks import run_job
    from training.simulation.scores import calibration_error

    project = Project.objects.get()
    schedule.cancel(project, *Job.Kind)
    schedule.enqueue(project, kind)
    row = project.jobs.get(kind=kind, state=Job.State.QUEUED)
    began, lengths = time.perf_counter(), timed_transactions()
    with answering() if project.workers.exists() and kind != "outlines" else nullcontext():
        run_job(row.pk)
        seconds, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF)
    row.refresh_from_db()
    assert row.state == Job.State.DONE, row.error
    print(
        f"{kind}: {seconds:.0f} s, {used.ru_utime + used.ru_stime:.0f} s of CPU,",
        f"{used.ru_maxrss / 1e6:.2f} GB; {len(lengths)} transactions, {percentiles(lengths)}",
    )
    if kind == "retrain":
        truth = truth_of(project)
        guesses = Label.guessed_in(project).values_list("image", "category", "confidence")
        right, sure = np.array([(truth[pk] == named, p) for pk, named, p in guesses.iterator()]).T
        planned = project.questions.filter(state=Question.State.PLANNED).count()
        print(
            f"  {planned} questions; {right.mean():.1%} of the labels are right,",
            f"with a calibration error of {calibration_error(sure, right):.3f}",
        )


def timed_transactions():
    """A list that gets the length of each, from when it has the lock to the end of its commit."""
    from django.db import transaction

    lengths, enter, leave = [], transaction.Atomic.__enter__, transaction.Atomic.__exit__

    def entered(block):
        is_outermost = not transaction.get_connection().in_atomic_block
        enter(block)
        block.began = is_outermost and time.perf_counter()

    def left(block, *error):
        leave(block, *error)
        if block.began:
            lengths.append(time.perf_counter() - block.began)

    transaction.Atomic.__enter__, transaction.Atomic.__exit__ = entered, left
    return lengths


@contextmanager
def answering():
    processes = multiprocessing.get_context("spawn")
    stop = processes.Event()
    prober = processes.Process(target=in_site, args=(wait_for_the_lock, stop))
    prober.start()
    try:
        yield
    finally:
        stop.set()
        prober.join()


def wait_for_the_lock(stop):
    """A stand-in for answering: the lock that an answer takes, and a write made durable."""
    from django.db import transaction
    from django.utils import timezone

    from annotation.models import Budget, Worker

    rng, waits, ids = np.random.default_rng(0), [], Worker.objects.values_list("pk", flat=True)
    while not stop.wait(rng.exponential(1 / ANSWERS_A_SECOND)):
        began = time.perf_counter()
        with transaction.atomic():
            Budget.objects.select_for_update().get()
            Worker.objects.filter(pk=rng.choice(ids)).update(seen_at=timezone.now())
        waits.append(time.perf_counter() - began)
    worst = max(np.percentile(part, 95) for part in np.array_split(waits, -(-len(waits) // 300)))
    print(f"Writes beside it: {percentiles(waits)}; p95 of the worst 300 {1000 * worst:.0f} ms")


def percentiles(seconds):
    median, p95, p99, most = 1000 * np.percentile(seconds, [50, 95, 99, 100])
    return f"median {median:.0f}, p95 {p95:.0f}, p99 {p99:.0f}, longest {most:.0f} ms"


def in_site(function, argument):
    django.setup()
    function(argument)


def main():
    steps = {"make": make, "answers": answers, "retrain": job, "outlines": job, "analysis": job}
    usual = ["make", "retrain", "answers", "retrain", "outlines", "analysis"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--classes", type=int, default=1000)
    parser.add_argument("--steps", nargs="+", choices=steps, default=usual)
    options = parser.parse_args()
    os.environ |= {"POSER_HOME": str(options.home), "DJANGO_SETTINGS_MODULE": "poser_site.settings"}
    for name in options.steps:
        given = steps[name], name if steps[name] is job else options
        process = multiprocessing.get_context("spawn").Process(target=in_site, args=given)
        process.start()
        process.join()
        if process.exitcode:
            raise SystemExit(f"The step '{name}' failed.")


if __name__ == "__main__":
    main()
