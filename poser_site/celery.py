import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "poser_site.settings")

app = Celery("poser")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks(["annotation"])
# The current app is per thread, and the web server has many.
app.set_default()


@app.task
def prune_broker() -> None:
    from poser_site.broker import delete_delivered

    with app.connection_for_write() as connection:
        delete_delivered(connection.default_channel)
