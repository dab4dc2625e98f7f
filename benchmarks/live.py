"""A served project, run to its end by scripted workers who answer from the truth.

python -m benchmarks.live IMAGES [--workers N] [--features CACHE] [options for `poser start`]
"""

import argparse
import csv
import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support import Installation, ScriptedWorker, read_csv, true_class, wait_for
from training.simulation.datasets import Dataset


class TimedWorker(ScriptedWorker):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.received, self.answered = {}, {}

    def next(self):
        screen = super().next()
        for question in screen["questions"]:
            self.received.setdefault(question["id"], time.monotonic())
        return screen

    def answer(self, question):
        super().answer(question)
        self.answered[question["id"]] = time.monotonic()


def write_seeds(images, file, seed):
    dataset = Dataset.from_folders(images)
    paths = list(dataset.paths.values())
    with file.open("w", newline="") as stream:
        seeds = [paths[row] for row in dataset.split(5, seed).seeds]
        csv.writer(stream).writerows([("path", "label"), *((p, true_class(p)) for p in seeds)])


def score(site, file):
    site.run("export", "benchmark", "--output", file)
    rows = read_csv(file)
    right = [(row["label"] == true_class(row["path"]), row["source"]) for row in rows]
    pool = [is_right for is_right, source in right if source != "expert"]
    everything = sum(is_right for is_right, _ in right) / len(rows)
    return {"rows": len(rows), "accuracy": everything, "without_seeds": sum(pool) / len(pool)}


def waits_between_rounds(workers):
    """From a round's last answer to the next round's first question; below zero if they overlap."""
    first, last = {}, {}
    for worker in workers:
        for question, known in worker.acknowledged.items():
            number = known["round"]
            first[number] = min(first.get(number, float("inf")), worker.received[question])
            last[number] = max(last.get(number, 0), worker.answered[question])
    return [
        round(first[number + 1] - last[number], 1) for number in sorted(last) if number + 1 in first
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("--workers", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--features", type=Path, help="the features folder of another POSER_HOME")
    given, start_options = parser.parse_known_args()

    with tempfile.TemporaryDirectory() as place, Installation(Path(place, "home")) as site:
        site.home.mkdir()
        if given.features:
            (site.home / "features").symlink_to(given.features.resolve())
        write_seeds(given.images, Path(place, "seeds.csv"), given.seed)
        site.run("import", "benchmark", given.images.resolve(), "--labels", "seeds.csv")
        site.run("start", "benchmark", *start_options)
        before = score(site, Path(place, "before.csv"))
        site.serve()
        invite, token = site.json("status", "benchmark")["invite"], site.run("token").stdout.strip()
        workers = [TimedWorker(site.url, invite, token) for _ in range(given.workers)]
        wait_for(lambda: workers[0].next()["state"] != "wait", "the first question")
        began = time.monotonic()
        with ThreadPoolExecutor(len(workers)) as pool:
            list(pool.map(TimedWorker.work, workers))
        seconds = round(time.monotonic() - began)
        status = site.json("status", "benchmark")
        result = {
            "before": before,
            "after": score(site, Path(place, "after.csv")),
            **{name: status[name] for name in ("round", "answers", "reason")},
            "distinct_questions": len({each for w in workers for each in w.acknowledged}),
            "seconds": seconds,
            "seconds_between_rounds": waits_between_rounds(workers),
        }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
