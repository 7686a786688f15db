"""Steps in which Hudi reads."""

from decimal import Decimal
from functools import reduce
from typing import Any

from pyspark.sql import Column, DataFrame, functions, types

from conformance.checks import disk
from conformance.checks.comparison import MATCHED_BY, normalized
from conformance.checks.failure import NotApplicable, expect
from conformance.checks.trial import Trial
from conformance.hudi.frames import to_rows
from conformance.rows import FILE_NAME, PARTITION, Row

NOT_FILTERED = (types.StructType, types.ArrayType, types.MapType, types.BinaryType)


def hudi_reads(trial: Trial) -> None:
    trial.expect_rows(trial.table.rows(trial.read_options))


def hudi_reads_without_metadata_table(trial: Trial) -> None:
    if not trial.has_metadata_table:
        raise NotApplicable
    trial.expect_rows(trial.table.rows({"hoodie.metadata.enable": "false"}))


def hudi_reads_base_files(trial: Trial) -> None:
    """A stale metadata table goes unnoticed by a snapshot, which merges the old slice again, but not by this."""
    if not trial.slices():
        raise NotApplicable
    rows = trial.table.rows({**trial.read_options, "hoodie.datasource.query.type": "read_optimized"})
    trial.expect_rows(rows)
    if trial.has_meta_fields:
        latest = {found["baseFile"] for found in trial.slices()}
        stale = {row[FILE_NAME] for row in rows} - latest
        expect(not stale, f"{FILE_NAME} names files that are not the latest: {sorted(stale)[:3]}")


def hudi_skips_data(trial: Trial) -> None:
    """Looks up the extremes of each column, which a wrong bound in a footer or in column stats would hide."""
    fields = filterable_fields(trial)
    if not fields:
        raise NotApplicable
    frame = trial.table.frame({**trial.read_options, "hoodie.enable.data.skipping": "true"})
    filters = {field.name: extremes(field, trial.rows) for field in fields}
    if nullable := next((f.name for f in fields if any(row[f.name] is None for row in trial.rows)), None):
        filters[f"{nullable} is null"] = (frame[nullable].isNull(), [r for r in trial.rows if r[nullable] is None])
    queries = [frame.where(where).withColumn(MATCHED_BY, functions.lit(name)) for name, (where, _) in filters.items()]
    expected = [{**row, MATCHED_BY: name} for name, (_, rows) in filters.items() for row in rows]
    trial.expect_rows(to_rows(reduce(DataFrame.union, queries)), expected)


def hudi_skips_data_by_index(trial: Trial) -> None:
    """Missing column stats do no harm until a later write gives the file slice some of its own."""
    if not has_skipping_index(trial):
        raise NotApplicable
    hudi_skips_data(trial)


def has_skipping_index(trial: Trial) -> bool:
    return any(name.startswith(("column_stats", "secondary")) for name in disk.metadata_partitions(trial.path))


def filterable_fields(trial: Trial) -> list[types.StructField]:
    fields = [
        field
        for field in trial.subject.schema.fields
        if not isinstance(field.dataType, NOT_FILTERED)
        and field.name != PARTITION
        and any(is_ordered(row[field.name], field.dataType) for row in trial.rows)
    ]
    # Each filter is a query of its own, so a table that has only footers to skip by gets a few.
    return (
        fields if has_skipping_index(trial) else [field for field in fields if not field.name.startswith("_hoodie")][:4]
    )


def extremes(field: types.StructField, rows: list[Row]) -> tuple[Column, list[Row]]:
    kind = field.dataType

    def value_of(row: Row) -> Any:
        value = row[field.name]
        return Decimal(value) if isinstance(kind, types.DecimalType) else normalized(value, kind)

    ordered = [row for row in rows if is_ordered(row[field.name], kind)]
    bounds = (min(map(value_of, ordered)), max(map(value_of, ordered)))
    literals = [functions.lit(format(b, "f") if isinstance(b, Decimal) else b).cast(kind) for b in bounds]
    return functions.col(field.name).isin(*literals), [row for row in ordered if value_of(row) in bounds]


def is_ordered(value: object, kind: types.DataType) -> bool:
    """JSON spells NaN and the infinities as strings."""
    return value is not None and not (isinstance(kind, types.FloatType | types.DoubleType) and isinstance(value, str))
