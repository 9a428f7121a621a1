// Runs in a tmux pane and lends its terminal to a ScriptedAgent in the test's process.
import { connect } from 'node:net';

const socket = connect(process.argv[2]);
process.stdin.setRawMode(true).pipe(socket);
socket.pipe(process.stdout);
socket.on('close', () => process.exit());
socket.on('error', () => {});
