// The build leaves V8's bytecode beside the chunks, because `status` takes a third longer without.
// Another Node finds none of its own there, and compiles as usual. Nothing is written.
const { existsSync, readFileSync } = require('node:fs');
const { Script } = require('node:vm');

const BYTECODE = `bytecode/${process.version}-${process.platform}-${process.arch}`;
const loaded = new Map();

function scriptOf(filename, cachedData) {
  const source = readFileSync(filename).toString();
  const wrapped = `(function(exports,require,module,__filename,__dirname){${source}\n})`;
  return new Script(wrapped, { filename, cachedData });
}

/** The `require` of the chunks, which lie beside the bin file and form no cycle. */
function load(name) {
  if (!loaded.has(name))
    loaded.set(name, name.startsWith('./') ? run(name.slice(2)) : require(name));
  return loaded.get(name);
}

function run(file) {
  const filename = `${__dirname}/${file}`;
  const bytecode = `${__dirname}/${BYTECODE}/${file}`;
  const script = scriptOf(filename, existsSync(bytecode) ? readFileSync(bytecode) : undefined);
  const chunk = { exports: {} };
  script.runInThisContext()(chunk.exports, load, chunk, filename, __dirname);
  return chunk.exports;
}

module.exports = { BYTECODE, load, scriptOf };
