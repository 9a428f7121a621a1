// Runs Eclipse Paho's interoperability tests against jobwire and Mosquitto, side by side.
// `npm run interop -- FOLDER`, with a checkout of eclipse-paho/paho.mqtt.testing.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const folder = resolve(process.env.INIT_CWD ?? '.', process.argv[2] ?? '', 'interoperability');
if (!existsSync(join(folder, 'client_test5.py'))) {
  console.error('Name a checkout of eclipse-paho/paho.mqtt.testing: npm run interop -- FOLDER');
  process.exit(64);
}
const SUITES = {
  client_test5: { name: 'MQTT 5', least: 25 },
  client_test: { name: 'MQTT 3.1.1', least: 9 },
};
const OPEN = 'TopicA/#,Topic/#,/TopicA,$TopicA/#,client_test5/#';
const home = mkdtempSync(join(tmpdir(), 'jw-interop-'));
const env = { PATH: `${process.env.PATH}:/usr/sbin`, HOME: home, PYTHONDONTWRITEBYTECODE: '1' };

// The suites set these only when they are run as programs, and then take no test's name.
const PYTHON = `
import importlib, sys, unittest
name, port, *tests = sys.argv[1:]
suite = importlib.import_module(name)
vars(suite).update(host="127.0.0.1", port=int(port), topic_prefix="client_test5/", nosubscribe_topics=["test/nosubscribe"],
  topics=["TopicA", "TopicA/B", "Topic/C", "TopicA/C", "/TopicA"],
  wildtopics=["TopicA/+", "+/C", "#", "/#", "/+", "+/+", "TopicA/#"])
if tests: unittest.main(suite, argv=["", "Test." + tests[0]])
else: print(*unittest.defaultTestLoader.getTestCaseNames(suite.Test))`;

const BROKERS = {
  jobwire: (port) => [
    process.execPath,
    resolve('dist/jobwire.cjs'),
    'broker',
    '--port',
    port,
    '--allow-topic',
    OPEN,
  ],
  Mosquitto: (port) => {
    const file = join(home, `${port}.conf`);
    writeFileSync(file, `listener ${port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\n`);
    return ['mosquitto', '-c', file];
  },
};

function run([program, ...args], options) {
  const child = spawn(program, args, { env, ...options });
  child.output = '';
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (text) => (child.output += text));
  child.ended = once(child, 'close');
  return child;
}

async function python(...args) {
  const child = run(['python3', '-c', PYTHON, ...args], {
    cwd: folder,
    timeout: 60_000,
    killSignal: 'SIGKILL',
  });
  await child.ended;
  return child.output;
}

/** Each test gets a broker of its own, so that one that fails leaves nothing for the next. */
async function passes(broker, suite, test) {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const port = `${probe.address().port}`;
  await new Promise((done) => probe.close(done));
  const server = run(BROKERS[broker](port), { env: { ...env, JOBWIRE_HOME: join(home, port) } });
  while (!/ready|running/.test(server.output) && server.exitCode === null) await sleep(50);
  const output = await python(suite, port, test);
  server.kill();
  await server.ended;
  const hasPassed = /^OK$/m.test(output);
  if (!hasPassed && process.env.VERBOSE) console.log(broker, test, output);
  return hasPassed;
}

for (const [suite, { name, least }] of Object.entries(SUITES)) {
  const tests = (await python(suite, '0')).trim().split(' ');
  for (const broker of Object.keys(BROKERS)) {
    const [waiting, missed] = [[...tests], []];
    const work = async (_, at) => {
      // Paho waits half a second for a CONNACK, which six brokers that start together can miss.
      await sleep(at * 2000);
      for (let test = waiting.shift(); test; test = waiting.shift())
        if (!(await passes(broker, suite, test))) missed.push(test);
    };
    await Promise.all(Array.from({ length: 6 }, work));
    const count = tests.length - missed.length;
    console.log(
      `${name}: ${broker} passes ${count} of ${tests.length}. Missed: ${missed.sort().join(', ') || 'none'}`,
    );
    if (broker === 'jobwire' && count < least) process.exitCode = 1;
  }
}
rmSync(home, { recursive: true, force: true });
