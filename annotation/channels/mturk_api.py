"""Requests to MTurk through boto3, which is imported only when the first one is made."""

import logging
import os
import threading
from collections.abc import Iterator
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import cached_property, lru_cache
from typing import Any

from annotation.channels.addresses import is_loopback
from annotation.channels.errors import (
    BadCredentials,
    MarketplaceError,
    TryLater,
    Unreachable,
    read_again,
    refusal,
)

Json = dict[str, Any]
CLOSURE = "Amazon has announced that MTurk closes for good on 2026-09-30."
SECRETS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
SIGNATURE_ERRORS = (
    "AccessDenied",
    "ExpiredToken",
    "IncompleteSignature",
    "InvalidClientTokenId",
    "InvalidSignature",
    "MissingAuthenticationToken",
    "UnrecognizedClient",
)
_session_lock = threading.Lock()


class Api:
    def __init__(self, endpoint: str) -> None:
        self.endpoint = endpoint

    @cached_property
    def client(self) -> Any:
        from botocore.config import Config

        config = Config(
            # By default botocore repeats a write whose reply was lost, and sleeps in between.
            retries={"mode": "standard", "total_max_attempts": 1},
            connect_timeout=5,
            read_timeout=30,
            proxies={} if is_loopback(self.endpoint) else None,
        )
        settings = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
        with _session_lock:
            return _session(hash(settings)).client(
                "mturk", region_name="us-east-1", endpoint_url=self.endpoint, config=config
            )

    def read(self, operation: str, **request: object) -> Json:
        return read_again(lambda: self.send(operation, **request))

    def pages(self, operation: str, field: str, **request: object) -> Iterator[Json]:
        while True:
            reply = self.read(operation, MaxResults=100, **request)
            yield from reply.get(field, [])
            if not reply.get("NextToken"):
                return
            request["NextToken"] = reply["NextToken"]

    def send(self, operation: str, **request: object) -> Json:
        from botocore import exceptions as boto

        try:
            return getattr(self.client, operation)(**request)
        except boto.ClientError as error:
            raise _neutral(error.response) from None
        except boto.ParamValidationError as error:
            raise refusal("MTurk", str(error), missing=False) from None
        except (boto.EndpointConnectionError, boto.ConnectTimeoutError, boto.ProxyConnectionError):
            raise Unreachable(f"MTurk cannot be reached. {CLOSURE}") from None
        except (boto.HTTPClientError, boto.ConnectionError, boto.IncompleteReadError):
            raise TryLater(f"MTurk did not answer. {CLOSURE}", uncertain=True) from None
        except boto.BotoCoreError:
            raise BadCredentials(
                "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, to use MTurk."
            ) from None


def time_of(reply: Json) -> datetime:
    """MTurk's clock, by which its HITs expire."""
    return parsedate_to_datetime(reply["ResponseMetadata"]["HTTPHeaders"]["date"])


@lru_cache(maxsize=1)
def _session(fingerprint: int) -> Any:
    import boto3

    # At DEBUG, botocore logs each request's signed headers.
    logging.getLogger("botocore").setLevel(logging.WARNING)
    return boto3.Session()


def _neutral(reply: Json) -> MarketplaceError:
    code, status = reply["Error"].get("Code") or "", reply["ResponseMetadata"]["HTTPStatusCode"]
    if code.startswith("Throttling") or status == 429:
        return TryLater("MTurk asks for fewer requests.")
    if code.startswith(SIGNATURE_ERRORS):
        # The message can quote the signed request.
        return BadCredentials(f"MTurk does not accept the AWS credentials ({code}).")
    if code == "ServiceFault":
        return TryLater("MTurk failed on its side.", uncertain=True)
    if status >= 500 or status == 408 or not code[:1].isalpha():
        # Something other than the API answered, as it might at a retired address.
        unknown = status >= 500 or status == 408
        return TryLater(f"MTurk's address gave HTTP {status}. {CLOSURE}", uncertain=unknown)
    reason = f"{reply['Error'].get('Message')} ({reply.get('TurkErrorCode') or code})"
    for secret in filter(None, map(os.environ.get, SECRETS)):
        reason = reason.replace(secret, "[credential]")
    return refusal("MTurk", reason, missing="DoesNotExist" in reason)
