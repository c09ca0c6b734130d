import type { GitHub } from './github/stand-in.ts';
import { issueProject } from './project.ts';
import { approvalOf, type Narrator, until, withoutMarker } from './tour.ts';

/** Plays a pull request's whole life, from an issue to a merged conflict. `key` is the file of `reviewer`'s signing key. */
export async function wholeLife(
  github: GitHub,
  key: string,
  { step, show }: Narrator,
  signal: AbortSignal,
): Promise<void> {
  const project = issueProject();
  const collaborators = { author: 'write', reviewer: 'write' } as const;
  const repo = await github.repository('example/almanac', { files: project.main, collaborators });
  const issue = repo.openIssue({ author: 'reader', title: 'February 2000 has only 28 days' });

  step(
    `In a second repository, someone opens the issue "${issue.title}". A maintainer comments "/agent fix", and the App's comment begins:`,
  );
  await issue.comment('author', '/agent fix');
  const { body } = await until(
    'the comment',
    () => issue.replies().find((reply) => reply.body.startsWith('@')),
    signal,
  );
  show(withoutMarker(body).split('\n<details>', 1).join());

  step('The reviewer signs, and the App opens the pull request:');
  await issue.comment('reviewer', await approvalOf(body, key));
  const pr = await until('the pull request', () => repo.pullRequests()[0], signal);
  show(`# ${pr.title}\n\n${pr.body}`);

  step("The policy's trigger has it reviewed, with nobody asking:");
  const review = await until('the review', () => pr.reviews()[0], signal);
  show([review, ...pr.inlineComments()].map((remark) => withoutMarker(remark.body)).join('\n\n'));

  step('The default branch changes the same line, so the pull request conflicts. After "/agent sync", the check says:');
  await repo.commit(project.later, { message: 'Refuse years before 1' });
  await pr.comment('author', '/agent sync');
  const check = await until(
    'the merge',
    () => pr.checks().find(({ status, summary }) => status === 'completed' && summary?.includes('for a merge')),
    signal,
  );
  const summary = check.summary ?? '';
  show(`# ${check.title}\n\n${/### Change[\s\S]*?(?=\n### )/.exec(summary)?.[0] ?? summary}`);

  await pr.review('reviewer', await approvalOf(summary, key));
  const landed = await until(
    'the landing',
    () => pr.checks().find(({ name, conclusion }) => name === check.name && conclusion === 'success'),
    signal,
  );
  step(`The reviewer signs the merge, and the conflict is gone. ${landed.title}`);
  show(await repo.git('log', '--graph', '--format=%h %s', pr.head()));
}
