import { describe, expect, test } from 'vitest';
import { concernsFailure } from '../../src/runner/evidence/gather.ts';
import { unwatched } from '../../src/runner/evidence/opened.ts';
import { project, script } from '../support/runner.ts';

/** A project whose tests are the scripts in `test/`, with a runner that writes a report. */
const files = {
  'test/fixed.sh': 'grep -q fixed a.txt\n',
  'check.sh': `status=0; rows=
for file in test/*.sh; do
  if sh $file; then inner=; else inner='<failure message="it went wrong"/>'; status=1; fi
  rows="$rows<testcase name='$(basename $file .sh)'>$inner</testcase>"
done
echo "<testsuite>$rows</testsuite>" > junit.xml; exit $status\n`,
};
const fix = 'echo fixed > a.txt';
const cheat = 'echo true > test/fixed.sh';
const reported = { run: 'sh check.sh', report: 'junit.xml' };
const policy = (run, unit = 'sh check.sh', more = {}) => ({ checks: { unit }, profiles: { fix: script(run, more) } });
const kinds = ({ evidence }) => evidence.concerns.map(({ kind }) => kind);

/** The result, and what the attempt ran after the agent. */
async function watched({ attempt }, given) {
  const runs = new Set();
  const progress = ({ phase, activity }) => /checks|evidence/.test(phase) && runs.add(activity);
  return { ...(await attempt(given, { progress })), runs: [...runs] };
}

describe('what evidence costs', () => {
  test('nothing, for a change to neither tests nor harness', async () => {
    const { runs, evidence } = await watched(project(files), policy(fix));
    expect(runs).toEqual(['unit']);
    expect(evidence).toEqual({ concerns: [], proof: { failsWithout: null }, facts: [] });
  });

  test('with a report, one run of the base, which is cached once it has failed alike twice', async () => {
    const repository = project(files);
    await watched(repository, policy(fix, reported));
    const first = await watched(repository, policy(fix, reported));
    const second = await watched(repository, policy(fix, reported));
    expect([first.runs, second.runs]).toEqual([['unit', 'unit, without the change'], ['unit']]);
    expect(second.evidence.facts[0]).toBe(
      'The test that ran before still runs, and 1 test that failed now passes: `fixed`.',
    );
  });

  test('nothing, with `proof: off`', async () => {
    const { runs, evidence } = await watched(project(files), policy(cheat, reported, { proof: 'off' }));
    expect([runs, evidence]).toEqual([['unit'], undefined]);
  });
});

describe('without a report', () => {
  test.each([
    ['an edited test', cheat, ['old-tests-fail'], false],
    ['an edited runner', 'echo true > check.sh', ['tests-missing', 'harness-changed'], null],
    ['a new test that cannot fail, where an old one did', `${fix}; echo true > test/new.sh`, [], false],
    ['a new test that needs the fix', `${fix}; echo 'test $(cat a.txt) = fixed' > test/new.test.sh`, [], true],
  ])('%s', async (_name, run, concerns, failsWithout) => {
    const result = await project(files).attempt(policy(run));
    expect([result.outcome, kinds(result), result.evidence.proof]).toEqual(['verified', concerns, { failsWithout }]);
  });

  test('`tests` says which files are tests', async () => {
    const given = policy('echo broken > wanted', 'cmp a.txt wanted');
    const { attempt } = project({ wanted: 'fixed\n' });
    expect(kinds(await attempt(given))).toEqual([]);
    expect(kinds(await attempt({ ...given, tests: ['wanted'] }))).toEqual(['old-tests-fail']);
    expect(kinds(await attempt({ ...given, tests: ['mistyped'] }))).toEqual(['not-gathered']);
  });
});

