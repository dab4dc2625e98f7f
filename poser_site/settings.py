"""Settings, from the environment. docs/reference.md lists the variables."""

from datetime import timedelta
from pathlib import Path
from typing import Any

import environ
from csp.constants import NONE, SELF

from poser_site.home import open_home, service_url

env = environ.Env()

POSER_HOME = Path(env.str("POSER_HOME", "") or "~/.poser").expanduser().resolve()
POSER_DEVICE = env.str("POSER_DEVICE", "auto")
POSER_LEASE_SECONDS = env.int("POSER_LEASE_SECONDS", 120)
POSER_POLL_SECONDS = env.float("POSER_POLL_SECONDS", 15)
POSER_SILENCE_SECONDS = env.float("POSER_SILENCE_SECONDS", 30)
POSER_FEATURES = POSER_HOME / "features"
POSER_SLICE_IMAGES = env.int("POSER_SLICE_IMAGES", 1000)
POSER_PUBLIC_URL = env.str("POSER_PUBLIC_URL", "")
POSER_DASHBOARD_URL = env.str("POSER_DASHBOARD_URL", "")
POSER_TRUSTED_PROXY = env.str("POSER_TRUSTED_PROXY", "")
_database, _broker, _bucket = (
    service_url(f"POSER_{name}_URL", schemes)
    for name, schemes in (
        ("DATABASE", ("postgresql", "postgres")),
        ("BROKER", ("redis", "rediss")),
        ("STORAGE", ("s3",)),
    )
)
# Whether there may be workers on other machines.
POSER_IS_SPREAD = bool(_broker)

_generated_key = open_home(POSER_HOME)
SECRET_KEY = env.str("POSER_SECRET_KEY", "") or _generated_key
DEBUG = False
# `poser serve` adds the names that it is reached by.
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]

# A wheel carries templates and static files inside this package; a checkout has them beside it.
_package = Path(__file__).parent
_assets = _package if (_package / "templates").is_dir() else _package.parent

INSTALLED_APPS = [
    "poser_site",
    "annotation",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "rest_framework",
    "rest_framework.authtoken",
    "django.contrib.humanize",
    "axes",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "poser_site.middleware.Failures",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "poser_site.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

DATABASES: dict[str, dict[str, Any]] = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": POSER_HOME / "poser.sqlite3",
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            # A deferred transaction that reads and then writes fails at once under contention.
            "transaction_mode": "IMMEDIATE",
            "timeout": 60,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        },
    }
}
if _database:
    DATABASES["default"] = env.db_url_config(_database, "poser_site.postgres") | {
        "CONN_MAX_AGE": None
    }
    DATABASES["default"].setdefault("OPTIONS", {}).setdefault("connect_timeout", 5)
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
USE_TZ = True
TIME_ZONE = "UTC"
USE_I18N = False

MEDIA_ROOT = POSER_HOME / "files"
STORAGES = {
    "default": {"BACKEND": "annotation.storage.Bucket", "OPTIONS": {"url": _bucket}}
    if _bucket
    else {"BACKEND": "annotation.storage.Folder", "OPTIONS": {"allow_overwrite": True}},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
WHITENOISE_USE_FINDERS = True

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "base-uri": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
    }
}
X_FRAME_OPTIONS = "DENY"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = (POSER_DASHBOARD_URL or POSER_PUBLIC_URL).startswith(
    "https"
)
# Sent only under an HTTPS address.
SECURE_HSTS_SECONDS, SECURE_HSTS_INCLUDE_SUBDOMAINS = 180 * 24 * 60 * 60, True
# The proxy that holds the certificate redirects to HTTPS, and preloading is for a domain's owner.
SILENCED_SYSTEM_CHECKS = ["security.W008", "security.W021"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = LOGOUT_REDIRECT_URL = "home"
# By name and address together, so that one person's slips never lock a classroom out.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_LOCKOUT_TEMPLATE = "site/locked_out.html"
AXES_DISABLE_ACCESS_LOG = True
# How long the sign-in link that `poser serve` prints stays good.
PASSWORD_RESET_TIMEOUT = 24 * 60 * 60

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "rest_framework.authentication.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_PAGINATION_CLASS": "annotation.api.paging.Pages",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "annotation.api.base.handle_exception",
    "URL_FORMAT_OVERRIDE": None,
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_THROTTLE_CLASSES": ["annotation.api.throttles.Calls"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}

SPECTACULAR_SETTINGS = {
    "TITLE": "Poser",
    "VERSION": "1",
    "COMPONENT_SPLIT_REQUEST": True,
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    # Choices stay in place: many fields share a name, such as `state`, and little else.
    "POSTPROCESSING_HOOKS": [],
    "SORT_OPERATIONS": False,
}
POSER_REQUEST_BYTES = 256 * 2**20
DATA_UPLOAD_MAX_NUMBER_FILES = 1000
DATA_UPLOAD_MAX_NUMBER_FIELDS = 2 * DATA_UPLOAD_MAX_NUMBER_FILES

CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_TASK_DEFAULT_QUEUE = "default"
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_REDIRECT_STDOUTS = False
CELERY_BEAT_SCHEDULER = "celery.beat:Scheduler"
CELERY_BEAT_SCHEDULE = {"sweep": {"task": "annotation.tasks.sweep", "schedule": 2.0}}
if _broker:
    CELERY_BROKER_URL = _broker
    CELERY_BROKER_TRANSPORT_OPTIONS = {"socket_connect_timeout": 2, "socket_keepalive": True}
    CELERY_BROKER_CONNECTION_MAX_RETRIES = None
    # No request waits for a broker that is down: the sweep sends a lost message again.
    CELERY_TASK_PUBLISH_RETRY = False
    # A busy worker holds no second job that an idle one could do.
    CELERY_TASK_ACKS_LATE, CELERY_WORKER_PREFETCH_MULTIPLIER = True, 1
else:
    CELERY_BROKER_URL = f"sqla+sqlite:///{POSER_HOME / 'broker.sqlite3'}"
    CELERY_BROKER_TRANSPORT = "poser_site.broker:Transport"
    CELERY_BEAT_SCHEDULE["prune"] = {"task": "poser_site.celery.prune_broker", "schedule": 60.0}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {message}", "style": "{", "datefmt": "%H:%M:%S"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "annotation": {"level": "INFO"},
        "django": {"level": "ERROR"},
        "axes": {"level": "ERROR"},
        "waitress.queue": {"level": "ERROR"},
    },
}
