import gc

# At the usual 700, collecting takes a third of the time that torch needs to load.
gc.set_threshold(50_000)

from poser_site.celery import app as celery_app  # noqa: E402

__all__ = ["celery_app"]
