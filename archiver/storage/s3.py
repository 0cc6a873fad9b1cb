"""An S3 bucket as a store. docs/operating.md lists the quirks of real servers that shape it."""

import base64
import copy
import hashlib
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import partial
from typing import Any, TypeVar

import boto3
from botocore import exceptions
from botocore.config import Config
from urllib3.exceptions import HTTPError

from archiver.errors import InvalidInput, NotFound, Unavailable
from archiver.runtime.parallel import in_threads
from archiver.storage import deadline
from archiver.storage.headers import cache_control, content_type, is_download
from archiver.storage.lease import BorrowedLease, Lease, no_conditional_writes
from archiver.storage.retry import TRANSIENT_STATUSES, TransientError, retrying
from archiver.storage.store import (
    Conflict,
    Denied,
    Forbidden,
    ObjectTooLarge,
    Part,
    Store,
    StoredObject,
    Versioned,
    log_call,
)

Result = TypeVar("Result")

_BROKEN_CONNECTION = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    HTTPError,
)
_CREATING_CLIENT = threading.Lock()
"""A worker may have several threads, and boto3's default session serves only one at a time."""


class _Refused(Unavailable):
    """An error from the server that trying again will not change."""

    status = 0


class S3Store(Store):
    concurrency = 16
    can_list = True

    def __init__(self, url: str, single_writer: bool = False) -> None:
        self._bucket, _, prefix = url[len("s3://") :].partition("/")
        parts = [part for part in prefix.split("/") if part]
        if not self._bucket or "." in parts or ".." in parts:
            raise InvalidInput(f"Cannot use {url!r}. Give s3://bucket or s3://bucket/prefix, without . or .. in it.")
        self._prefix = "".join(f"{part}/" for part in parts)
        self.location = f"s3://{self._bucket}/{self._prefix}".rstrip("/")
        self._single_writer = single_writer
        self._check_lease: Callable[[], None] = lambda: None
        self._holder: str | None = None
        self._quotes: list[bool] = [True, False]
        """The ways to write an ETag in If-Match that may work here: R2 needs the quotes, and Ceph refuses them."""
        config = Config(
            max_pool_connections=3 * self.concurrency,
            retries={"total_max_attempts": 1},  # Our own retries also cover 409, 429 and a body that breaks off.
            connect_timeout=30,  # urllib3 also applies it to each block of an upload.
            # Otherwise the body goes as aws-chunked, which some stores refuse and some keep as the content.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        try:
            with _CREATING_CLIENT:
                self._client = boto3.client("s3", config=config)
        except (exceptions.BotoCoreError, ValueError) as error:
            raise InvalidInput(f"Cannot use {self.location}: {error}. Check the AWS_* settings.") from error
        self._client.meta.events.register("before-sign.s3", _without_expect)
        self.address = f"{self._client.meta.endpoint_url} {self.location}"

    def get(self, key: str, limit: int) -> bytes | None:
        found = self.get_versioned(key, limit)
        return found.data if found else None

    def get_range(self, key: str, start: int, end: int) -> Part | None:
        def request() -> Part:
            wanted = f"bytes={start}-{end - 1}"
            answer = self._client.get_object(Bucket=self._bucket, Key=self._prefix + key, Range=wanted)
            with closing(answer["Body"]) as body:
                return Part(deadline.read_limited(body.read, end - start, deadline.PIECE_BYTES))

        return self._call_unless_absent("read", key, request)

    def get_versioned(self, key: str, limit: int) -> Versioned | None:
        def request() -> Versioned:
            answer = self._client.get_object(Bucket=self._bucket, Key=self._prefix + key)
            with closing(answer["Body"]) as body:
                if answer.get("ContentLength", 0) > limit:
                    raise ObjectTooLarge
                data = deadline.read_limited(body.read, limit, deadline.PIECE_BYTES)
            if len(data) > limit:
                raise ObjectTooLarge
            return Versioned(data, answer.get("ETag", "").strip('"'))

        return self._call_unless_absent("read", key, request)

    def put(self, objects: Iterable[tuple[str, bytes]]) -> None:
        self._for_each(self._put, objects)

    def swap(self, key: str, data: bytes, version: str | None) -> str:
        if self._single_writer:
            current = self.get_versioned(key, 2**30)
            if (current.version if current else None) != version:
                raise Conflict
            return self._put(key, data)
        for quotes in list(self._quotes) if version else [True]:
            condition = {"IfMatch": f'"{version}"' if quotes else version} if version else {"IfNoneMatch": "*"}
            try:
                written = self._put(key, data, **condition)
            except _Refused as error:
                if error.status == 501:
                    raise no_conditional_writes(self.location) from error
                if error.status not in (404, 412) and (quotes or error.status != 400):
                    raise
            else:
                if version:
                    self._quotes[:] = [quotes]
                return written
        raise Conflict

    def delete(self, keys: Iterable[str]) -> None:
        # Objects are deleted one by one, because stores disagree on the checksum that a bulk delete must carry.
        def request(key: str) -> None:
            self._check_lease()
            self._client.delete_object(Bucket=self._bucket, Key=self._prefix + key)

        self._for_each(lambda key: self._call_unless_absent("delete", key, partial(request, key)), zip(keys))

    def _for_each(self, change: Callable[..., object], calls: Iterable[tuple[Any, ...]]) -> None:
        """Calls `change` in threads. Each call's first argument is a key. A forbidden key does not stop the others."""

        def attempt(arguments: tuple[Any, ...]) -> tuple[str, str] | None:
            try:
                change(*arguments)
            except Forbidden as error:
                return arguments[0], error.message
            return None

        if denied := dict(filter(None, in_threads(attempt, calls, self.concurrency))):
            raise Denied(denied)

    def list(self, prefix: str) -> Iterator[StoredObject]:
        paginate = self._client.get_paginator("list_objects_v2").paginate
        resume: dict[str, Any] = {}
        pages = None

        def next_page() -> Any:
            """A failure ends boto3's iterator, so the next try makes a new one that starts after the last key."""
            nonlocal pages
            current, pages = pages or iter(paginate(Bucket=self._bucket, Prefix=self._prefix + prefix, **resume)), None
            page, pages = next(current, None), current
            return page

        while page := self._call("list", prefix, next_page):
            for item in page.get("Contents", []):
                resume["StartAfter"] = item["Key"]
                key = item["Key"][len(self._prefix) :]
                yield StoredObject(key, item["Size"], item["LastModified"].timestamp(), item.get("ETag", "").strip('"'))

    @contextmanager
    def exclusive(self, wait: float) -> Iterator[None]:
        if self._single_writer:
            yield
            return
        lease = Lease(copy.copy(self))
        with self._checking(lease.held(wait), lease.owner):
            yield

    def lock_holder(self) -> str | None:
        return self._holder

    def on_behalf_of(self, holder: str | None) -> AbstractContextManager[None]:
        if holder == self._holder:
            return nullcontext()
        return self._checking(BorrowedLease(self, holder or "").watched(), holder)

    @contextmanager
    def _checking(self, lease: AbstractContextManager[Callable[[], None]], holder: str | None) -> Iterator[None]:
        """Within the block, each write first calls the function that the lease yields."""
        before = self._check_lease, self._holder
        with lease as self._check_lease:
            self._holder = holder
            try:
                yield
            finally:
                self._check_lease, self._holder = before

    def _put(self, key: str, data: bytes, **condition: Any) -> str:
        md5 = base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()
        disposition: dict[str, Any] = {"ContentDisposition": "attachment"} if is_download(key) else {}

        def request() -> str:
            self._check_lease()
            answer = self._client.put_object(
                Bucket=self._bucket,
                Key=self._prefix + key,
                Body=data,
                ContentMD5=md5,
                ContentType=content_type(key),
                CacheControl=cache_control(key),
                **condition,
                **disposition,
            )
            return answer.get("ETag", "").strip('"')

        return self._call("write", key, request)

    def _call_unless_absent(self, verb: str, key: str, request: Callable[[], Result]) -> Result | None:
        try:
            return self._call(verb, key, request)
        except _Refused as error:
            if error.status == 404:
                return None
            raise

    def _call(self, verb: str, key: str, request: Callable[[], Result]) -> Result:
        log_call(verb, self.location, key)
        what = f"{verb} {self.location}/{key}"

        def translated() -> Result:
            try:
                return request()
            except exceptions.ClientError as error:
                raise _failure(what, error) from error
            except _BROKEN_CONNECTION as error:
                raise TransientError(str(error)) from error
            except exceptions.ParamValidationError as error:
                raise InvalidInput(f"Cannot {what}: that is not a valid bucket name or key.") from error
            except exceptions.BotoCoreError as error:
                raise Unavailable(f"Cannot {what}: {error}. Check the AWS_* settings.") from error

        return retrying(translated, what)


def _without_expect(request: Any, **_: object) -> None:
    """botocore's own wait for `100 Continue` loops for ever if the connection ends within that answer."""
    del request.headers["Expect"]


def _failure(what: str, error: exceptions.ClientError) -> Exception:
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    code = error.response.get("Error", {}).get("Code", "")
    cause = f"HTTP {status} {code}".removesuffix(f" {status}")
    if status in TRANSIENT_STATUSES or status == 409 or code in ("RequestTimeout", "BadDigest"):
        return TransientError(cause)
    if code == "NoSuchBucket":
        return NotFound(f"Cannot {what}: there is no such bucket. Create it, or check its name and the endpoint.")
    if status == 403:
        return Forbidden(
            f"Cannot {what}: {cause}. Check the credentials and the bucket's policy; "
            "without s3:ListBucket, a missing key is refused too."
        )
    refused = _Refused(f"Cannot {what}: {cause}. {error.response.get('Error', {}).get('Message') or ''}".strip())
    refused.status = status
    return refused
