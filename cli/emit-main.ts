import { drawIdsCheaply } from '../client/ids.ts';
import { addEmit } from './commands/emit.ts';
import { newProgram, runProgram } from './program.ts';

drawIdsCheaply();
const program = newProgram();
addEmit(program);
void runProgram(program);
