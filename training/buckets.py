"""The files under an S3 prefix. Credentials and the endpoint are boto3's own settings."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from training.errors import PoserError
from training.listing import Entry, Listing
from training.overlap import REMOTE_THREADS

SCHEME = "s3://"
_CONNECT_SECONDS = 10
_CREDENTIALS = "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
_DENIALS = ("AccessDenied", "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "403")
# These are about one file. Any other error would be the same for the next.
_SKIPS = {"NoSuchKey": "it was deleted meanwhile", "InvalidObjectState": "it is in cold storage"}


class BucketError(PoserError):
    pass


def listing(address: str) -> Listing:
    """The prefix is taken as a folder, so `card1` does not bring `card10` along."""
    import boto3
    from botocore.config import Config

    bucket, _, folder = address.removeprefix(SCHEME).partition("/")
    if not bucket:
        raise BucketError(f"{address} names no bucket. The form is s3://BUCKET/PREFIX.")
    prefix = folder and f"{folder.removesuffix('/')}/"
    config = Config(
        connect_timeout=_CONNECT_SECONDS,
        max_pool_connections=REMOTE_THREADS,
        retries={"mode": "standard"},
    )
    found = Listing(address, is_remote=True)
    with _explained(address):
        client = boto3.Session().client("s3", config=config)
        for page in client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix):
            for each in page.get("Contents", []):
                if not each["Key"].endswith("/"):  # a console's stand-in for a folder
                    read = partial(_read, client, bucket, each["Key"])
                    found.add(each["Key"].removeprefix(prefix), Entry(each["Size"], read))
    return found


def _read(client: Any, bucket: str, key: str, length: int) -> bytes:
    with (
        _explained(f"{SCHEME}{bucket}/{key}"),
        closing(client.get_object(Bucket=bucket, Key=key)["Body"]) as body,
    ):
        return body.read(length)


@contextmanager
def _explained(address: str) -> Iterator[None]:
    from botocore import exceptions

    try:
        yield
    except exceptions.ClientError as error:
        code = error.response.get("Error", {}).get("Code")
        if code in _SKIPS:
            raise FileNotFoundError(_SKIPS[code]) from error
        if code == "NoSuchBucket":
            raise BucketError(f"{address}: there is no such bucket.") from error
        if code in _DENIALS:
            raise BucketError(
                f"{address}: access is denied ({code}). It takes s3:ListBucket and s3:GetObject. "
                + _CREDENTIALS
            ) from error
        raise BucketError(f"{address}: {error}") from error
    except exceptions.NoCredentialsError as error:
        raise BucketError(f"{address}: there are no credentials. {_CREDENTIALS}") from error
    except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
        raise BucketError(
            f"{address}: the server does not answer. Check the network and AWS_ENDPOINT_URL, and "
            f"run this again. {error}"
        ) from error
    except (exceptions.BotoCoreError, ValueError) as error:  # ValueError: a malformed endpoint
        raise BucketError(f"{address}: {error}") from error
