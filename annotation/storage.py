"""Where files are kept: the data folder, or a bucket. No file is ever seen half written."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

from django.core.files import File
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, Storage, default_storage

from training.arrays import chunks
from training.disk import write_whole


class StorageError(Exception):
    """Not an OSError, which whoever decodes an image would take for a fault of the file."""


class Folder(FileSystemStorage):
    def _save(self, name: str, content: File) -> str:
        write_whole(Path(self.path(name)), content.read())
        return name

    def under(self, folder: str) -> Iterator[tuple[str, str]]:
        """The name of each file at any depth, with something that changes when it does."""
        for place, _, names in os.walk(self.path(folder), onerror=_unless_deleted):
            for name in names:
                if not name.startswith("."):
                    yield Path(place, name).relative_to(self.location).as_posix(), ""

    def delete_folder(self, folder: str) -> None:
        shutil.rmtree(self.path(folder), ignore_errors=True)


def _unless_deleted(error: OSError) -> None:
    """A finished import's folder can go while a backup is listing."""
    if not isinstance(error, FileNotFoundError):
        raise error


class Bucket(Storage):
    """One request for each call, on one client. boto3 reads its own variables for the rest."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self.bucket, self.prefix = parts.netloc, f"{parts.path.strip('/')}/".lstrip("/")

    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return name

    def _open(self, name: str, mode: str = "rb") -> File:
        with self._calling(name) as (client, key):
            return ContentFile(client.get_object(**key)["Body"].read(), name)

    def _save(self, name: str, content: File) -> str:
        self.put(name, content.read())
        return name

    def put(self, name: str, content: bytes) -> str:
        """Returns its version, as `under` gives it."""
        with self._calling(name) as (client, key):
            return client.put_object(**key, Body=content)["ETag"]

    def delete(self, name: str) -> None:
        with self._calling(name) as (client, key):
            client.delete_object(**key)

    def exists(self, name: str) -> bool:
        try:
            return bool(self._head(name))
        except FileNotFoundError:
            return False

    def size(self, name: str) -> int:
        return self._head(name)["ContentLength"]

    def get_modified_time(self, name: str) -> datetime:
        return self._head(name)["LastModified"]

    def under(self, folder: str) -> Iterator[tuple[str, str]]:
        with self._calling(f"{folder}/".lstrip("/")) as (client, key):
            pages = client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self.bucket, Prefix=key["Key"]):
                for each in page.get("Contents", []):
                    if not each["Key"].endswith("/"):  # a folder that was made in S3's console
                        yield each["Key"].removeprefix(self.prefix), each["ETag"]

    def delete_folder(self, folder: str) -> None:
        for some in chunks([name for name, _ in self.under(folder)], 1000):
            with self._calling(folder) as (client, _):
                keys = [{"Key": self.prefix + name} for name in some]
                reply = client.delete_objects(Bucket=self.bucket, Delete={"Objects": keys})
            for refused in reply.get("Errors", []):
                raise StorageError(f"The bucket {self.bucket} failed: {refused['Message']}")

    def _head(self, name: str) -> Any:
        with self._calling(name) as (client, key):
            return client.head_object(**key)

    @contextmanager
    def _calling(self, name: str) -> Iterator[tuple[Any, dict[str, str]]]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield self._client, {"Bucket": self.bucket, "Key": self.prefix + name}
        except (BotoCoreError, ClientError) as error:
            if isinstance(error, ClientError) and error.response["Error"]["Code"] in (
                "404",
                "NoSuchKey",
            ):
                raise FileNotFoundError(f"The bucket {self.bucket} has no {name}.") from None
            raise StorageError(f"The bucket {self.bucket} failed: {error}") from None

    @cached_property
    def _client(self) -> Any:
        import boto3
        from botocore.config import Config

        patience = Config(
            connect_timeout=5,
            read_timeout=30,
            retries={"mode": "standard"},
            max_pool_connections=32,
        )
        return boto3.Session().client("s3", config=patience)


storage = cast(Folder | Bucket, default_storage)
