// The template's adapter, and with `params.extras` two structures that use the rest of the SDK.

import * as esa from "esa-sdk";
import Template from "./adapter.js";

const { helper } = esa;

const KINDS = "boolean integer float decimal text bytes date time timestamp uuid json".split(" ");
/** @type {esa.Fields} */
const THING = {
  ...Object.fromEntries(KINDS.map((kind) => [kind, kind])),
  owner: { kind: "relation", target: "contacts" },
  parts: { kind: "collection", fields: { label: "text", count: "integer" } },
};
/** @type {esa.Fields} */
const NUMBER = { word: "text", large: "integer", price: "decimal", day: "date" };

/**
 * The server's numbers are doubles, so these kinds are kept there as text.
 * @type {Record<string, ((value: any) => unknown)[]>}
 */
const SPELLINGS = {
  integer: [String, esa.json.parse],
  decimal: [String, String],
  bytes: [(it) => Buffer.from(it).toString("hex"), (it) => Buffer.from(it, "hex")],
  json: [esa.json.stringify, esa.json.parse],
};

/** @type {(values: esa.Values, way: number) => esa.Values} */
function respell(values, way) {
  const spelled = Object.keys(SPELLINGS).filter((name) => values[name] != null);
  const changed = spelled.map((name) => [name, SPELLINGS[name][way](values[name])]);
  return { ...values, ...Object.fromEntries(changed) };
}

/** @type {(values: esa.Values, version: number) => esa.Values} */
const stored = (values, version) => ({ ...respell(values, 0), version, changed: new Date() });

/** @param {number} id */
const number = (id) => ({
  id,
  word: id % 3 === 0 ? null : `é${id}🙂`,
  large: 2n ** 63n - BigInt(id),
  price: new esa.Decimal(`${id}e-20`),
  day: new Date("2024-02-29"),
});

/** The engine has neither class, so this shows that the build adds them. */
function useTextCodecs() {
  const bytes = new TextEncoder().encode("é🙂");
  if (bytes.length !== 6 || new TextDecoder().decode(bytes) !== "é🙂") throw new Error("not UTF-8");
}

function useHelperApi() {
  const key = helper.createXref("own", "a");
  helper.insertXref("own", "b", "k");
  helper.closeLatch("own", "k");
  const seen = [helper.canonicalKey("own", "a") === key, helper.nativeId("own", "k")];
  seen.push(helper.isLatchClosed("own", "k"));
  helper.openLatch("own", "k");
  helper.deleteXref("own", "k");
  helper.deleteByObject("own");
  helper.progress(1, 2);
  seen.push(helper.isLatchClosed("own", "k"), helper.nativeId("own", key) === undefined);
  seen.push(helper.trackDeleted("unmapped", ["1"]), helper.noticeChanged("numbers", ["1"]));
  console.warn([...seen, [...helper.knownIds("numbers")].length]);
  console.warn(`state [${helper.state("key")?.join(", ")}] random`, Math.random());
}

export default class Api extends Template {
  constructor() {
    super();
    this.parameters.push({ name: "extras", kind: "table" });
  }

  structures() {
    const revised = { version: "version", modified: "changed", writable: true, locks: true };
    const extras = [
      { name: "things", fields: THING, ...revised },
      { name: "numbers", fields: NUMBER },
    ];
    return [...super.structures(), ...(this.params.extras ? extras : [])];
  }

  /** @type {esa.Adapter["records"]} */
  records(query) {
    if (query.structure !== "numbers") {
      return Array.from(/** @type {esa.Records} */ (super.records(query)), (it) => respell(it, 1));
    }
    if (query.checkpoint === "listed") {
      return new esa.Listing(this.numbers(0), { scope: "changes", position: "listed" });
    }
    return new esa.Listing(this.numbers(12_000), { position: "listed" });
  }

  /** @param {number} count */
  *numbers(count) {
    const { act } = this.params.extras;
    if (act === "crash") throw new RangeError("no numbers\ntoday");
    if (act === "helper") useHelperApi();
    useTextCodecs();
    if (act === "reject") {
      yield { id: "bad", large: 2n ** 63n };
      yield new esa.RecordFailed("unreadable", { id: "worse" });
    }
    helper.setState("key", Uint8Array.of(0, 255));
    for (let id = 1; id <= count; id++) {
      if (id === 5000) yield new esa.TryAgain("busy", 0);
      yield number(id);
    }
  }

  deleted() {
    return this.params.extras.deleted ?? [];
  }

  /** @type {esa.Adapter["read"]} */
  read(structure, id) {
    if (structure !== "numbers") return respell(super.read(structure, id), 1);
    if (!/^\d+$/.test(id) || this.deleted().includes(+id)) throw new esa.NotFound();
    return number(+id);
  }

  /** @type {esa.Adapter["readMany"]} */
  readMany(structure, ids) {
    return ids.map((id) => {
      try {
        return this.read(structure, id);
      } catch (error) {
        if (error instanceof esa.NotFound) return error;
        throw error;
      }
    });
  }

  /** @type {esa.Adapter["create"]} */
  create(structure, record) {
    if (structure === "contacts") return super.create(structure, record);
    throw new esa.Delayed(`${super.create(structure, { values: stored(record.values, 1) }).id}`);
  }

  /** @type {esa.Adapter["checkDelayed"]} */
  checkDelayed(structure, token) {
    return this.read(structure, token);
  }

  /** @type {(id: string, lastSeen: esa.Revision) => number} */
  lock(id, lastSeen) {
    const { version } = this.read("things", id);
    if (![undefined, `${version}`].includes(lastSeen.version))
      throw new esa.OptimisticLockFailure();
    return version;
  }

  /** @type {esa.Adapter["update"]} */
  update(structure, id, lastSeen, changes) {
    const sent = structure === "things" ? stored(changes, this.lock(id, lastSeen) + 1) : changes;
    return respell(super.update(structure, id, lastSeen, sent), 1);
  }

  /** @type {esa.Adapter["delete"]} */
  delete(structure, id, lastSeen) {
    if (structure === "things") this.lock(id, lastSeen);
    super.delete(structure, id, lastSeen);
  }
}
