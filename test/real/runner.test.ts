import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { execa } from 'execa';
import { imageSize } from 'image-size';
import { expect, test } from 'vitest';
import { provideAgents } from '../support/agent-clis.ts';
import { writeFiles } from '../support/agent-turns.ts';
import { countersign } from '../support/cli.ts';
import { npmRegistry, packageServer } from '../support/package-server.ts';
import { project } from '../support/runner.ts';
import { scratch } from '../support/scratch.ts';
import { scriptedModel, shell } from '../support/scripted-model.ts';

const manual = readFileSync('docs/policy.md', 'utf8');
const recipe = (title, host = '') =>
  /```yaml\n(.*?)```/s.exec(manual.split(`### ${title}\n`)[1])[1].replaceAll('packages.example.com', host);

/** Runs `countersign run fix` with the real Claude Code, on a repository that holds `files` and `policy`. */
async function repository(policy, files) {
  const made = project({ ...files, '.github/countersign.yml': policy });
  await provideAgents(made.dataDir, 'claude');
  async function run(steps) {
    const model = await scriptedModel(steps);
    const env = { ...model.env, COUNTERSIGN_DATA_DIR: made.dataDir, COUNTERSIGN_PRIVATE_ADDRESSES: '127.0.0.2' };
    const { stdout, stderr } = await countersign(['run', 'fix', 'Make the tests pass', '--json'], {
      cwd: made.root,
      env,
    });
    if (!stdout) throw new Error(stderr);
    return { ...JSON.parse(stdout), sent: model.requests.map(({ body }) => JSON.stringify(body)) };
  }
  return { ...made, run };
}

/** The lockfile that a package manager writes for `files`. */
async function lockfile(name, files, command) {
  const cwd = writeFiles(scratch(), files);
  const env = { PATH: process.env.PATH, HOME: scratch(), npm_config_update_notifier: 'false' };
  await execa('sh', ['-c', command], { cwd, env, extendEnv: false });
  return { [name]: readFileSync(join(cwd, name)) };
}

const ms = resolve('node_modules/ms');
const timeout = (text) => `module.exports = require("ms")("${text}");`;
const setTimeoutTo = (text, folder = '.') => shell(`echo '${timeout(text)}' > ${folder}/timeout.js`);
const nodePackage = (folder = '.') => ({
  [`${folder}/package.json`]: JSON.stringify({
    name: 'app',
    dependencies: { ms: '2' },
    scripts: { test: 'node test.js' },
  }),
  [`${folder}/timeout.js`]: timeout('1s'),
  [`${folder}/test.js`]: 'require("assert").equal(require("./timeout.js"), 120000);',
  '.gitignore': 'node_modules\n',
});
const npmrc = ({ url }) => ({ '.npmrc': `registry=${url}\naudit=false\nupdate-notifier=false\n` });
const verified = { outcome: 'verified', failure: null, setup: 'ran', notes: [], refusedHosts: [] };

test('a Node project goes through plan, work, a failed check, a repair and a critic, and its second unit skips setup', async () => {
  const registry = await npmRegistry(ms);
  const files = { ...nodePackage(), ...npmrc(registry), 'docs/CLAUDE.md': 'Spell durations out.' };
  const { run, git } = await repository(recipe('A Node project, with a plan and a critic', registry.host), {
    ...files,
    ...(await lockfile('package-lock.json', files, 'npm install --package-lock-only')),
  });
  const plan = [shell('echo Raise the timeout. > $COUNTERSIGN_OUT/plan.md'), 'Planned.'];
  const review = {
    version: 1,
    verdict: 'approve',
    findings: [{ path: 'timeout.js', line: 1, severity: 'info', message: 'Fine.' }],
  };
  const critic = [
    shell(`git diff $COUNTERSIGN_BASE; echo '${JSON.stringify(review)}' > $COUNTERSIGN_OUT/review.json`),
    'Reviewed.',
  ];
  const right = [setTimeoutTo('2m'), 'Raise the timeout to two minutes'];
  registry.requests.length = 0;

  const first = await run([...plan, setTimeoutTo('1m'), 'Raise the timeout', ...right, ...critic]);
  expect(first).toMatchObject({ ...verified, plan: 'Raise the timeout.', repairs: 1, critics: [{ review }] });
  expect(first.usage).toMatchObject({ inputTokens: 8000, outputTokens: 400 });
  expect(git('show', '--format=%s', '--name-only', first.branch)).toBe(
    'Raise the timeout to two minutes\n\ntimeout.js',
  );
  expect(first.sent[0]).toContain('Spell durations out.');
  // The repair continues the conversation, and the critic has one of its own.
  expect(first.sent[4]).toMatch(/Planned\..*60000 == 120000/);
  expect(first.sent[7]).toContain('+module.exports');
  expect(first.sent[7]).not.toContain('Planned.');
  expect(registry.requests).toContainEqual(expect.stringMatching(/\.tgz$/));

  registry.requests.length = 0;
  expect(await run([...plan, ...right, ...critic])).toMatchObject({ ...verified, setup: 'cached', repairs: 0 });
  expect(registry.requests).toEqual([]);
});

