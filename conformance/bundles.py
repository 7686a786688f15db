"""Finds Java, and fetches Hudi's Spark bundles and other jars into the cache."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pyspark

GROUP, ARTIFACT = "org.apache.hudi", "hudi-spark3.5-bundle_2.12"
SUPPORTED_JAVA = (11, 17)


def cache_folder() -> Path:
    """conformance/python.js has chosen it, since this interpreter lives in it."""
    return Path(os.environ["LAKETENDER_CACHE"])


def require_java() -> str:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(str(Path(home) / "bin" / "java") if home else "java")
    advice = "Spark 3.5 and Hudi need Java 11 or 17: install one, and set JAVA_HOME if it is not the default."
    if java is None:
        sys.exit(f"Java was not found {f'in JAVA_HOME ({home})' if home else 'on PATH'}. {advice}")
    banner = subprocess.run([java, "-version"], capture_output=True, text=True, check=False).stderr
    version = re.search(r'version "(?:1\.)?(\d+)', banner)
    if version is None or int(version[1]) not in SUPPORTED_JAVA:
        sys.exit(f"{java} is {f'Java {version[1]}' if version else 'not a working Java'}. {advice}")
    return java


def bundle(release: str) -> Path:
    return maven_jar(f"{GROUP}:{ARTIFACT}:{release}")


def maven_jar(coordinates: str) -> Path:
    """GROUP:ARTIFACT:VERSION, without its dependencies."""
    java = require_java()
    _, artifact, version = coordinates.split(":")
    jar = cache_folder() / "jars" / f"{artifact}-{version}.jar"
    if jar.exists():
        return jar
    print(f"Fetching {coordinates} into {jar.parent}", file=sys.stderr, flush=True)
    jar.parent.mkdir(parents=True, exist_ok=True)
    # An interrupted download must not pass for the jar.
    with tempfile.TemporaryDirectory(dir=jar.parent) as folder:
        fetched = Path(folder) / jar.name
        result = subprocess.run(
            fetch_command(java, coordinates, fetched), cwd=folder, capture_output=True, text=True, check=False
        )
        if result.returncode != 0 or not fetched.exists():
            sys.exit(
                f"{result.stdout[-2000:]}{result.stderr[-2000:]}\nCould not fetch {coordinates}; or put it at {jar}"
            )
        fetched.rename(jar)
    return jar


def fetch_command(java: str, coordinates: str, target: Path) -> list[str]:
    """Maven honours the user's mirrors; without it, PySpark's copy of Ivy does the job."""
    if maven := shutil.which("mvn"):
        artifact = f"-Dartifact={coordinates}"
        return [maven, "--batch-mode", "--quiet", "dependency:copy", artifact, f"-DoutputDirectory={target.parent}"]
    ivy = next((Path(pyspark.__file__).parent / "jars").glob("ivy-*.jar"))
    return [
        *(java, "-jar", str(ivy), "-cache", str(target.parent / "ivy"), "-notransitive"),
        *("-dependency", *coordinates.split(":"), "-confs", "default", "-types", "jar", "bundle"),
        *("-retrieve", str(target.parent / "[artifact]-[revision].[ext]")),
    ]
