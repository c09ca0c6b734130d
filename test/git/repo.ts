import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execaSync } from 'execa';
import { openClones } from '../../src/git/clones.ts';
import { scratch } from '../support/scratch.ts';

const env = {
  PATH: process.env.PATH,
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_CONFIG_COUNT: '3',
  GIT_CONFIG_KEY_0: 'user.name',
  GIT_CONFIG_VALUE_0: 'maintainer',
  GIT_CONFIG_KEY_1: 'user.email',
  GIT_CONFIG_VALUE_1: 'maintainer@example.com',
  GIT_CONFIG_KEY_2: 'safe.directory',
  GIT_CONFIG_VALUE_2: '*',
};

/** The sandbox's user when the tests run as root. */
export const owner = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : undefined;

export const authorship = {
  message: 'A change',
  identity: { name: 'countersign[bot]', email: 'bot@example.com' },
  date: '2025-01-02T03:04:05.678Z',
};

export const sh = (cwd, script, options = {}) =>
  execaSync('sh', ['-ec', script], { cwd, env, extendEnv: false, ...options }).stdout;

/** Does in a workspace what an agent would, as its user. */
export const act = (workspace, script) => sh(workspace.dir, script, owner);

/** A repository with one commit of `files`. In `commit`, null removes a file. */
export function repo(files = { 'a.txt': 'a\n' }, initFlags = '') {
  const root = scratch();
  const dir = join(root, 'repo');
  sh(root, `git init -q -b main ${initFlags} repo`);
  function commit(changes = {}, script = 'true') {
    for (const [path, content] of Object.entries(changes)) {
      mkdirSync(dirname(join(dir, path)), { recursive: true });
      if (content === null) rmSync(join(dir, path));
      else writeFileSync(join(dir, path), content);
    }
    return sh(dir, `git add -A -f; ${script}; git commit -q --allow-empty -m change; git rev-parse HEAD`);
  }
  const gitDir = join(dir, '.git');
  let attempts = 0;
  return {
    root,
    dir,
    gitDir,
    first: commit(files),
    commit,
    sh: (script) => sh(dir, script),
    clones(options = {}) {
      const base = options.base ?? sh(dir, 'git rev-parse HEAD');
      return openClones({
        source: gitDir,
        dir: join(root, `attempt-${++attempts}`),
        base,
        mergeBase: base,
        owner,
        ...options,
      });
    },
  };
}
