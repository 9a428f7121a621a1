import { addEmit } from './commands/emit.ts';
import { newProgram, runProgram } from './program.ts';

const program = newProgram();
addEmit(program);
void runProgram(program);
