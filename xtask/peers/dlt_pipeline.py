"""dlt's fastest merge of a CSV file into a table: dlt_pipeline.py CSV FILE|URL all|newer."""

import sys
from collections.abc import Iterator

import dlt
import pyarrow
from pyarrow import csv

source, database, which = sys.argv[1:]
is_server = "://" in database


def batches() -> Iterator[pyarrow.RecordBatch]:
    """Arrow batches spare dlt its row-by-row normalising."""
    types = {"balance": pyarrow.decimal128(12, 2), "updated_at": pyarrow.timestamp("us", "UTC")}
    yield from csv.open_csv(
        source,
        csv.ReadOptions(block_size=8 << 20),
        convert_options=csv.ConvertOptions(column_types=types),
    )


people = dlt.resource(batches, name="people", primary_key="id")
strategy = "upsert" if is_server else "delete-insert"
people.apply_hints(
    write_disposition={"disposition": "merge", "strategy": strategy, "deduplicated": True}
)
if which == "newer":
    people.apply_hints(incremental=dlt.sources.incremental("updated_at", range_start="open"))
if is_server:
    target = dlt.destinations.postgres(database.replace("postgres:", "postgresql:", 1))
else:
    # Without a primary key, which is not its default, a later merge is far slower.
    target = dlt.destinations.sqlalchemy(f"sqlite:///{database}", create_primary_keys=True)
dlt.pipeline("people", destination=target, dataset_name="public" if is_server else "main").run(
    people, loader_file_format="parquet"
)
