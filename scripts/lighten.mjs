// An esbuild plugin that leaves out of the command what its libraries load and it never runs.
// Without it `emit` and `status` take 15% longer, and an agent waits for each.
import { readFile } from 'node:fs/promises';
import { relative, sep } from 'node:path';

/** A module that is loaded when one of its exports is first read. */
const onFirstUse = (name) =>
  `module.exports = new Proxy({}, { get: (_, key) => require('${name}')[key] });`;

/** The same for `import`, which reads the exports at once: a module of Node's own functions. */
const onFirstCall = (name) =>
  Object.keys(process.getBuiltinModule(name))
    .map((key) => `export const ${key} = (...all) => require('${name}').${key}(...all);`)
    .join('\n');

/** `name` is replaced by `source` in the files that match `from`, or everywhere. */
const STAND_INS = [
  // It is a copy of Node's own streams, for browsers.
  { name: 'readable-stream', from: /\/mqtt\//, source: "module.exports = require('node:stream');" },
  // jobwire opens its own sockets, so it needs none of the transports and proxies.
  { name: 'mqtt', source: "export { default as MqttClient } from 'mqtt/lib/client';" },
  // mqtt.js uses it in browsers only.
  { name: 'worker-timers', source: '' },
  // For topic aliases, and for subcommands that are programs of their own.
  { name: 'lru-cache', from: /\/mqtt\//, source: onFirstUse('lru-cache') },
  { name: 'node:child_process', from: /\/commander\//, source: onFirstUse('node:child_process') },
  // Few commands ask git.
  { name: 'node:child_process', from: /^client\//, source: onFirstCall('node:child_process') },
  // mqtt-packet uses it as a list, never as a stream.
  { name: 'bl', from: /\/mqtt-packet\//, source: "module.exports = require('bl/BufferList.js');" },
  // It opens stderr and looks for colours even when it is to print nothing.
  {
    name: 'debug',
    from: /\/mqtt(-packet)?\//,
    source: "module.exports = process.env.DEBUG ? require('debug') : () => () => {};",
  },
];

export const lighten = {
  name: 'lighten',
  setup(build) {
    for (const [at, { name, from = /./, source }] of STAND_INS.entries()) {
      const [filter, namespace] = [new RegExp(`^${name}$`), `stand-in-${at}`];
      build.onResolve({ filter, namespace: 'file' }, ({ importer }) =>
        from.test(relative('.', importer).replaceAll(sep, '/'))
          ? { path: name, namespace }
          : undefined,
      );
      build.onLoad({ filter, namespace }, () => ({ contents: source, resolveDir: process.cwd() }));
    }
    // esbuild drops the unused parts of zod, such as its 50 languages, only from this form.
    build.onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
      contents: (await readFile(path, 'utf8')).replace(
        "import { z } from 'zod'",
        "import * as z from 'zod'",
      ),
      loader: 'ts',
    }));
  },
};