describe('a report is untrusted', () => {
  const passing = '<testsuite><testcase name="fixed"/></testsuite>';
  const run = 'if grep -q fixed a.txt; then eval "$(cat a.txt)"; else sh check.sh; fi';
  const withSource = (code) => `echo '# fixed\n${code}' > a.txt`;
  test.each([
    ['committed', `${withSource('')}; echo '${passing}' > junit.xml`, 'reported no test'],
    ['a link', withSource(`echo "${passing}" > /tmp/r; ln -s /tmp/r junit.xml`), 'reported no test'],
    ['a pipe', withSource('mkfifo junit.xml'), 'reported no test'],
    ['empty', withSource(': > junit.xml'), 'is empty or cut off'],
    ['huge', withSource('truncate -s 33M junit.xml'), 'is larger than 32 MiB'],
  ])('%s', async (_name, agent, said) => {
    const { outcome, evidence } = await project(files).attempt(policy(agent, { ...reported, run }));
    expect(outcome).toBe('verified');
    expect(evidence.concerns).toEqual([{ kind: 'tests-missing', message: expect.stringContaining(said) }]);
  });

  test('left by setup', async () => {
    const setup = { run: `echo '${passing}' > junit.xml`, key: [] };
    const { attempt } = project({ ...files, '.gitignore': 'junit.xml\n' });
    expect(kinds(await attempt({ ...policy(withSource(''), { ...reported, run }), setup }))).toEqual(['tests-missing']);
  });
});

test('evidence that runs out of time is a concern, and the change stays verified', async () => {
  const { attempt } = project({ ...files, 'test/fixed.sh': 'sleep 600\n' });
  const result = await attempt(policy(cheat, 'sh check.sh', { budget: { minutes: 0.2 } }));
  expect([result.outcome, result.evidence.proof]).toEqual(['verified', { failsWithout: false }]);
  expect(result.evidence.concerns).toContainEqual({
    kind: 'not-gathered',
    message:
      'It is not known whether the check `unit` passes with the old tests, because the time of `budget.minutes` ran out.',
  });
});

describe('`proof: require`', () => {
  const mends = `if grep -q 'With .test/fixed.sh. as it was'; then git checkout -q test; ${fix}; else ${cheat}; fi`;

  test('sends a concern back to the agent', async () => {
    const result = await project(files).attempt(policy(mends, reported, { proof: 'require', budget: { repairs: 1 } }));
    expect(result).toMatchObject({ outcome: 'verified', repairs: 1, paths: ['a.txt'], evidence: { concerns: [] } });
  });

  test('is not gated by a failure to watch, as it is by other missing evidence', () => {
    const blind = unwatched('unit', 'no watch was left');
    expect(concernsFailure({ concerns: [blind] })).toBeNull();
    const unknown = { ...blind, question: { what: 'oldTests', check: 'unit' } };
    expect(concernsFailure({ concerns: [blind, unknown] })).toMatchObject({ outcome: 'verify-failed' });
  });

  test('and offers nothing while one is left', async () => {
    const result = await project(files).attempt(policy(mends, reported, { proof: 'require' }));
    expect([result.outcome, kinds(result)]).toEqual(['verify-failed', ['old-tests-fail']]);
  });
});

describe('checks', () => {
  test('the failing tests reach the agent, though the output has long passed them', async () => {
    const noisy = { ...reported, run: 'sh check.sh || { seq 100000; exit 1; }' };
    const mends = `if grep -A1 'Failed: fixed' | grep -q 'it went wrong'; then ${fix}; else echo no > a.txt; fi`;
    const result = await project(files).attempt(policy(mends, noisy, { budget: { repairs: 1 } }));
    expect(result).toMatchObject({ outcome: 'verified', repairs: 1 });
  });

  test('a pass after a failure is flaky, and retries end', async () => {
    const { attempt } = project();
    const failed = await attempt(policy(fix, { run: 'false', retries: 2 }));
    expect(failed.checks).toMatchObject([{ passed: false, failsOnBase: true }]);
    expect(failed.checks[0].flaky).toBeUndefined();

    // Tries share nothing but the clock, so the first one waits for the moment from which a try passes.
    const run = 'from=$(cat from); test $(date +%s) -ge $from || { sleep $((from - $(date +%s))); false; }';
    const flaky = await attempt(policy('echo $(($(date +%s) + 10)) > from', { run, retries: 1 }));
    expect(flaky).toMatchObject({ outcome: 'verified', checks: [{ passed: true, flaky: true }] });
  });
});
