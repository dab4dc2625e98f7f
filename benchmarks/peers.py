"""Label Studio and Turkle on loopback, each from a virtual environment of its own.

Their tasks are URLs, so no image is decoded. Each has `worker()`, which returns a function that
takes a task and answers it, and `export()`, after `answer_all()` has filled its tables.
"""

import os
import signal
import subprocess
import uuid
from urllib.parse import urlsplit

import requests

from tests.servers import listens
from tests.support import free_port, wait_for


class Peer:
    def __init__(self, venv, folder, tasks, database):
        self.bin, self.folder, self.tasks, self.port = venv / "bin", folder, tasks, free_port()
        self.url, self.database = f"http://127.0.0.1:{self.port}", database and urlsplit(database)

    def __exit__(self, *_):
        os.killpg(self.server.pid, signal.SIGKILL)
        self.server.wait()

    def _serve(self, *command):
        self.server = subprocess.Popen(
            command,
            env=self.environment,
            cwd=self.folder,
            stdout=(log := (self.folder / "log").open("w")),
            stderr=log,
            start_new_session=True,
        )
        wait_for(lambda: listens(self.port) or self.server.poll(), type(self).__name__)
        assert self.server.poll() is None, (self.folder / "log").read_text()

    def _python(self, code):
        command = [self.bin / "python", "-c", f"{self.SET_UP}\n{code}"]
        done = subprocess.run(
            command, env=self.environment, cwd=self.folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr


class LabelStudio(Peer):
    SET_UP = "from label_studio import server; server._setup_env()"
    FORM = (
        '<View><Image name="image" value="$image"/><Choices name="answer" toName="image">'
        '<Choice value="agree"/><Choice value="disagree"/></Choices></View>'
    )
    RESULT = [
        {
            "from_name": "answer",
            "to_name": "image",
            "type": "choices",
            "value": {"choices": ["agree"]},
        }
    ]

    def __enter__(self):
        # Its stock settings would call whatever Redis the machine runs.
        (self.folder / "site_settings.py").write_text(
            # These are read while the second import runs.
            "from core.settings.base import *; SENTRY_DSN = ''\n"
            "from label_studio.core.settings.label_studio import *\n"
            "RQ_QUEUES = {name: {'UNIX_SOCKET_PATH': 'none', 'DB': 0} for name in RQ_QUEUES}"
        )
        self.environment = os.environ | {
            **dict.fromkeys(["COLLECT_ANALYTICS", "LATEST_VERSION_CHECK"], "false"),
            **dict.fromkeys(["FEATURE_FLAGS_OFFLINE", "AWS_EC2_METADATA_DISABLED"], "true"),
            **dict.fromkeys(["SENTRY_DSN", "FRONTEND_SENTRY_DSN"], ""),
            "DJANGO_SETTINGS_MODULE": "site_settings",
            "PYTHONPATH": str(self.folder),
            "LABEL_STUDIO_BASE_DATA_DIR": str(self.folder),
        }
        if self.database:
            self.environment |= {
                "DJANGO_DB": "postgresql",
                "POSTGRE_USER": self.database.username,
                "POSTGRE_NAME": self.database.path[1:],
                "POSTGRE_HOST": self.database.hostname,
                "POSTGRE_PORT": str(self.database.port),
            }
        where = ["--internal-host", "127.0.0.1", "-p", str(self.port)]
        self._serve(self.bin / "label-studio", "start", "--no-browser", *where)
        self._owner = self._sign_up()
        made = {"title": "birds", "label_config": self.FORM}
        self._project = self._post(self._owner, "projects/", made)["id"]
        rows = [{"image": f"/images/{each}.jpg"} for each in range(self.tasks)]
        self._post(self._owner, f"projects/{self._project}/import", rows)
        return self

    def worker(self):
        session = self._sign_up()

        def cycle():
            task = self._post(session, f"dm/actions?id=next_task&project={self._project}", {})
            self._post(session, f"tasks/{task['id']}/annotations/", {"result": self.RESULT})

        return cycle

    def answer_all(self):
        self._python(
            "from tasks.models import Annotation, Task\n"
            "left = Task.objects.filter(annotations=None).values_list('pk', flat=True)\n"
            f"Annotation.objects.bulk_create((Annotation(task_id=each, project_id={self._project},"
            f" completed_by_id=1, result={self.RESULT}) for each in left), 500)\n"
            "Task.objects.update(is_labeled=True)"
        )

    def export(self):
        path = f"projects/{self._project}/export?exportType=CSV&download_resources=false"
        return self._owner.get(f"{self.url}/api/{path}").content

    def _sign_up(self):
        session, url = requests.Session(), f"{self.url}/user/signup/"
        session.get(url)
        form = {"email": f"{uuid.uuid4().hex}@example.org", "password": uuid.uuid4().hex}
        form |= {"csrfmiddlewaretoken": session.cookies["csrftoken"], "how_find_us": "Other"}
        session.post(url, data=form | {"elaborate": "-"}).raise_for_status()
        return session

    def _post(self, session, path, body):
        reply = session.post(f"{self.url}/api/{path}", json=body)
        reply.raise_for_status()
        return reply.json()


class Turkle(Peer):
    """The package is an app with no site, so it gets the least one, on Poser's web server."""

    SET_UP = "import django; django.setup()"

    def __enter__(self):
        database = {"ENGINE": "django.db.backends.sqlite3", "NAME": "turkle.sqlite3"}
        if given := self.database:
            database = {"ENGINE": "django.db.backends.postgresql", "NAME": given.path[1:]}
            database |= {"USER": given.username, "HOST": given.hostname, "PORT": given.port}
        contrib = ("auth", "contenttypes", "sessions", "messages")
        settings = {
            "SECRET_KEY": uuid.uuid4().hex,
            "ALLOWED_HOSTS": ["127.0.0.1"],
            "DATABASES": {"default": database | {"CONN_MAX_AGE": None}},
            "INSTALLED_APPS": ["turkle", "guardian", *(f"django.contrib.{a}" for a in contrib)],
            "MIDDLEWARE": [
                "django.contrib.sessions.middleware.SessionMiddleware",
                "django.contrib.auth.middleware.AuthenticationMiddleware",
                "django.contrib.messages.middleware.MessageMiddleware",
            ],
            "ROOT_URLCONF": "site_urls",
            "REST_FRAMEWORK": {"URL_FORMAT_OVERRIDE": None},
            "USE_TZ": True,
            "TURKLE_AUTO_ACCEPT_DEFAULT": False,
            "TURKLE_TEMPLATE_LIMIT": 64,
        }
        (self.folder / "site_settings.py").write_text(f"globals().update({settings!r})")
        (self.folder / "site_urls.py").write_text(
            "from django.urls import include, path\n"
            "urlpatterns = [path('api/', include('turkle.api.urls')),"
            " path('', include('turkle.urls'))]"
        )
        self.environment = os.environ | {"DJANGO_SETTINGS_MODULE": "site_settings"}
        self._python(
            "from django.core.management import call_command; call_command('migrate')\n"
            "from turkle.models import Batch, Project, Task\n"
            'form = \'<img src="${image}"><input name="answer">\'\n'
            "open_to_all = {'name': 'birds', 'login_required': False}\n"
            "project = Project.objects.create(html_template=form, **open_to_all)\n"
            "batch = Batch.objects.create(project=project, **open_to_all)\n"
            "Task.objects.bulk_create((Task(batch=batch, input_csv_fields={'image': f'{n}.jpg'})"
            f" for n in range({self.tasks})), 200)"
        )
        application = ["--call", "django.core.wsgi:get_wsgi_application"]
        self._serve(self.bin / "waitress-serve", f"--listen=127.0.0.1:{self.port}", *application)
        return self

    def worker(self):
        session = requests.Session()

        def cycle():
            """Without the two requests that draw the task, which is kind to Turkle."""
            taken = session.get(f"{self.url}/batch/1/accept_next_task/", allow_redirects=False)
            page = taken.headers["Location"]
            assert "/assignment/" in page
            sent = session.post(self.url + page, {"answer": "agree"}, allow_redirects=False)
            assert sent.status_code == 302

        return cycle

    def answer_all(self):
        self._python(
            "from turkle.models import Task, TaskAssignment as A\n"
            "left = Task.objects.filter(completed=False).values_list('pk', flat=True)\n"
            "A.objects.bulk_create((A(task_id=each, completed=True, answers={'answer': 'agree'})"
            " for each in left), 100)\n"
            "Task.objects.update(completed=True)"
        )

    def export(self):
        return requests.get(f"{self.url}/api/batches/1/results/").content
