"""A large project made of rows alone, for timing the site."""

import hashlib
import uuid
from datetime import timedelta
from pathlib import Path

import numpy as np
from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone

from annotation.models import (
    Answer,
    Assignment,
    Category,
    Entry,
    Image,
    ImagePath,
    Question,
    Submission,
    Visit,
    Worker,
)
from annotation.services import batches, files, projects, verdicts
from annotation.storage import storage
from training.arrays import chunks, unit_rows
from training.features.store import FeatureStore, Rows
from training.settings import FAST_BACKBONE

SEEDS_PER_CLASS, DIMENSIONS, NOISE = 5, 128, 2.2
SHARD_IMAGES = 128


def make_project(name, cache, images, classes, widths=None, noise=NOISE):
    """Returns it with each image's true class. `widths` is of each backbone, by its name."""
    widths = widths or {FAST_BACKBONE: DIMENSIONS}
    truth = np.arange(images) % classes
    digests = [hashlib.sha256(f"{name} {each}".encode()).hexdigest() for each in range(images)]
    store_features(cache, widths, digests, truth, noise)

    with transaction.atomic():
        project = projects.get_or_create(name)
        projects.configure(project, {"backbones": list(widths), "outline": "none"})
        ids = insert(Image, {"sha256": digests, "subject_sha256": digests}, project=project.pk)
        paths = [f"card-{row // 1000}/IMG_{row}.jpg" for row in range(images)]
        insert(ImagePath, {"image": ids, "path": paths}, project=project.pk)
        names = Category.objects.bulk_create(
            Category(project=project, name=f"species {each}") for each in range(classes)
        )
        seeds = {ids[row]: names[truth[row]] for row in range(SEEDS_PER_CLASS * classes)}
        verdicts.give(project, seeds, None)
    return project, {image: names[each].pk for image, each in zip(ids, truth.tolist(), strict=True)}


def store_features(cache, widths, digests, truth, noise):
    """Gaussian classes, which each backbone turns into its own width and adds noise to.

    Shards are as extraction leaves them: small, and in the order of the digests.
    """
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((truth.max() + 1, DIMENSIONS), np.float32)
    turns = {
        FeatureStore(cache, name): np.linalg.qr(rng.normal(size=(width, DIMENSIONS)))[0].T
        for name, width in widths.items()
    }
    turns = {store: turn.astype(np.float32) for store, turn in turns.items()}
    for rows in chunks(sorted(range(len(digests)), key=digests.__getitem__), SHARD_IMAGES):
        points = centres[truth[rows]]
        points += noise * rng.standard_normal(points.shape, np.float32)
        whole = np.tile([0, 0, 1, 1], (len(rows), 1))
        thumbnails = rng.random((len(rows), 256), np.float32)
        for store, turn in turns.items():
            own = rng.random((len(rows), turn.shape[1]), np.float32) - 0.5
            embeddings = unit_rows(points @ turn + own)
            store.add([digests[row] for row in rows], Rows(embeddings, whole, thumbnails))


def add_pictures(content):
    """Every image's rendition is a link to this one."""
    (picture := settings.POSER_HOME / "stand-in").write_bytes(content)
    for digest in Image.objects.values_list("sha256", flat=True).iterator():
        link = Path(storage.path(files._name("renditions", digest)))
        link.parent.mkdir(parents=True, exist_ok=True)
        if not link.is_symlink():
            link.symlink_to(picture)


@transaction.atomic
def add_answers(project, truth, answers, workers):
    """Simulated answers to the model's least sure guesses: right nine times in ten."""
    rng, now = np.random.default_rng(1), timezone.now()
    people = Worker.objects.bulk_create(
        Worker(
            project=project,
            token_hash=f"{project.pk} {uuid.uuid4().hex}",
            seen_at=now,
            answered=answers // workers,
        )
        for _ in range(workers)
    )
    opened = project.rounds.create(number=project.rounds.count() + 1, size=answers)
    guesses = list(
        project.labels.exclude(source="expert")
        .exclude(category=None)
        .order_by("confidence")
        .values_list("image", "category")[:answers]
    )
    images, proposed = zip(*(guesses[each % len(guesses)] for each in range(answers)), strict=True)
    asked, seeds = {"image": images, "proposed": proposed}, list(truth)[:6]
    questions = sorted(uuid.uuid4().hex for _ in range(answers))
    insert(
        Question,
        asked | {"id": questions},
        project=project.pk,
        round=opened.pk,
        classifier=project.latest_classifier.pk,
        position=0,
        state="answered",
        confidence=0.5,
        rivals=[truth[each] for each in seeds[3:]],
        group_a=seeds[:3],
        group_b=seeds[3:],
    )
    by = [people[each % workers].pk for each in range(answers)]
    leases = insert(
        Assignment,
        asked | {"question": questions, "worker": by},
        state="answered",
        price=0,
        expires_at=now,
    )
    is_right = np.equal([truth[each] for each in images], proposed)
    values = np.where(is_right == (rng.random(answers) < 0.9), "agree", "disagree").tolist()
    given = {"assignment": leases, "value": values}
    insert(Answer, given, project=project.pk, ms=9000, cost=0, created_at=now)


@transaction.atomic
def add_campaign(project, tasks):
    """A closed one, whose every task was paid."""
    now, people = timezone.now(), list(project.workers.values_list("pk", flat=True))
    campaign = project.campaigns.create(
        **{"channel": "prolific", "state": "closed", "currency": "USD", "minutes": 5},
        **{"questions": 18, "reward": 75, "price": 100, "at_once": 20},
        **{"budget": 100 * tasks, "spent": 100 * tasks, "places": tasks},
    )
    named = {"remote_id": [f"task{each}" for each in range(tasks)]}
    visits = insert(
        Visit,
        named | {"worker": [people[each % len(people)] for each in range(tasks)]},
        **{"campaign": campaign.pk, "size": 18, "is_confirmed": True, "is_over": True},
        **{"started_at": now - timedelta(minutes=5), "ended_at": now},
    )
    same = {"campaign": campaign.pk, "created_at": now}
    paid = insert(Submission, named | {"visit": visits}, status="approved", **same)
    insert(Entry, {"reserved": [100] * tasks}, kind="reserve", spent=0, **same)
    insert(Entry, {"submission": paid}, kind="reward", reserved=-100, spent=100, **same)


@transaction.atomic
def add_attribute(project, picture):
    """One with five exemplars and a step, whose boxes are made up."""
    attribute = project.attributes.create(name="head", state="finished")
    images = list(project.images.order_by("pk")[:200])
    for image in images:
        files.save_original(image.sha256, picture)
    for image in images[:5]:
        attribute.exemplars.create(image=image, x=0, y=0, width=32, height=32)
    patches = [[each.sha256, 0, 0, 32, 32] for each in images]
    attribute.steps.create(
        **{"number": 0, "confirmed": 0, "patches_shown": 0, "exemplars": patches[:5]},
        **{"top": [[each, 0.5, "default"] for each in patches], "hard_negatives": patches[100:]},
    )


def insert(model, columns, **same):
    """Other fields get their defaults. Returns the rows' keys, if they are serial."""
    shared = {
        each.name: each.get_db_prep_save(same.get(each.name, each.get_default()), connection)
        for each in model._meta.concrete_fields
        if not (each.primary_key or each.name in columns)
    }
    rows = [(*own, *shared.values()) for own in zip(*columns.values(), strict=True)]
    batches.insert(model, [*columns, *shared], rows)
    return list(model.objects.order_by("-pk").values_list("pk", flat=True)[: len(rows)])[::-1]
