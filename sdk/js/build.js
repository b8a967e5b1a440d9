// Builds an adapter into a component: `node esa-sdk/build.js adapter.js NAME.wasm`.

import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const [source, component] = process.argv.slice(2);
if (!source || !component) {
  console.error("usage: node esa-sdk/build.js adapter.js NAME.wasm");
  process.exit(2);
}

const sdk = import.meta.dirname;
const jco = fileURLToPath(new URL("..", import.meta.resolve("@bytecodealliance/jco")));
const work = mkdtempSync(join(tmpdir(), "esa-build-"));
try {
  const wit = join(work, "wit");
  cpSync(join(jco, "lib/wit/builtin/0.2.12"), join(wit, "deps"), { recursive: true });
  cpSync(join(sdk, "wit"), join(wit, "deps/esa"), { recursive: true });
  cpSync(join(sdk, "world.wit"), join(wit, "world.wit"));

  const entry = join(work, "entry.js");
  writeFileSync(
    entry,
    `import { serve } from ${JSON.stringify(join(sdk, "component.js"))};
     import Adapter from ${JSON.stringify(resolve(source))};
     export const esa = serve(Adapter);`,
  );
  const command = [
    ...[join(jco, "dist/jco.js"), "componentize", entry, "--wit", wit, "--out", component],
    // A tenth of the size of the default engine, and as many times quicker to build and compile.
    ...["--backend", "quickjs", "--backend-qjs-disable-async"],
    ...["--bundle", "--bundle-config", join(sdk, "bundle.js")],
  ];
  const env = { ...process.env, ESA_PROJECT: process.cwd() };
  process.exitCode = spawnSync(process.execPath, command, { stdio: "inherit", env }).status ?? 1;
} finally {
  rmSync(work, { recursive: true });
}
