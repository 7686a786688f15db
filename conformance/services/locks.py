"""We wait for a stock writer's lock, and it waits for ours."""

from conformance.checks.contention import FILE_LOCK, PROVIDERS, Lock, share, take_turns, zookeeper_lock
from conformance.hudi.s3a import find_javac, through_s3a
from conformance.servers.minio import minio
from conformance.servers.zookeeper import zookeeper
from conformance.services.ledger import Ledger
from conformance.services.story import Stage, story

SINCE_1_0 = ("1.0.2", "1.2.0")


@story()
def lock_filesystem(stage: Stage) -> None:
    contend(Ledger(stage), FILE_LOCK)


@story()
def lock_zookeeper(stage: Stage) -> None:
    with zookeeper(stage.folder) as servers:
        contend(Ledger(stage), zookeeper_lock(servers, explicit=True))


@story(*SINCE_1_0)
def lock_zookeeper_implicit(stage: Stage) -> None:
    with zookeeper(stage.folder) as servers:
        contend(Ledger(stage), zookeeper_lock(servers, explicit=False))


@story(*SINCE_1_0, on_s3=True)
def s3_lock_storage(stage: Stage) -> None:
    """Hudi's own provider, over the stand-in for its S3 client."""
    if find_javac() is None:
        stage.skip("Hudi and we share the storage lock", "there is no javac to compile the lock's client")
        return
    with minio(stage.folder) as bucket, through_s3a(stage.hudi, bucket):
        lock = Lock(
            "storage",
            {
                "hoodie.write.lock.provider": PROVIDERS + "StorageBasedLockProvider",
                "hoodie.conformance.store": f"{bucket.endpoint} {bucket.access_key} {bucket.secret_key}",
            },
            lambda files: all(
                part in files.text(".hoodie/.locks/table_lock.json") for part in ("laketender", '"expired":false')
            ),
            r"Thread\.sleep \S+StorageBasedLockProvider\.tryLock",
        )
        ledger = Ledger(stage)
        ledger.table.url = f"s3a://{bucket.name}/trips"
        contend(ledger, lock)


def contend(ledger: Ledger, lock: Lock) -> None:
    share(ledger, lock)
    with ledger.stage.step("Hudi writes under its lock"):
        ledger.write("insert", range(10))
        ledger.write("upsert", range(4))
    take_turns(ledger, lock)
