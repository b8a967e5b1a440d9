"""dlt's merge of a paged JSON list into a table: dlt_rest.py BASE_URL FILE."""

import sys

import dlt
from dlt.sources.rest_api import rest_api_resources

base_url, database = sys.argv[1:]

client = {"base_url": base_url, "paginator": {"type": "offset", "limit": 1000, "total_path": None}}
(people,) = rest_api_resources({"client": client, "resources": ["people"]})
people.apply_hints(
    primary_key="id",
    write_disposition={"disposition": "merge", "strategy": "delete-insert", "deduplicated": True},
)
# Without a primary key, which is not its default, a later merge is far slower.
target = dlt.destinations.sqlalchemy(f"sqlite:///{database}", create_primary_keys=True)
dlt.pipeline("people", destination=target, dataset_name="main").run(people)
