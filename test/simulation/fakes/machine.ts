import { LaunchFolder } from '../../../agents-bridge/launch/folder.ts';
import { runLaunch } from '../../../agents-bridge/launch/runner.ts';
import { Process } from '../scheduler.ts';
import { world } from '../world.ts';
import { Entry } from './disk.ts';
import { Terminal } from './terminal.ts';

export interface Script {
  /** The variable that every process of the launch has. */
  readonly mark: string;
  readonly process: Process;
  /** A few agents do not end until they are killed. */
  readonly isStubborn: boolean;
}

function write(path: string, text: string): void {
  const folder = path.slice(0, path.lastIndexOf('/'));
  if (world.disk.entries.has(folder))
    world.disk.link(path, Object.assign(new Entry(false, 0), { text }));
}

/** Does what the script of a launch does. `terminals` gets its pane, if it has one. */
function begin(path: string, name: string, terminals: Terminal[]): void {
  const text = world.disk.entries.get(path)?.text;
  if (!text) return;
  const { program, paths, mark } = JSON.parse(text);
  if (world.disk.entries.has(paths.pid)) return;
  const { process, random } = world;
  const pid = world.nextPid++;
  write(paths.pid, `${pid} 1`);
  world.disk.unlink(path);
  Object.assign(process, { env: program.env, cwd: program.workdir });
  world.scripts.set(pid, { mark, process, isStubborn: random.chance(0.1) });
  process.onExit.add(() => world.scripts.delete(pid));

  const { JOBWIRE_JOB: jobId, JOBWIRE_ATTEMPT: attempt, JOBWIRE_LAUNCH: folder } = program.env;
  const agent = { name: jobId ?? program.env.JOBWIRE_AGENT, pid };
  world.tell('agentBegan', agent);
  process.onExit.add(() => world.tell('agentEnded', agent));
  const exit = (status: number): void => {
    write(paths.status, String(status));
    world.tell('agentEnded', agent);
  };
  world.count(program.inPane ? 'agent started in a pane' : 'agent started headless');
  if (!jobId) world.count('standing agent started');
  if (!program.inPane) {
    void runLaunch(new LaunchFolder(folder), jobId, Number(attempt))
      .then(
        () => 0,
        () => 1,
      )
      .then((status) => {
        if (process.state === 'dead') return;
        exit(status);
        world.scheduler.kill(process);
      });
    return;
  }
  const terminal = new Terminal(`tmux:${name}`, { pid, folder: program.workdir, exit });
  terminals.push(terminal);
  process.onExit.add(() => {
    terminal.endAgents();
    terminals.splice(terminals.indexOf(terminal), 1);
  });
  write(`${folder}/conversation`, `talk-${pid}`);
  if (random.chance(0.08)) world.later(random.between(1, 1500), () => terminal.exit(1));
}

/** A script may begin late, even after the bridge that started it has gone. */
export function startScript(path: string, name = '', terminals: Terminal[] = []): void {
  if (world.process.state === 'dead') return;
  const { random, scheduler } = world;
  const process = new Process(`launch-${path.split('/').at(-2)}`, world.process.host);
  const delayMs = random.between(1, random.chance(0.1) ? 2000 : 50);
  scheduler.after(delayMs, process, () => begin(path, name, terminals));
  world.tempt(10);
}

export function signal(pid: number, name: string): void {
  const script = world.scripts.get(pid);
  if (!script || world.process.state === 'dead') return;
  const end = (): void => world.scheduler.kill(script.process);
  if (name === 'SIGKILL') world.later(0, end);
  else if (name === 'SIGTERM' && !script.isStubborn) world.later(world.random.between(1, 400), end);
}
