// Write an esa adapter in JavaScript: extend `Adapter`, and export the class as the default.

export * from "./adapter.js";
export {
  AuthenticationFailed,
  CheckpointExpired,
  ConfigurationInvalid,
  Delayed,
  EsaError,
  Fatal,
  NotFound,
  OptimisticLockFailure,
  OutcomeUnknown,
  RecordFailed,
  TryAgain,
  Unsupported,
} from "./errors.js";
export * as helper from "./helper.js";
export * as http from "./http.js";
export * as json from "./json.js";
export { Decimal } from "./json.js";

/** @typedef {import("./metadata.js").Fields} Fields */
/** @typedef {import("./metadata.js").Parameter} Parameter */
/** @typedef {import("./metadata.js").Structure} Structure */
/** @typedef {import("./metadata.js").Values} Values */
