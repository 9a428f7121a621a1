import { LaunchFolder } from '../agents-bridge/launch/folder.ts';
import { runLaunch } from '../agents-bridge/launch/runner.ts';

// A bridge starts this for each attempt of a headless job that it owns.
const { JOBWIRE_LAUNCH = '', JOBWIRE_JOB = '', JOBWIRE_ATTEMPT } = process.env;
void runLaunch(new LaunchFolder(JOBWIRE_LAUNCH), JOBWIRE_JOB, Number(JOBWIRE_ATTEMPT)).then(() =>
  process.exit(),
);