test('the recipe for a pnpm workspace', { tags: 'registry' }, async () => {
  const registry = await npmRegistry(ms, 'pnpm@10.34.10');
  const files = {
    ...nodePackage('packages/app'),
    ...npmrc(registry),
    'package.json': '{"private":true}',
    'pnpm-workspace.yaml': 'packages: [packages/*]',
  };
  const { run } = await repository(recipe('A pnpm workspace', registry.host), {
    ...files,
    ...(await lockfile('pnpm-lock.yaml', files, 'npx --yes pnpm@10 install --lockfile-only')),
  });
  const result = await run([setTimeoutTo('2m', 'packages/app'), 'Raise the timeout']);
  expect(result).toMatchObject({ ...verified, checks: [{ output: expect.stringContaining('node test.js') }] });
});

test('the recipe for screenshots with Playwright', { tags: 'browser' }, async () => {
  const registry = await npmRegistry(resolve('node_modules/playwright-core'));
  const files = {
    ...npmrc(registry),
    'package.json': '{"private":true,"devDependencies":{"playwright-core":"1"}}',
    '.gitignore': 'node_modules\nshots\n',
    'screens.mjs': /```js\n(\/\/ screens.mjs.*?)```/s.exec(manual)[1],
    'site/index.html': '<h1>Cart</h1><p>Total: 849.15</p>',
    'site/about.html': '<h1>About</h1>',
  };
  const { run } = await repository(recipe('Screenshots with Playwright', registry.host), {
    ...files,
    ...(await lockfile('package-lock.json', files, 'npm install --package-lock-only')),
  });
  const result = await run([shell('sed -i s/849.15/849/ site/index.html'), 'Round the total']);
  expect(result).toMatchObject({
    ...verified,
    evidence: { concerns: [] },
    pictures: { total: 2, changed: 1, notes: [] },
  });
  const names = ['01-index.after.png', '01-index.before.png', '02-about.same.png'];
  expect(readdirSync(result.picturesFolder).sort()).toEqual(names);
  for (const name of names)
    expect(imageSize(readFileSync(join(result.picturesFolder, name)))).toMatchObject({ width: 390, height: 600 });
});

test('the recipe for a Python virtual environment', async () => {
  const cwd = writeFiles(scratch(), {
    'rates.py': 'TAX = 20\n',
    'rates-1.0.dist-info/METADATA': 'Metadata-Version: 2.1\nName: rates\nVersion: 1.0\n',
    'rates-1.0.dist-info/WHEEL': 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
    'rates-1.0.dist-info/RECORD': '',
  });
  const wheel = 'rates-1.0-py3-none-any.whl';
  await execa('python3', ['-m', 'zipfile', '-c', wheel, 'rates.py', 'rates-1.0.dist-info'], { cwd });
  const index = await packageServer({
    '/rates/': `<a href="/${wheel}">${wheel}</a>`,
    [`/${wheel}`]: readFileSync(join(cwd, wheel)),
  });
  const { run } = await repository(recipe('A Python virtual environment', index.host), {
    '.gitignore': '__pycache__\n',
    'requirements.txt': `--index-url ${index.url}\nrates==1.0\n`,
    'price.py': 'TOTAL = 100\n',
    'test_price.py':
      'import price, unittest\nclass Price(unittest.TestCase):\n  def test(self): assert price.TOTAL == 120\n',
  });
  const result = await run([
    shell('echo "import rates; TOTAL = 100 + rates.TAX" > price.py; python -m unittest'),
    'Add tax',
  ]);
  expect(result).toMatchObject({
    outcome: 'verified',
    failure: null,
    checks: [{ output: expect.stringContaining('Ran 1 test') }],
  });
  expect(result.sent[1]).toContain('Ran 1 test');
});

test('a skill from the default branch must be used, and a revision resumes the conversation', async () => {
  const skill = (body) => ({ '.claude/skills/tidy/SKILL.md': `---\nname: tidy\ndescription: Tidies.\n---\n${body}\n` });
  const { attempt, pullRequest, settings, dataDir } = project(skill('The trusted way.'));
  await provideAgents(dataDir, 'claude');
  const packet = pullRequest(1, skill('The other way.'));
  async function run(skills, steps, previous = null) {
    const model = await scriptedModel(steps);
    settings.agents.providers = model.providers;
    const profiles = { fix: { agent: 'claude', verify: ['unit'], skills } };
    const result = await attempt({ profiles }, { packet: { ...packet, previous } });
    return { ...result, sent: JSON.stringify(model.requests.map(({ body }) => body)) };
  }
  const work = [shell('echo fixed > a.txt'), 'Mend the first file'];
  expect((await run(['tidy'], work)).failure.cause).toContain('tidy was not invoked');

  const used = await run(['tidy'], [{ tool: 'Skill', input: { skill: 'tidy' } }, ...work]);
  expect(used).toMatchObject({
    outcome: 'verified',
    paths: ['a.txt'],
    sent: expect.stringContaining('The trusted way.'),
  });
  expect(used.sent).not.toContain('The other way.');

  const revised = await run([], [shell('touch b.txt'), 'Mend both files'], used.followedBy('revise', 'Add b.txt too.'));
  expect(revised).toMatchObject({ outcome: 'verified', paths: ['a.txt', 'b.txt'], agent: used.agent });
  expect(revised.sent).toMatch(/Mend the first file.*Add b\.txt too\./);
});
