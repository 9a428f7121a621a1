import { problemWith } from '../../agents-bridge/launch/command.ts';
import { Project } from '../../plans/project.ts';

export function readProject(workdir: string | null | undefined): Promise<Project> {
  return Project.read(workdir ?? '.', problemWith);
}
