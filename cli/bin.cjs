#!/usr/bin/env node
// Agents call `emit` all day, so it has a bundle of its own, and skips the ES module loader.
if (process.argv[2] === 'emit') require('./emit.cjs');
else void import(process.argv[2] === 'hook' ? './hook.js' : './main.js');
