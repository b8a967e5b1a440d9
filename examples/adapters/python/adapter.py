import esa


def person(id: int) -> esa.Record:
    return {"id": id, "name": f"Person {id}"}


@esa.export
class People(esa.Adapter):
    parameters = [esa.Parameter("count", "integer", default=3)]

    def structures(self) -> list[esa.Structure]:
        return [esa.Structure("person", {"id": "integer", "name": "text"})]

    def records(self, query: esa.Query) -> esa.Records:
        return map(person, range(1, self.params["count"] + 1))

    def read(self, structure: str, id: str) -> esa.Record:
        if id.isdecimal() and 1 <= int(id) <= self.params["count"]:
            return person(int(id))
        raise esa.NotFound
