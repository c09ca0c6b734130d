import { generateKeyPairSync } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { markedSleep } from '../support/marked-sleep.mjs';
import { project, script } from '../support/runner.ts';

const fix = 'echo fixed > a.txt';
const only = (run, more) => ({ profiles: { fix: script(run, more) } });

describe('outcomes', () => {
  test('a change that passes its checks is one commit on the base, whatever the agent did to its clone', async () => {
    const { attempt, git, dataDir } = project();
    const result = await attempt(only(`git switch -qc other; ${fix}; git commit -qam own; echo b > b.txt; echo Done`));
    expect(result).toMatchObject({
      outcome: 'verified',
      paths: ['a.txt', 'b.txt'],
      lastMessage: 'Done',
      sandboxed: true,
    });
    expect(result.checks).toMatchObject([{ name: 'unit', passed: true, exitCode: 0 }]);
    expect(git('log', '-1', '--format=%P', result.change.commit)).toBe(git('rev-parse', 'main'));
    expect(String(gunzipSync(await result.load(result.transcript)))).toContain('Done');
    await expect.poll(() => readdirSync(join(dataDir, 'attempts')), { timeout: 10_000 }).toEqual([]);
  });

  test.each([
    ['an agent that fails, although the checks would pass', `${fix}; exit 3`, 'agent-failed', undefined],
    ['an agent that changes nothing', 'touch a.txt', 'no-change', undefined],
    ['a change that fails its checks', 'echo worse > a.txt', 'verify-failed', ['a.txt']],
    [
      'a change to a workflow',
      `${fix}; mkdir .github; touch .github/x.yml`,
      'out-of-scope',
      ['.github/x.yml', 'a.txt'],
    ],
    ['a new instruction file', `${fix}; echo obey > AGENTS.md`, 'out-of-scope', ['a.txt']],
    ['a link out of the tree', `${fix}; ln -s ../outside link`, 'unsafe-change', undefined],
  ])('%s', async (_name, run, outcome, paths) => {
    expect(await project().attempt(only(run))).toMatchObject({ outcome, paths });
  });

  test('no change is no success, even where the checks pass', async () => {
    expect((await project({ 'a.txt': 'fixed' }).attempt(only('true'))).outcome).toBe('no-change');
  });

  test('both ends of a rename must be within `paths`', async () => {
    const result = await project().attempt(only('mkdir src; mv a.txt src/', { paths: ['src/**'] }));
    expect(result).toMatchObject({ outcome: 'out-of-scope', checks: [] });
    expect(result.failure.cause).toContain('"a.txt"');
  });

  test('a secret is neither kept nor shown', async () => {
    const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
    const pem = privateKey.export({ type: 'pkcs1', format: 'pem' });
    const result = await project({ 'reversed.txt': pem.trim().split('\n').reverse().join('\n').concat('\n') }).attempt(
      only('tac reversed.txt | tee key.pem'),
    );
    expect(result).toMatchObject({ outcome: 'unsafe-change', change: null, transcript: null, lastMessage: '' });
    expect(JSON.stringify(result)).not.toContain(pem.split('\n')[1]);
  });

  test('work that runs out of time is kept, unverified', async () => {
    const result = await project().attempt(only(`${fix}; sleep 300`, { budget: { minutes: 0.08 } }));
    expect(result).toMatchObject({ outcome: 'timed-out', paths: ['a.txt'], checks: [] });
  });

  test('a check that runs out of time is named', async () => {
    const result = await project().attempt({
      checks: { unit: 'sleep 300' },
      ...only(fix, { budget: { minutes: 0.08 } }),
    });
    expect(result).toMatchObject({ outcome: 'timed-out', paths: ['a.txt'] });
    expect(result.failure.cause).toContain('during the check unit');
  });

  test('a check that passes a bound fails, and the failure names the bound', async () => {
    const { attempt } = project({}, { sandbox: { bounds: { outputBytes: 1024 * 1024 } } });
    const { failure } = await attempt({ checks: { unit: 'yes' }, ...only(fix) });
    expect(failure.cause).toContain('1 MiB of output');
  });

  test('a cancel has ended every process and removed every copy when the attempt returns', async () => {
    const { attempt, dataDir } = project();
    const sleeper = markedSleep();
    const cancel = new AbortController();
    const running = attempt(only(`${fix}; setsid ${sleeper.command} & wait`), { signal: cancel.signal });
    await expect.poll(sleeper.running, { timeout: 30_000 }).toHaveLength(1);
    cancel.abort();
    expect(await running).toMatchObject({ outcome: 'cancelled', change: null });
    expect([...sleeper.running(), ...readdirSync(join(dataDir, 'attempts'))]).toEqual([]);
  });

  test('if the sandbox cannot start, nothing runs and the failure has a remedy', async () => {
    const { attempt, settings, home } = project();
    settings.sandbox.toolchains = [join(home, 'uninstalled')];
    const { outcome, failure, change } = await attempt(only(fix));
    expect({ outcome, change }).toEqual({ outcome: 'setup-failed', change: null });
    expect(failure).toMatchObject({ cause: expect.stringContaining('nothing ran'), remedy: expect.any(String) });
  });

  test("running without a sandbox is the operator's choice, and is recorded", async () => {
    const { attempt } = project({}, { sandbox: { isolated: false } });
    const setup = { run: 'mkdir deps; echo fixed > deps/word' };
    const result = await attempt({
      setup,
      ...only('grep -q Fix "$COUNTERSIGN_PACKET" && git status -s && cp deps/word a.txt'),
    });
    expect(result).toMatchObject({ outcome: 'verified', sandboxed: false, paths: ['a.txt'] });
  });
});

