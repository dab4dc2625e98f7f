"""The product's settings, in a data folder that is thrown away."""

import atexit
import os
import shutil
import tempfile

os.environ["POSER_HOME"] = tempfile.mkdtemp(prefix="poser-tests-")
# Never someone's real services, whatever the shell has set.
for name in ("BROKER_URL", "STORAGE_URL", "PUBLIC_URL", "DASHBOARD_URL"):
    os.environ.pop(f"POSER_{name}", None)
os.environ["POSER_DATABASE_URL"] = os.environ.get("POSER_TEST_DATABASE_URL", "")
os.environ["POSER_DEVICE"] = "cpu"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
atexit.register(shutil.rmtree, os.environ["POSER_HOME"], ignore_errors=True)

from poser_site.settings import *  # noqa: F403
from poser_site.settings import DATABASES, POSER_HOME

# Commands that the tests run get a database of their own.
if not os.environ.pop("POSER_DATABASE_URL", ""):
    # A file, as in the product: an in-memory database locks differently between threads.
    DATABASES["default"]["TEST"] = {"NAME": POSER_HOME / "test.sqlite3"}
