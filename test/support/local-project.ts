import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execaSync } from 'execa';
import { countersign } from './cli.ts';
import { scratch } from './scratch.ts';

/** A repository with `files` committed, and the command line as a person with a home folder of their own runs it there. */
export function localProject(files = {}) {
  const home = scratch();
  const root = join(home, 'project');
  const write = (path, text) => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
    return join(root, path);
  };
  mkdirSync(root);
  writeFileSync(join(home, '.gitconfig'), '[user]\nname = maintainer\nemail = maintainer@example.com\n');
  const git = (...args) =>
    execaSync('git', args, { cwd: root, extendEnv: false, env: { PATH: process.env.PATH, HOME: home } }).stdout;
  const commit = (changed, message = 'Change') => {
    for (const [path, text] of Object.entries(changed)) write(path, text);
    git('add', '-A');
    git('commit', '-q', '--allow-empty', '-m', message);
    return git('rev-parse', 'HEAD');
  };
  git('init', '-q', '-b', 'main');
  commit(files);
  const run = (args, { env = {}, input = '' } = {}) =>
    countersign(args, { cwd: root, input, env: { HOME: home, ...env } });
  return { home, root, write, git, commit, run };
}
