// Installs what a fresh clone lacks, and says so. `node scripts/ensure.mjs [demo|tests|bench]`
import { spawnSync } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';
import { resolve } from 'node:path';

// Debian puts the mosquitto daemon where only root's PATH looks.
const PATH = `${process.env.PATH}:/usr/sbin:/usr/local/sbin:/opt/homebrew/sbin`;
const has = (program) =>
  spawnSync('sh', ['-c', `command -v ${program}`], { env: { PATH } }).status === 0;

const PROGRAMS = [
  { name: 'redis-server', apt: 'redis-server', brew: 'redis' },
  { name: 'tmux', apt: 'tmux', brew: 'tmux' },
  { name: 'mosquitto', apt: 'mosquitto', brew: 'mosquitto' },
  { name: 'mosquitto_sub', apt: 'mosquitto-clients', brew: 'mosquitto' },
  { name: 'ps', apt: 'procps' },
  { name: 'openssl', apt: 'openssl', brew: 'openssl' },
  { name: 'ip', apt: 'iproute2' },
  {
    name: "Python's paho",
    apt: 'python3-paho-mqtt',
    isThere: () =>
      !has('apt-get') || spawnSync('/usr/bin/python3', ['-c', 'import paho.mqtt']).status === 0,
  },
  { name: 'chromium', apt: 'chromium', brew: 'chromium' },
  { name: 'git', apt: 'git', brew: 'git' },
  { name: 'make', apt: 'make' },
  { name: 'git-lfs', apt: 'git-lfs', brew: 'git-lfs' },
  { name: 'ssh-keygen', apt: 'openssh-client' },
];
const named = (...names) => PROGRAMS.filter(({ name }) => names.includes(name));
const FOR_BENCH = [
  ...named('redis-server', 'tmux', 'mosquitto', 'git', 'chromium'),
  { name: 'nats-server', apt: 'nats-server', brew: 'nats-server' },
];

function run(command, ...args) {
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  if (spawnSync(command, args, { stdio: 'inherit', env }).status === 0) return;
  console.error(`"${[command, ...args].join(' ')}" failed. Fix that, and run this again.`);
  process.exit(1);
}

function installPrograms(programs) {
  const missing = programs.filter((program) => !(program.isThere?.() ?? has(program.name)));
  if (missing.length === 0) return;
  const manager = has('apt-get') ? 'apt' : has('brew') ? 'brew' : undefined;
  const names = missing.map((program) => program.name).join(', ');
  if (!manager) {
    console.error(`This needs ${names}. Install that, and run this again.`);
    process.exit(1);
  }
  console.log(`This needs ${names}: installing with ${manager}.`);
  const packages = [...new Set(missing.flatMap((program) => program[manager] ?? []))];
  if (manager === 'brew') return run('brew', 'install', ...packages);
  const apt = process.getuid() === 0 ? ['apt-get'] : ['sudo', 'apt-get'];
  run(...apt, 'update', '-qq');
  run(...apt, 'install', '-y', '-qq', '--no-install-recommends', ...packages);
}

const installed = 'node_modules/.package-lock.json';
if (!existsSync(installed) || statSync(installed).mtimeMs < statSync('package-lock.json').mtimeMs) {
  console.log('Installing the npm dependencies.');
  run('npm', 'ci', '--include=dev', '--ignore-scripts', '--prefer-offline', '--no-audit');
}
if (process.argv[2] === 'demo') installPrograms(named('git', 'tmux'));
if (process.argv[2] === 'bench') installPrograms(FOR_BENCH);
if (process.argv[2] === 'tests') {
  const redis = process.env.JOBWIRE_TEST_REDIS;
  if (redis && !has(redis)) {
    console.error(`This needs ${redis} on the PATH. Install it, and run this again.`);
    process.exit(1);
  }
  installPrograms(PROGRAMS);
  if (has('micromamba') && !has('docker-compose') && !existsSync('.tools/compose/bin')) {
    console.log('Installing docker-compose into .tools/, to check compose.yaml.');
    // The one test that needs it says so if this fails.
    spawnSync(
      'micromamba',
      [
        'create',
        '-y',
        '-q',
        '-p',
        resolve('.tools/compose'),
        '-c',
        'conda-forge',
        'docker-compose',
      ],
      { stdio: 'inherit' },
    );
  }
}
run(process.execPath, 'scripts/build.mjs');
