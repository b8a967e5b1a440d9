// How jco's bundler joins an adapter, its packages and the SDK into one module.

import { SourceMap } from "node:module";
import { join, relative, resolve } from "node:path";

const sdk = import.meta.dirname;
const project = process.env.ESA_PROJECT ?? ".";

/**
 * Appends where each line of the author's own code came from, for `explain`.
 * @type {import("rolldown").Plugin}
 */
const origins = {
  name: "esa-origins",
  generateBundle(_, bundle) {
    for (const [name, chunk] of Object.entries(bundle)) {
      if (name.endsWith(".map")) delete bundle[name];
      if (chunk.type !== "chunk" || !chunk.map) continue;
      const map = new SourceMap(JSON.parse(chunk.map.toString()));
      const places = chunk.code.split("\n").flatMap((text, line) => {
        const entry = map.findEntry(line, text.length);
        if (!("originalSource" in entry) || entry.generatedLine !== line) return [];
        const file = entry.originalSource;
        const isOwn = !file.startsWith(sdk) && !file.includes("node_modules");
        return isOwn ? [[line + 1, `${relative(project, file)}:${entry.originalLine + 1}`]] : [];
      });
      chunk.code += `\nglobalThis.esaOrigins = ${JSON.stringify(Object.fromEntries(places))};\n`;
    }
  },
};

/** @type {import("rolldown").RolldownOptions} */
export default {
  external: /^esa:/,
  plugins: [origins],
  // jco's own stand-ins for these need a host that offers Node.js.
  transform: {
    target: "es2023",
    inject: {
      console: [join(sdk, "globals.js"), "console"],
      fetch: [join(sdk, "globals.js"), "fetch"],
    },
  },
  output: {
    sourcemap: "hidden",
    sourcemapPathTransform: (source, map) => resolve(map, "..", source),
  },
};
