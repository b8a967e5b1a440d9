// Serves the exported WIT functions from an `Adapter`. Only a component imports this.

import { Adapter } from "./adapter.js";
import { ofDeletions, ofRecords } from "./cursors.js";
import * as errors from "./errors.js";
import { guarded } from "./guard.js";
import * as helper from "./helper.js";
import * as http from "./http.js";
import { callHelper, random, send } from "./imports.js";
import { membersOf } from "./metadata.js";
import { checked } from "./pages.js";
import { idOf, iso, micros, written } from "./values.js";
import * as wire from "./wire.js";

/** @import * as Esa from "esa:adapter/esa@0.1.0" */
/** @import { Structure } from "./metadata.js" */

/** @typedef {ReturnType<typeof ofRecords | typeof ofDeletions>} Cursor */

/** @param {Esa.Query} it */
const queryOf = ({ structure, fields, since, checkpoint }) => ({
  structure,
  fields,
  since: iso(since),
  checkpoint: checkpoint ?? undefined,
});

/** @param {Esa.Revision} it */
const revisionOf = (it) => ({ version: it.version ?? undefined, modified: iso(it.modified) });

/**
 * An adapter as the host sees it. Every listing goes through a cursor.
 * @param {() => Adapter} adapter
 * @returns {typeof Esa}
 */