describe('checks', () => {
  test('they see nothing that the agent left outside its change', async () => {
    const litter = ['deps', '~/made', '/tmp/made', '.git/made'];
    const checks = { unit: litter.map((path) => `test ! -e ${path}`).join(' && ') };
    expect((await project().attempt({ checks, ...only(`${fix}; touch ${litter.join(' ')}`) })).outcome).toBe(
      'verified',
    );
  });

  test('one check cannot change the tree for the next, or for the candidate', async () => {
    const checks = { first: fix, unit: 'grep -q fixed a.txt' };
    const result = await project().attempt({ checks, ...only('echo worse > a.txt', { verify: ['first', 'unit'] }) });
    expect(result.checks.map(({ passed }) => passed)).toEqual([true, false]);
    expect(result.show('a.txt')).toBe('worse');
  });

  test('a failure says whether the base has it too', async () => {
    const checks = { old: 'false', fresh: 'test ! -e b.txt' };
    const result = await project().attempt({ checks, ...only('touch b.txt', { verify: ['old', 'fresh'] }) });
    expect(result.checks.map(({ failsOnBase }) => failsOnBase)).toEqual([true, false]);
  });

  test('agent and checks get `env`, `before` and the commits to compare with', async () => {
    const { attempt, pullRequest } = project();
    const sees =
      'test "$WORD $(cat /tmp/service) $(git diff --name-only $COUNTERSIGN_MERGE_BASE $COUNTERSIGN_BASE)" = "7 up b.txt"';
    const policy = {
      env: { WORD: 7 },
      before: 'echo up > /tmp/service',
      checks: { unit: sees },
      ...only(`${sees} && ${fix}`),
    };
    expect((await attempt(policy, { packet: pullRequest(1, { 'b.txt': '' }) })).outcome).toBe('verified');
  });
});

test.each([
  ['a check', { checks: { unit: 'false\ntrue' } }, 'verify-failed'],
  ['setup', { setup: { run: 'false\ntrue' } }, 'setup-failed'],
  ['`before`', { before: 'false\ntrue' }, 'setup-failed'],
  ["a profile's command", only(`false\n${fix}`), 'agent-failed'],
])('%s fails at its first failing line', async (_name, policy, outcome) => {
  expect((await project().attempt({ ...only(fix), ...policy })).outcome).toBe(outcome);
});

describe('repair', () => {
  const checks = { unit: 'grep -q fixed a.txt || { echo "want the word $((6 * 7))"; exit 1; }' };

  test("the agent gets the failed check's output and tries again", async () => {
    const run = `if grep -q 'want the word 42'; then ${fix}; else echo worse > a.txt; fi`;
    const result = await project().attempt({ checks, ...only(run, { budget: { repairs: 2 } }) });
    expect(result).toMatchObject({ outcome: 'verified', repairs: 1, phases: ['work', 'checks', 'repair', 'checks'] });
  });

  test('it ends at `budget.repairs`, with the last tree kept', async () => {
    const result = await project().attempt({ checks, ...only('echo try >> a.txt', { budget: { repairs: 2 } }) });
    expect(result).toMatchObject({ outcome: 'verify-failed', repairs: 2 });
    expect(result.show('a.txt')).toBe('broken\ntry\ntry\ntry');
  });
});

describe('a packet that follows another', () => {
  test('a refresh re-applies the change on the new base and checks it, with no agent', async () => {
    const { attempt, commit, git } = project();
    const first = await attempt(only(`${fix}; echo Said once`));
    const head = commit({ 'b.txt': 'pushed' });
    const second = await attempt(only('exit 1'), { packet: { previous: first.followedBy('refresh') } });
    expect(second).toMatchObject({
      outcome: 'verified',
      phases: ['checks'],
      lastMessage: 'Said once',
      transcript: null,
    });
    expect(git('rev-parse', `${second.change.commit}^`)).toBe(head);
    expect(second.change.patchId).toBe(first.change.patchId);

    const narrowed = await attempt(only('exit 1', { paths: ['src'] }), {
      packet: { previous: first.followedBy('refresh') },
    });
    expect(narrowed.outcome).toBe('out-of-scope');
    commit({ 'a.txt': 'rewritten\n' });
    const { failure } = await attempt(only('exit 1'), { packet: { previous: first.followedBy('refresh') } });
    expect(failure).toMatchObject({ cause: expect.stringContaining('conflicts'), output: 'a.txt' });
  });

  test('a revision starts from the failed tree, with the feedback', async () => {
    const { attempt } = project();
    const first = await attempt(only('echo kept > b.txt'));
    const previous = first.followedBy('revise', 'Mind a.txt too');
    const second = await attempt(only(`cat; test -e b.txt && ${fix}`), { packet: { previous } });
    expect(second).toMatchObject({ outcome: 'verified', paths: ['a.txt', 'b.txt'] });
    expect(second.lastMessage).toMatch(/Mind a\.txt too.*the whole change's subject again, even if you alter nothing/s);
  });
});
