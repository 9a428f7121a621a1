import { renameSync, writeFileSync } from './fs.ts';

export default {
  sync(path: string, text: string): void {
    writeFileSync(`${path}.part`, text);
    renameSync(`${path}.part`, path);
  },
};
