"""Steps in which Hudi writes on top of our files."""

from pathlib import Path

from conformance.checks import disk
from conformance.checks.failure import CheckFailed, NotApplicable, expect
from conformance.checks.reading import hudi_reads, hudi_reads_base_files
from conformance.checks.serving import expect_format
from conformance.checks.trial import Trial
from conformance.hudi.frames import to_frame
from conformance.hudi.table import WRITE, Options
from conformance.rows import COMMIT_TIME, KEY, OPERATION, PARTITION, Row


def hudi_folds_an_insert(served: Trial) -> None:
    """Hudi rewrites a small base file to add rows, which finds faults of layout that no read does."""
    if served.declared_index == "BUCKET" or not served.rows:
        # Under a bucket index, inserts go to logs.
        raise NotApplicable
    trial = served.fork(served.path.name + "-folded")
    originals = {file.name for file in disk.base_files(trial.subject.original)}
    before = base_file_of_each_group(trial)
    samples = {group: row for group, file in before.items() if (row := sample_row(trial, file))}
    ours = {group for group, file in before.items() if file.name not in originals}
    # Hudi picks the smallest file that has no logs, so the files that are not ours get a log first.
    if others := [row for group, row in samples.items() if group not in ours]:
        update(trial, others, "not to be folded into")
    added = list({group[0]: with_new_key(row) for group, row in samples.items() if group in ours}.values())
    if not added:
        raise NotApplicable
    trial.rows = [*trial.rows, *write(trial, "insert", added, {"hoodie.parquet.small.file.limit": str(100 * 2**20)})]
    rewritten = {group for group, file in base_file_of_each_group(trial).items() if before.get(group) != file}
    went = f"{len(rewritten & ours)} of our files, {len((rewritten - ours) & before.keys())} others"
    expect(
        rewritten <= ours and len(rewritten) == len(added),
        f"{len(added)} inserts went into {went} and {len(rewritten - before.keys())} new file groups",
    )
    hudi_reads(trial)


def base_file_of_each_group(trial: Trial) -> dict[tuple[str, str], Path]:
    return {
        (found["partition"], found["fileId"]): trial.path / found["partition"] / found["baseFile"]
        for found in trial.slices()
        if found["baseFile"]
    }


def sample_row(trial: Trial, base_file: Path) -> Row | None:
    keys = {key for (key,) in trial.hudi.spark.read.schema("id string").parquet(str(base_file)).collect()}
    return next((row for row in writable_rows(trial) if row["id"] in keys), None)


def hudi_upserts(trial: Trial) -> None:
    """A key that the index fails to find in our file ends up in the table twice."""
    update(trial, [row for n, row in enumerate(writable_rows(trial)) if n % 3], "upserted")
    try:
        hudi_reads(trial)
    except CheckFailed:
        # Without counts, this reason can equal that of a copy in which Hudi's compaction has kept other rows.
        upsert = max(disk.completed(trial.path, "deltacommit"))
        expect(trial.table.frame().where(f"{COMMIT_TIME} = '{upsert}'").count() > 0, "the upsert changed no row")
        raise


def hudi_compacts(trial: Trial) -> None:
    if not trial.rows:
        raise NotApplicable
    before = disk.format_of(trial.path)
    expect(trial.table.compact(), "Hudi found nothing to compact")
    expect_format(trial, before)
    hudi_reads_base_files(trial)


def hudi_compacts_metadata_table(trial: Trial) -> None:
    """A writer compacts the metadata table as part of a write. This one also leaves logs for us to compact."""
    rows = writable_rows(trial)[::2]
    if not trial.has_metadata_table:
        raise NotApplicable
    metadata = trial.path / disk.METADATA_TABLE
    last_served = max(disk.completed(trial.path, "commit"), default="")
    update(trial, rows, "upserted again", {"hoodie.metadata.compact.max.delta.commits": "1"})
    expect(max(disk.completed(metadata, "commit"), default="") > last_served, "the metadata table was not compacted")
    hudi_reads(trial)


def hudi_upserts_again(trial: Trial) -> None:
    """Leaves logs for us to compact, on a table where the step above has not."""
    if trial.has_metadata_table:
        raise NotApplicable
    update(trial, writable_rows(trial)[::2], "upserted again")


def with_new_key(row: Row) -> Row:
    new = {**row, "id": f"new-{row['id']}"}
    if KEY in row:
        # A table with several partition fields spells its keys "id:VALUE".
        new[KEY] = row[KEY].removesuffix(row["id"]) + new["id"]
    # Spark's data source writes no operation.
    return {**new, OPERATION: None} if OPERATION in row else new


def changed(row: Row, note: str) -> Row:
    """A tie goes to the writer, so the ordering value can stay; only 0.15.0's MySQL payload needs a later one."""
    if "_event_seq" in row:
        position = row["_event_pos"] + 1
        row = {**row, "_event_pos": position, "_event_seq": f"{row['_event_seq'].split('.')[0]}.{position}"}
    return {**row, "note": note} if "note" in row else row


def writable_rows(trial: Trial) -> list[Row]:
    """Hudi refuses to upsert a row whose ordering value is null."""
    ordering = trial.subject.writer_options.get(WRITE + "precombine.field", "").split(",")
    rows = [row for row in trial.rows if all(row.get(name, "nested") is not None for name in ordering)]
    return sorted(rows, key=lambda row: (row.get(PARTITION) or "", row["id"]))


def update(trial: Trial, rows: list[Row], note: str, options: Options | None = None) -> None:
    if not rows:
        raise NotApplicable
    noted = [changed(row, note) for row in rows]
    written = {row["id"]: row for row in write(trial, "upsert", noted, options or {})}
    trial.rows = [written.get(row["id"], row) for row in trial.rows]


def write(trial: Trial, operation: str, rows: list[Row], options: Options) -> list[Row]:
    """Returns the rows as a reader must now see them."""
    before = disk.format_of(trial.path)
    trial.table.write(operation, to_frame(trial.hudi.spark, rows, trial.table.writer_schema()), options)
    expect_format(trial, before)
    instant = disk.completed(trial.path, "deltacommit")[-1]
    return [{**row, COMMIT_TIME: instant} for row in rows] if trial.has_meta_fields else rows
