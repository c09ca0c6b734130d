import { cost, describeFile, duration, stat, tokens } from '../../messages/format.ts';
import { printable, uncoloured } from '../../messages/markdown/defuse.ts';
import { paragraphs } from '../../messages/markdown/markup.ts';
import { evidenceLines } from '../../messages/unit/concerns.ts';
import { outcomeTitle } from '../../messages/unit/endings.ts';
import { checkMark, checkVerdict } from '../../messages/unit/evidence.ts';
import { explainsRefusal } from '../../messages/unit/notes.ts';
import { pictureTally } from '../../messages/unit/pictures.ts';
import { findingPlace } from '../../unit/findings.ts';
import {
  type Change,
  type CheckResult,
  failedSetupOf,
  type Manifest,
  type Outcome,
  type Review,
} from '../../unit/manifest.ts';

/** What a local run left for the person: a branch if it was verified, and files in the data directory. */
export type Kept = {
  branch: string | null;
  patch: string | null;
  transcript: string | null;
  picturesFolder: string | null;
};

const remedies: Partial<Record<Outcome, string>> = {
  asked: 'To answer, run it in a terminal and without --json. Or put the answer into the task.',
  'no-change': 'If you expected a change, say more exactly what it should be.',
  'verify-failed': 'Run it again with a more exact task, or raise `budget.repairs`.',
  'out-of-scope': "If those files should change, add them to the profile's `paths`.",
  'budget-exhausted': "Raise the profile's `budget`, or ask for a smaller task.",
};

const brokenAlready = 'If the task was not to mend that check, `countersign validate --run` shows why it fails.';

const indented = (text: string): string => text.replace(/^(?=.)/gm, '  ');
const titled = (title: string, body: string | null | undefined) => body?.trim() && `${title}\n${indented(body)}`;
const lastLines = (text: string): string => text.trimEnd().split('\n').slice(-30).join('\n');

const mostFiles = 30;

function fileLines({ files }: Change): string {
  const lines = files.slice(0, mostFiles).map(describeFile);
  return [...lines, ...(files.length > mostFiles ? [`and ${files.length - mostFiles} more`] : [])].join('\n');
}

const checkLine = (check: CheckResult): string =>
  [
    `${checkMark(check)} ${check.name} ${checkVerdict(check)}`,
    ...(check.failing ?? []).map(
      ({ name, message }) => `    failed: ${name}${message && `: ${message.split('\n')[0]}`}`,
    ),
  ].join('\n');

const findingLines = ({ summary, findings }: Review): string =>
  paragraphs(
    summary?.trim(),
    findings.map((one) => `${findingPlace(one)}: ${one.severity}: ${one.message}`).join('\n') || 'No findings.',
  );

export function describeResult(manifest: Manifest, kept: Kept, actions?: string): string {
  const { branch, patch, transcript, picturesFolder } = kept;
  const { outcome, failure, change, checks, review, usage, repairs, setup, notes, refusedHosts } = manifest;
  const unexplained = refusedHosts.filter((host) => !explainsRefusal(notes, host));
  const badSetup = failedSetupOf(manifest);
  const facts = [
    duration(manifest.durationMs),
    manifest.agent.model === null && usage.costUsd === null ? '' : cost([usage]),
    tokens([usage]),
    repairs > 0 && `${repairs} ${repairs === 1 ? 'repair' : 'repairs'}`,
    setup === 'cached' && 'setup from the cache',
  ];
  const text = paragraphs(
    [`${outcome}: ${outcomeTitle(manifest)}.`, (outcome !== 'cancelled' || failure?.remedy) && failure?.cause]
      .filter(Boolean)
      .join(' '),
    badSetup &&
      titled(
        'Setup failed, so the work went on without its result',
        paragraphs(badSetup.cause, lastLines(badSetup.output), badSetup.remedy),
      ),
    titled('Evidence', evidenceLines(manifest.evidence).join('\n')),
    !manifest.sandboxed && 'This ran without a sandbox (COUNTERSIGN_SANDBOX=none).',
    titled('Plan', manifest.plan),
    manifest.question?.kind === 'question' && titled('Question', manifest.question.text),
    outcome !== 'reported' &&
      outcome !== 'asked' &&
      !failure &&
      titled('The agent said', lastLines(manifest.lastMessage)),
    titled('Answer', manifest.answer),
    review && titled(`Review: ${review.verdict}`, findingLines(review)),
    change && titled(`Changed ${stat(change)}`, fileLines(change)),
    titled('Checks', checks.map(checkLine).join('\n')),
    manifest.pictures &&
      titled(
        pictureTally(manifest.pictures),
        [...manifest.pictures.notes, picturesFolder && `See them in ${picturesFolder}`].filter(Boolean).join('\n'),
      ),
    titled('Actions', actions),
    ...manifest.critics.map((critic) =>
      titled(`Critic ${critic.profile}: ${critic.review.verdict}`, findingLines(critic.review)),
    ),
    titled('End of the output', lastLines(failure?.output ?? '')),
    titled('Notes', [...notes, ...unexplained.map((host) => `The network refused ${host}.`)].join('\n')),
    `Unit ${manifest.unit} took ${facts.filter(Boolean).join(' · ')}`,
    titled(
      'Next',
      [
        branch && `Read it:  git show ${branch}\nTake it:  git merge --ff-only ${branch}`,
        failure?.remedy ?? (checks.some(({ failsOnBase }) => failsOnBase) ? brokenAlready : remedies[outcome]),
        patch && !branch && `The unverified patch:  ${patch}`,
        transcript && !branch && `The transcript:  ${transcript}`,
      ]
        .filter(Boolean)
        .join('\n'),
    ),
  );
  return printable(uncoloured(text).replaceAll('\r\n', '\n'));
}
