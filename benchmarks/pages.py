"""How long each page and list takes on a large project, over HTTP, from `poser serve`.

    python -m benchmarks.pages HOME [--images 100000] [--classes 100]

HOME is a data folder for this alone. The project is generated there once, with an answer for
every image, and its labels come from the real jobs.
"""

import argparse
import io
import os
import statistics
import time
from pathlib import Path

import django
import requests
from PIL import Image

from tests.support import Installation

PAGES = ["", "add/", "seeds/", "start/", "share/", "preview/", "images/", "images/?page=2000"]
PAGES += [
    "images/?order=doubtful",
    "images/?order=sure&page=1000",
    "images/?source=crowd&min_confidence=0.5",
]
PAGES += [
    "images/?category={category}&order=doubtful",
    "images/?status=unknown",
    "images/?search=IMG_777",
]
PAGES += [
    "images/{image}/",
    "images/{image}/similar/",
    "classes/",
    "label/",
    "review/",
    "judge/",
    "confirm/",
]
PAGES += ["unknowns/", "workers/", "audit/", "export/", "report/", "people/", "settings/"]
PAGES += ["paid/", "paid/1/", "paid/1/?page=200"]
PAGES += ["detectors/", "detectors/1/", "detectors/1/draw/?image=1"]
READS = [
    "status/",
    "images/",
    "images/?order=doubtful&page=500",
    "classes/",
    "answers/",
    "answers/?page=900",
]
READS += ["workers/", "verdicts/", "checks/", "report/"]
WRITES = ["queues/review/next/", "queues/audit/next/", "queues/seeds/next/"]
REPEATS = 7


def prepare(images, classes):
    from django.conf import settings

    from annotation.models import Job, Project, Question
    from annotation.services import audits, installation, schedule, workbench
    from annotation.tasks import run_job
    from benchmarks import generated

    def analyse():
        began = time.perf_counter()
        schedule.request_analysis(project)
        while job := Job.objects.filter(state="queued").first():
            run_job(job.pk)
        print(f"Analysis: {time.perf_counter() - began:.0f} s", flush=True)

    installation.ensure_database()
    if (project := Project.objects.first()) is None:
        project, truth = generated.make_project("large", settings.POSER_FEATURES, images, classes)
        analyse()
        generated.add_answers(project, truth, images, workers=500)
        generated.add_campaign(project, images // 18)
        Image.new("RGB", (640, 480)).save(picture := io.BytesIO(), "JPEG")
        generated.add_attribute(project, picture.getvalue())
        Project.objects.update(state=Project.State.PAUSED)
        analyse()
        audits.draw(project, 400, stratified=False, afresh=False)
        for item in audits.waiting(project)[:300]:
            name = project.categories.get(pk=truth[item.image_id]).name
            workbench.decide(project, installation.owner(), "audit", item.image_id, name, 9000)
    asked = project.questions.filter(state=Question.State.ANSWERED).first()
    return {"image": asked.image_id, "category": asked.proposed_id}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--classes", type=int, default=100)
    options = parser.parse_args()
    os.environ |= {"POSER_HOME": str(options.home), "DJANGO_SETTINGS_MODULE": "poser_site.settings"}
    django.setup()
    ids = prepare(options.images, options.classes)

    from annotation.services import installation

    with Installation(options.home.resolve()) as site, requests.Session() as session:
        site.serve()
        time.sleep(20)  # the workers are loading their libraries
        session.get(installation.sign_in_url())
        session.headers["Authorization"] = f"Token {installation.owner_token()}"
        calls = [("GET", "/"), *(("GET", f"/projects/1/{each.format(**ids)}") for each in PAGES)]
        calls += [("GET", f"/api/v1/projects/1/{each}") for each in READS]
        calls += [("POST", f"/api/v1/projects/1/{each}") for each in WRITES]
        print(f"{'ms':>6} {'first':>6}  (the median of {REPEATS}, and the first call)")
        for method, path in calls:
            times = []
            for _ in range(REPEATS):
                began = time.perf_counter()
                session.request(method, site.url + path).raise_for_status()
                times.append(1000 * (time.perf_counter() - began))
            print(f"{statistics.median(times):6.0f} {times[0]:6.0f}  {method} {path}", flush=True)


if __name__ == "__main__":
    main()
