import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { doubtMs } from '../../effects/doubts.ts';
import { WorkError } from '../../formats/errors.ts';
import { plural } from '../../formats/text.ts';
import { type App, findInstallation } from '../../github/app/app.ts';
import type { Client } from '../../github/client.ts';
import { failedAs } from '../../github/errors.ts';
import { findRepositoryNamed } from '../../github/repositories.ts';
import { listBranchRules } from '../../github/rules.ts';
import { listed } from '../../messages/format.ts';
import { creditFor } from '../../reconcile/packet/freeze.ts';
import { openRepository, type Repository } from '../../services/repository.ts';
import { check, type Diagnosis, type DoctorVerdict, failed, ok, warning } from './finding.ts';
import { checkPolicy } from './policies.ts';

export const plannedWrites = (name: string): string =>
  [
    `As the App, this writes to ${name}:`,
    '  1. a commit with one small file and no parent, under refs/countersign/doctor/. That ref is deleted again.',
    '  2. a check run on that commit. GitHub cannot delete one, but no branch or pull request shows it.',
    '  3. a copy of that commit, made by GitHub, which no ref names.',
    'It changes no branch, and starts no workflow that runs on a push.',
  ].join('\n');

const report = 'If the permissions are as `countersign doctor` wants them, put this table into a bug report.';

/** Tries on one repository what the App relies on GitHub for. `agreed` is asked before the first write. */
export async function* tryRepository(
  app: App,
  name: string,
  agreed: () => Promise<boolean>,
): AsyncGenerator<Diagnosis> {
  const installation = await findInstallation(app.client, name);
  const client = installation === null ? undefined : app.installation(installation).client;
  const about = client && (await findRepositoryNamed(client, name));
  if (installation === null || !client || !about) {
    const { url } = await app.identity();
    throw new WorkError(
      `The App is not installed on ${name}. Check the name, or install it at ${url}/installations/new`,
    );
  }
  if (!(await agreed())) throw new WorkError('Nothing was written. Answer y, or give --yes, to go on.');
  const dir = await mkdtemp(join(tmpdir(), 'countersign-doctor-'));
  try {
    const repository = await openRepository(app, dir, installation, about.id);
    const policy = await checkPolicy(client, about.name);
    const none = warning('There is none on the default branch.', 'Run `countersign init --run` in a clone.');
    yield { ...(policy ?? none), check: 'read the policy' };
    yield await check('read branch rules', report, () => rulesVerdict(client, about.name, about.defaultBranch));
    yield await check('read signing keys', report, () => keysVerdict(repository));
    yield* tryWrites(repository);
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}

async function rulesVerdict(client: Client, name: string, branch: string): Promise<DoctorVerdict> {
  try {
    const rules = [...new Set(await listBranchRules(client, name, branch))];
    return ok(`${branch} has ${rules.length > 0 ? listed(rules, 'and', 20) : 'no rule from a ruleset'}.`);
  } catch (error) {
    if (!failedAs(error, 'forbidden', 'not-found')) throw error;
    return warning(error.message, 'If a branch asks for signed commits, set `commits: verified` in the policy.');
  }
}

async function keysVerdict({ api }: Repository): Promise<DoctorVerdict> {
  const writers = await api.writers();
  if (!writers) return ok('The repository has over 100 collaborators, so their keys were not read.');
  const asked = writers.slice(0, 30);
  const keys = await Promise.all(asked.map(({ login }) => api.signingKeys(login)));
  const able = keys.filter(({ length }) => length > 0).length;
  const among = `${asked.length < writers.length ? 'the first ' : ''}${plural(asked.length, 'person', 'people')}`;
  const detail = `Of ${among} with write access, ${able} can sign.`;
  return able > 0
    ? ok(detail)
    : warning(detail, 'Each reviewer adds an SSH key as a "Signing Key" in their settings on GitHub.');
}

/** What was just written can read as missing. */
async function readsBack(isThere: () => Promise<boolean>): Promise<boolean> {
  return (await isThere()) || sleep(doubtMs.reply).then(isThere);
}

async function* tryWrites(repository: Repository): AsyncGenerator<Diagnosis> {
  const { api, mirror } = repository;
  const ref = `refs/countersign/doctor/${randomBytes(5).toString('hex')}`;
  const message = 'Try what Countersign needs\n';
  const files = { 'doctor.txt': `${ref}\n` };
  const commit = await mirror.commit(
    { files },
    message,
    creditFor(repository.bot, repository),
    new Date().toISOString(),
  );
  const move = async (from: string | null, to: string | null, fix: string): Promise<DoctorVerdict> => {
    const result = await mirror.push({ ref, from, to });
    if (result.kind !== 'pushed') return failed('message' in result ? result.message : `${ref} had moved.`, fix);
    if (!(await readsBack(async () => (await api.refAt(ref)) === to))) return failed('The API does not show it.', fix);
    return ok(`${ref} reads back as ${to ? 'pushed' : 'gone'}.`);
  };
  const pushed = await check('push a custom ref', report, () => move(null, commit, report));
  const tried = [pushed];
  if (pushed.status === 'ok') {
    tried.push(await check('check run with buttons', report, () => checkRunVerdict(repository, commit)));
    tried.push(await check('commit made by GitHub', report, () => commitVerdict(repository, commit)));
  }
  // A push that reported a failure may still have gone through.
  if (pushed.status === 'ok' || (await api.refAt(ref).catch(() => commit))) {
    const byHand = `Delete it yourself: git push origin :${ref}`;
    tried.push(await check('delete a custom ref', byHand, () => move(commit, null, byHand)));
  }
  yield* tried;
}

async function checkRunVerdict({ api }: Repository, commit: string): Promise<DoctorVerdict> {
  const name = 'countersign doctor';
  const buttons = ['First', 'Second', 'Third'].map((label) => ({
    label,
    description: 'Does nothing',
    identifier: label,
  }));
  const text = { title: 'A trial', summary: '`countersign doctor` made this. Its buttons do nothing.' };
  await api.saveCheck(commit, name, {
    status: 'completed',
    conclusion: 'neutral',
    externalId: commit,
    ...text,
    buttons,
  });
  const find = async () => (await api.checks(commit, name)).find(({ externalId }) => externalId === commit);
  if (!(await readsBack(async () => (await find()) !== undefined))) return failed('GitHub does not list it.', report);
  return ok(`GitHub took it. It should show three buttons: ${(await find())?.url}`);
}

async function commitVerdict({ api, mirror }: Repository, commit: string): Promise<DoctorVerdict> {
  const { message, tree } = await mirror.readCommit(commit);
  const copy = await api.createCommit({ message, tree, parents: [] });
  if (copy.tree !== tree) return failed('Its tree differs from the one that was asked for.', report);
  if (copy.verified) return ok('It is signed, and has the same tree.');
  const fix = '`commits: verified` will not work. On Enterprise Server, an admin can turn on web commit signing.';
  return warning(`GitHub did not sign it (${copy.reason}).`, fix);
}
