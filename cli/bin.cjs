#!/usr/bin/env node
const { load } = require('./chunks.cjs');

// Agents call `emit` and `hook` all day, so each has an entry of its own.
const [, , command] = process.argv;
load(`./${command === 'emit' || command === 'hook' ? command : 'main'}.cjs`);
