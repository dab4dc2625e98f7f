"""A large project made of rows alone, for timing the site."""

import hashlib

import numpy as np
from django.db import transaction
from django.utils import timezone

from annotation.models import Answer, Assignment, Category, Image, ImagePath, Question, Worker
from annotation.services import projects, verdicts
from training.arrays import chunks, unit_rows
from training.features.store import FeatureStore, Rows
from training.settings import FAST_BACKBONE

SEEDS_PER_CLASS, DIMENSIONS = 5, 128


def make_project(name, cache, images, classes):
    """Returns it with each image's true class. Features are generated, and a tenth are hard."""
    rng = np.random.default_rng(0)
    truth = np.arange(images) % classes
    digests = [hashlib.sha256(f"{name} {each}".encode()).hexdigest() for each in range(images)]
    centres, store = rng.standard_normal((classes, DIMENSIONS)), FeatureStore(cache, FAST_BACKBONE)
    for rows in map(np.array, chunks(range(images), 20_000)):
        points = unit_rows(
            centres[truth[rows]] + 2.2 * rng.standard_normal((len(rows), DIMENSIONS))
        )
        whole = np.tile([0, 0, 1, 1], (len(rows), 1))
        store.add([digests[row] for row in rows], Rows(points, whole, rng.random((len(rows), 256))))

    with transaction.atomic():
        project = projects.get_or_create(name)
        projects.configure(project, {"backbones": [FAST_BACKBONE], "outline": "none"})
        made = Image.objects.bulk_create(
            Image(project=project, sha256=each, subject_sha256=each) for each in digests
        )
        ImagePath.objects.bulk_create(
            ImagePath(project=project, image=image, path=f"card-{row // 1000}/IMG_{row}.jpg")
            for row, image in enumerate(made)
        )
        names = Category.objects.bulk_create(
            Category(project=project, name=f"species {each}") for each in range(classes)
        )
        seeds = {made[row].pk: names[truth[row]] for row in range(SEEDS_PER_CLASS * classes)}
        verdicts.give(project, seeds, None)
    return project, {image.pk: names[each].pk for image, each in zip(made, truth, strict=True)}


@transaction.atomic
def add_answers(project, truth, answers, workers):
    """Simulated answers to the model's own guesses: right nine times in ten."""
    rng, now = np.random.default_rng(1), timezone.now()
    people = Worker.objects.bulk_create(
        Worker(
            project=project,
            token_hash=f"{project.pk} {each}",
            seen_at=now,
            answered=answers // workers,
        )
        for each in range(workers)
    )
    opened = project.rounds.create(number=project.rounds.count() + 1, size=answers)
    guesses = list(
        project.labels.exclude(source="expert")
        .exclude(category=None)
        .order_by("confidence")
        .values_list("image", "category")
    )
    asked = [guesses[each % len(guesses)] for each in range(answers)]
    classifier, seeds = project.latest_classifier, list(truth)[:6]
    questions = Question.objects.bulk_create(
        Question(
            project=project,
            round=opened,
            classifier=classifier,
            position=0,
            state="answered",
            image_id=image,
            proposed_id=proposed,
            confidence=0.5,
            rivals=[truth[each] for each in seeds[3:]],
            group_a=seeds[:3],
            group_b=seeds[3:],
        )
        for image, proposed in asked
    )
    leases = Assignment.objects.bulk_create(
        Assignment(
            question=each,
            worker=people[number % workers],
            image_id=each.image_id,
            proposed_id=each.proposed_id,
            state="answered",
            price=0,
            expires_at=now,
        )
        for number, each in enumerate(questions)
    )
    Answer.objects.bulk_create(
        Answer(
            project=project,
            assignment=each,
            ms=9000,
            cost=0,
            value="agree"
            if (truth[each.image_id] == each.proposed_id) == (rng.random() < 0.9)
            else "disagree",
        )
        for each in leases
    )