function exportsOf(adapter) {
  /** @type {Structure[] | undefined} */
  let offered;
  /** @type {Map<string, Cursor>} */
  const cursors = new Map();
  let opened = 0;

  const structures = () => {
    offered ??= [...adapter().structures()];
    return offered;
  };
  /** @param {string} name */
  const structure = (name) => {
    const found = structures().find((it) => it.name === name);
    if (found) return found;
    throw new errors.ConfigurationInvalid(`the adapter has no structure \`${name}\``);
  };
  /** @param {string} name Of a structure or a collection. */
  const members = (name) => {
    const named = structures().map((it) => (it.name === name ? it : membersOf(it).get(name)));
    const owners = named.filter((it) => it !== undefined && "fields" in it);
    return [...membersOf(owners[0] ?? structure(name))];
  };
  /** @param {Cursor} cursor */
  const keep = (cursor) => {
    const [id, { estimate }] = [`${++opened}`, cursor.listing];
    cursors.set(id, cursor);
    return { id, estimate: estimate == null ? undefined : BigInt(estimate) };
  };
  /** @type {(name: string, answer: unknown) => Esa.Written} */
  const stored = (name, answer) => {
    const { id, values } = written(structure(name), checked(answer));
    return wire.record(structure(name), values, id);
  };

  return {
    getParametersMeta: () => adapter().parameters.map(wire.parameter),
    getAllowedRunModes: () => ({
      manual: adapter().runModes.includes("manual"),
      syncActions: adapter().runModes.includes("sync-actions"),
      externalTriggered: adapter().runModes.includes("external-triggered"),
    }),
    configure: (system, force) => (adapter().configure(system, force) ? system : undefined),
    startSync(session) {
      offered = undefined;
      adapter().startSync(session);
      return { major: 1, minor: 1 };
    },
    endSync: () => void adapter().endSync(),
    needSyncAgain: () => !!adapter().needSyncAgain(),
    leaseSession: () => void adapter().leaseSession(),
    syncErrorNotify(message) {
      try {
        adapter().syncErrorNotify(message);
      } catch (error) {
        helper.log("warn", errors.explain(error));
      }
    },
    release: () => void adapter().release(),
    getCurrentUtcTime() {
      const now = adapter().currentTime();
      return now == null ? undefined : micros(now);
    },
    getStructureList(locale) {
      [offered, adapter().locale] = [undefined, locale];
      return structures().map(wire.structure);
    },
    getFieldList: (owner) =>
      members(owner).flatMap(([name, it]) =>
        it.kind === "relation" || it.kind === "collection" ? [] : wire.field(name, it),
      ),
    getRelations: (owner) =>
      members(owner).flatMap(([name, it]) =>
        it.kind === "relation" ? wire.relation(name, it) : [],
      ),
    getCollections: (owner) =>
      members(owner).flatMap(([name, { kind, label = name }]) =>
        kind === "collection" ? { name, label } : [],
      ),
    getModified: () => undefined,
    getModifiedPaged: (it) => keep(ofRecords(adapter(), structure(it.structure), queryOf(it))),
    getDeleted: () => undefined,
    getDeletedPaged: (it) => keep(ofDeletions(adapter(), structure(it.structure), queryOf(it))),
    readDataPage(id) {
      const cursor = cursors.get(id);
      if (!cursor) throw new errors.Fatal(`cursor \`${id}\` is not open`);
      const { page, isLast } = cursor.next();
      if ("deleted" in page) return { tag: "deleted", val: { ids: page.deleted, last: isLast } };
      return { tag: "records", val: wire.page(page, isLast ? cursor.listing : undefined) };
    },
    leaseCursor() {},
    closeCursor: (id) => void cursors.delete(id),
    countRange: (name, min, max) => BigInt(adapter().countRange(name, min, max)),
    read: (name, id) => wire.record(structure(name), adapter().read(name, id)),
    readMany: (name, ids) =>
      Array.from(adapter().readMany(name, ids), (answer) => {
        if (answer instanceof errors.EsaError) return { tag: "err", val: wire.error(answer) };
        try {
          return { tag: "ok", val: wire.record(structure(name), answer) };
        } catch (fault) {
          if (!(fault instanceof errors.RecordFailed)) throw fault;
          return { tag: "err", val: wire.error(fault) };
        }
      }),
    chooseId(name, values) {
      const id = adapter().chooseId(name, wire.values(structure(name), values));
      return id == null ? undefined : idOf(structure(name).key ?? "id", id);
    },
    create(name, { id, idempotencyKey, values }) {
      const it = {
        values: wire.values(structure(name), values),
        id: id ?? undefined,
        idempotencyKey,
      };
      try {
        return stored(name, adapter().create(name, it));
      } catch (error) {
        // A 404 here is about the path, and its message says which.
        throw error instanceof errors.NotFound ? new errors.RecordFailed(error.message) : error;
      }
    },
    update(name, id, lastSeen, values) {
      const changes = wire.values(structure(name), values);
      return stored(name, adapter().update(name, id, revisionOf(lastSeen), changes));
    },
    delete: (name, id, lastSeen) => void adapter().delete(name, id, revisionOf(lastSeen)),
    checkDelayedCreate: (name, token) => stored(name, adapter().checkDelayed(name, token)),
    checkDelayedUpdate: (name, token) => stored(name, adapter().checkDelayed(name, token)),
    checkDelayedDelete: (name, token) => void adapter().checkDelayed(name, token),
    getProgressReport: () => adapter().progressReport(),
    getDetailedReport: () => adapter().detailedReport(),
  };
}

/**
 * The interface `esa`, in which every exception becomes one of its errors.
 * @param {new () => Adapter} Own
 */
export function serve(Own) {
  if (!(Own?.prototype instanceof Adapter)) {
    throw new TypeError("the default export must be a class that extends esa.Adapter");
  }
  helper.connect(callHelper);
  http.connect(send);
  Math.random = random;

  /** @type {Adapter | undefined} Made at the first call, as this runs while the component is built. */
  let adapter;
  const functions = exportsOf(() => {
    adapter ??= guarded(new Own());
    return adapter;
  });
  /** @type {(call: Function) => (...given: unknown[]) => unknown} */
  const served =
    (call) =>
    (...given) => {
      try {
        return call(...given);
      } catch (error) {
        throw wire.error(error);
      }
    };
  return Object.fromEntries(Object.entries(functions).map(([name, it]) => [name, served(it)]));
}
