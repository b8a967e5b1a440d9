"""Syncs the contacts of a JSON API, in both directions."""

import esa
from esa import http

# The members of the API's objects that are synced. Others are left as they are.
CONTACT: esa.Fields = {
    "id": esa.Field("integer", read_only=True),
    "name": esa.Field("text", required=True),
    "email": "text",
    "visits": "integer",
}


def checked(values: esa.Record) -> esa.Record:
    """This API keeps numbers as doubles, and would round a large one."""
    if abs(values.get("visits") or 0) >= 2**53:
        raise esa.RecordFailed("the number is too large for the API", field="visits")
    return values


@esa.export
class Api(esa.Adapter):
    parameters = [
        esa.Parameter("base_url", required=True, hint="Where the API is."),
        esa.Parameter("page_size", "integer", default=500),
    ]

    def url(self, *segments: str) -> str:
        return http.url(self.params["base_url"], *segments)

    def structures(self) -> list[esa.Structure]:
        return [esa.Structure("contacts", CONTACT, writable=True, origin=self.url())]

    def records(self, query: esa.Query) -> esa.Records:
        # Unlike an offset, an ID skips no record when others are deleted meanwhile.
        paging = {"_sort": "id", "_limit": self.params["page_size"]}
        # Each answer is an array. For `{"data": [...]}`, say `.array("data")`.
        while page := http.get(self.url(query.structure), query=paging).array():
            yield from page
            paging["id_gte"] = page[-1]["id"] + 1

    def read(self, structure: str, id: str) -> esa.Record:
        return http.get(self.url(structure, id)).record()

    def create(self, structure: str, new: esa.NewRecord) -> esa.Record:
        return http.post(self.url(structure), json=checked(new.values)).record()

    def update(
        self, structure: str, id: str, last_seen: esa.Revision, changes: esa.Record
    ) -> esa.Record:
        return http.patch(self.url(structure, id), json=checked(changes)).record()

    def delete(self, structure: str, id: str, last_seen: esa.Revision) -> None:
        http.delete(self.url(structure, id))
