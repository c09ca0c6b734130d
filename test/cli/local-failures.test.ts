import { chmodSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { expect, test } from 'vitest';
import { localProject } from '../support/local-project.ts';

const path = '.github/countersign.yml';
const policy = (more = {}) =>
  JSON.stringify({
    version: 1,
    checks: { a: 'true' },
    profiles: { fix: { agent: 'command', run: 'touch b', verify: ['a'] } },
    ...more,
  });
const env = { COUNTERSIGN_TOOLCHAIN_CHANNEL: 'off' };

/** Sends `signal` once the command has printed `cue`. */
async function interrupted(running, cue, signal) {
  let printed = '';
  running.stderr.on('data', function listen(chunk) {
    printed += chunk;
    if (!printed.includes(cue)) return;
    running.stderr.off('data', listen);
    running.kill(signal);
  });
  const { exitCode, stdout, stderr } = await running;
  expect([exitCode, stderr.split('\n').at(-1)]).toEqual([
    1,
    'countersign: Interrupted. Run the command again to finish.',
  ]);
  expect(stdout + stderr).not.toMatch(/✗|fail|Mend|passes/);
}

test.each([
  ['setup', 'SIGINT', { setup: { run: 'sleep 600' } }],
  ['checks', 'SIGTERM', { checks: { a: 'sleep 600' } }],
])('`init --run` that is interrupted in %s says so, and blames and edits nothing', async (stage, signal, more) => {
  const { root, run } = localProject({ [path]: policy(more) });
  await interrupted(run(['init', '--run'], { env }), `${stage}: `, signal);
  expect(readFileSync(join(root, path), 'utf8')).toBe(policy(more));
});

test('`init` that is interrupted at its question writes nothing', async () => {
  const { root, run } = localProject();
  await interrupted(
    run(['init', '--run', '--check', 'true'], { env, input: new PassThrough() }),
    'Who approves',
    'SIGINT',
  );
  expect(existsSync(join(root, path))).toBe(false);
});

const corrupt =
  (name) =>
  ({ root, git }) => {
    const file = join(root, '.git/objects', git('rev-parse', name).replace(/^../, '$&/'));
    chmodSync(file, 0o600);
    writeFileSync(file, 'junk');
  };

test.each([
  ['no repository', ({ root }) => rmSync(join(root, '.git'), { recursive: true }), 'not a git repository'],
  ['no commit', ({ git }) => void git('update-ref', '-d', 'HEAD'), 'names no commit'],
  ['a corrupt tree', corrupt('HEAD^{tree}'), 'is corrupt'],
  ['a corrupt file', corrupt(`HEAD:${path}`), 'is corrupt'],
  ['no git', () => ({ PATH: '/nonexistent' }), 'Could not start git. Install it'],
])('%s is one line, with no stack trace', async (_name, damage, said) => {
  const project = localProject({ [path]: policy() });
  const { stderr, failed } = await project.run(['init', '--run'], { env: { ...env, ...damage(project) } });
  expect([failed, stderr.replace(/^(checks: a|Running on HEAD.*)\n/, '')]).toEqual([
    true,
    expect.stringMatching(`^countersign: .*${said}.*$`),
  ]);
});

test.each(['true', 'exit 3'])('`run` shows a failed setup when the agent then does `%s`', async (run) => {
  const profiles = { fix: { agent: 'command', run, verify: ['a'] } };
  const project = localProject({ [path]: policy({ setup: { run: 'echo no-registry; exit 7' }, profiles }) });
  const { stdout } = await project.run(['run', 'fix', 'it'], { env });
  expect(stdout).toMatch(/Setup failed, so the work went on without its result.*status 7.*no-registry/s);
});
