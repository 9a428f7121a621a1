#!/usr/bin/env node
const { load } = require('./chunks.cjs');

// Agents call `emit` and `hook` all day, and a bridge starts a `runner` for each headless job.
// So each has an entry of its own.
const [, , command] = process.argv;
load(`./${['emit', 'hook', 'runner'].includes(command) ? command : 'main'}.cjs`);
