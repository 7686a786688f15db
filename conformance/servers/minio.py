"""MinIO with one empty bucket, which our commands reach for as long as it runs."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from conformance.bundles import cache_folder
from conformance.checks.failure import CheckFailed
from conformance.servers.process import free_port, running


@dataclass(frozen=True)
class Bucket:
    name: str
    endpoint: str
    access_key: str = "testkey"
    secret_key: str = "testsecret"


@contextmanager
def minio(parent: Path) -> Iterator[Bucket]:
    folder, port = parent / "minio", free_port()
    # Hadoop keeps one client for each bucket's name.
    bucket = Bucket(f"lake-{uuid.uuid4().hex[:8]}", f"http://127.0.0.1:{port}")
    (folder / "data" / bucket.name).mkdir(parents=True)
    server = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": bucket.access_key,
        "MINIO_ROOT_PASSWORD": bucket.secret_key,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    client = {
        **{name: value for name, value in os.environ.items() if not name.startswith("AWS_")},
        "AWS_ENDPOINT_URL": bucket.endpoint,
        "AWS_ACCESS_KEY_ID": bucket.access_key,
        "AWS_SECRET_ACCESS_KEY": bucket.secret_key,
        "AWS_CONFIG_FILE": str(folder / "no-config"),
        "AWS_SHARED_CREDENTIALS_FILE": str(folder / "no-credentials"),
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    command = [find_minio(), "server", "--address", f"127.0.0.1:{port}", "data"]
    with running(command, port, folder, server), patch.dict(os.environ, client, clear=True):
        yield bucket


def find_minio() -> str:
    prefix = cache_folder() / "minio"
    if found := shutil.which("minio") or shutil.which(prefix / "bin" / "minio"):
        return found
    raise CheckFailed(f"minio is not on the PATH: run `micromamba create -p {prefix} -c conda-forge minio-server`")
