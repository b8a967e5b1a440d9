import * as esa from "esa-sdk";

const person = (/** @type {number} */ id) => ({ id, name: `Person ${id}` });

export default class People extends esa.Adapter {
  /** @type {esa.Parameter[]} */
  parameters = [{ name: "count", kind: "integer", default: 3 }];

  /** @returns {esa.Structure[]} */
  structures() {
    return [{ name: "person", fields: { id: "integer", name: "text" } }];
  }

  *records() {
    for (let id = 1, last = this.params.count; id <= last; id++)
      yield person(id);
  }

  /** @type {esa.Adapter["read"]} */
  read(_structure, id) {
    if (+id >= 1 && +id <= this.params.count) return person(+id);
    throw new esa.NotFound();
  }
}
