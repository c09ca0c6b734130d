import { WorkError } from '../formats/errors.ts';
import { attestationRef, mergeRecordRef } from '../unit/names.ts';
import { coveredBy, isLanding, statementsIn } from '../unit/statement.ts';
import type { GitHub } from './github/stand-in.ts';
import { stackProject } from './project.ts';
import { approvalOf, type Narrator, until } from './tour.ts';

/**
 * Plays three requests that land on one signature, and the squash of their pull request. `key` is the file of
 * `reviewer`'s signing key. Returns what there is to audit.
 */
export async function stack(github: GitHub, key: string, { step, show }: Narrator, signal: AbortSignal) {
  const { main, pullRequest: files, commands } = stackProject();
  const collaborators = { author: 'write', reviewer: 'write' } as const;
  const repo = await github.repository('example/handbook', { files: main, collaborators });
  await repo.setRef('refs/tags/v1', await repo.git('rev-parse', 'main'));
  const pr = await repo.openPullRequest({ author: 'author', title: 'Start a handbook', branch: 'handbook', files });

  step('In a fourth repository, the author asks for three changes at once. Each is built on the one before:');
  show(commands.join('\n'));
  for (const command of commands) await pr.comment('author', command);
  const statementOf = ({ summary }: { summary: string | null }) => statementsIn(summary ?? '').find(isLanding);
  const top = await until(
    'the top of the stack',
    () =>
      pr.checks().find((check) => {
        const statement = statementOf(check);
        return statement && coveredBy(statement).length === commands.length - 1;
      }),
    signal,
  );
  const summary = top.summary ?? '';
  step("The last one's check shows every commit that its signature covers, each with its own evidence. It begins:");
  show(`# ${top.title}\n\n${summary.split('\n<details>', 1).join()}`);

  await pr.review('reviewer', await approvalOf(summary, key));
  const candidate = statementOf(top)?.candidate ?? '';
  await until('the landing', () => repo.pushes().find(({ ref }) => ref === attestationRef(candidate)), signal);
  if (pr.head() !== candidate) throw new WorkError('The stack did not land.');
  step('The reviewer signs once, and all three land, as separate commits:');
  show(await repo.git('log', '--format=%h %s', `-${commands.length}`, candidate));

  const record = mergeRecordRef(await pr.merge({ squash: true }));
  await until('the record of the squash', () => repo.pushes().find(({ ref }) => ref === record), signal);
  step('The pull request is squashed, so none of those commits is on main. The App keeps a record of what was signed:');
  show(await repo.git('log', '--format=%h %s', 'v1..main'));
  return { gitDir: repo.dir, range: 'v1..main' };
}
