"""What Hudi needs to reach a bucket."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from os import pathsep
from pathlib import Path

from conformance.bundles import maven_jar, require_java
from conformance.hudi.session import Hudi
from conformance.servers.minio import Bucket

JARS = ("org.apache.hadoop:hadoop-aws:3.3.4", "com.amazonaws:aws-java-sdk-bundle:1.12.262")
LOCK_CLIENT = Path(__file__).with_name("S3StorageLockClient.java")


def s3_class_path(bundle: Path, scratch: Path) -> list[Path]:
    jars = [maven_jar(coordinates) for coordinates in JARS]
    javac = find_javac()
    # Hudi has had the storage lock since 1.0.2.
    if javac is None or "-0." in bundle.name:
        return jars
    classes = scratch / f"classes-{bundle.stem}"
    class_path = pathsep.join(map(str, [bundle, *jars]))
    subprocess.run([javac, "-proc:none", "-cp", class_path, "-d", classes, LOCK_CLIENT], check=True)
    return [*jars, classes]


def find_javac() -> str | None:
    return shutil.which(Path(require_java()).with_name("javac"))


@contextmanager
def through_s3a(hudi: Hudi, bucket: Bucket) -> Iterator[None]:
    settings = {
        "endpoint": bucket.endpoint,
        "endpoint.region": "us-east-1",
        "path.style.access": "true",
        "connection.ssl.enabled": "false",
        # Hudi 1.2.0 leaves streams open, and uses up the default 96 connections within four upserts and reads.
        "connection.maximum": "4096",
        "access.key": bucket.access_key,
        "secret.key": bucket.secret_key,
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "fast.upload.buffer": "array",
        "impl": "org.apache.hadoop.fs.s3a.S3AFileSystem",
    }
    configuration = hudi.spark._jsc.hadoopConfiguration()
    for key, value in settings.items():
        configuration.set(f"fs.s3a.{key}", value)
    # Hadoop caches this client, so that code with a configuration of its own gets the same.
    files = hudi.jvm.org.apache.hadoop.fs.Path(f"s3a://{bucket.name}/").getFileSystem(configuration)
    try:
        yield
    finally:
        files.close()
