"""These run natively, with a function in the place of the API."""

import unittest

import esa
from adapter import Api
from esa import testing
from esa.http import Request, Response

API = "https://api.example.com"


class Contacts(unittest.TestCase):
    def test_a_listing_goes_on_behind_the_last_id(self) -> None:
        first = f"{API}/contacts?_sort=id&_limit=1"
        pages = {
            first: b'[{"id": 1, "name": "A"}]',
            f"{first}&id_gte=2": b'[{"id": 5, "name": "B", "visits": null}]',
            f"{first}&id_gte=6": b"[]",
        }
        testing.serve(lambda request: Response(200, pages[request.url]))
        api = testing.start(Api, base_url=API, page_size=1)
        self.assertEqual(
            testing.records(api, "contacts"),
            [{"id": 1, "name": "A"}, {"id": 5, "name": "B", "visits": None}],
        )

    def test_an_update_sends_only_what_changed(self) -> None:
        def answer(request: Request) -> Response:
            self.assertEqual(str(request), f"PATCH {API}/contacts/7")
            self.assertEqual(request.body, b'{"visits":4}')
            return Response(200, b'{"id": 7, "name": "A", "visits": 4}')

        testing.serve(answer)
        api = testing.start(Api, base_url=API)
        stored = api.update("contacts", "7", esa.Revision(), {"visits": 4})
        self.assertEqual(stored["id"], 7)
