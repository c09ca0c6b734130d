import { limits } from '../../formats/limits.ts';
import { plural } from '../../formats/text.ts';
import type { Ending, PushRefusal } from '../../unit/events.ts';
import { blocks, failedSetupOf, type Manifest, type Outcome } from '../../unit/manifest.ts';
import type { UnitView } from '../../unit/view.ts';
import { command, commitLink, listed, roomIn } from '../format.ts';
import { paragraphs, sentences } from '../markdown/markup.ts';
import { block, code, login, prose, words } from '../markdown/text.ts';
import { targetWords } from '../target-words.ts';
import { concernList, evidenceFacts, withConcerns } from './concerns.ts';
import { githubSaid, refusals } from './push-refusals.ts';
import { earlierFindings, reviewSummary } from './review.ts';
import { sinceLine } from './revision.ts';
import { skippedVerdict, wasChecked } from './skipped.ts';
import { whereAnswered } from './thread-replies.ts';

/** Where a unit stands: `title` is plain text, the others are Markdown, and `next` is what a person can do now. */
export type Story = {
  title: string;
  lead: string;
  next: string;
  /** While a change is offered, `lead` in two parts: what to read before signing, and what may be folded. */
  offer?: { warnings: string; details: string };
};

type Shortfall = Exclude<Outcome, 'verified' | 'reported'>;

const outcomeTitles: Record<Outcome, string> = {
  verified: "The profile's checks passed",
  reported: 'The report is ready',
  'no-change': 'The agent changed nothing',
  asked: 'The agent has a question',
  interrupted: 'The agent was stopped for a correction',
  'verify-failed': 'The checks failed',
  'out-of-scope': 'The change goes outside the allowed paths',
  'unsafe-change': 'The change is not safe to offer',
  'agent-failed': 'The agent failed',
  'evidence-invalid': "The agent's record could not be trusted",
  'setup-failed': 'Setup failed',
  'budget-exhausted': 'The budget ran out',
  'timed-out': 'Time ran out',
  cancelled: 'The attempt was stopped',
};

/** A governed agent can stop short of verification without any check having failed. */
export const outcomeTitle = ({
  outcome,
  checks,
  evidence,
  since,
}: Pick<Manifest, 'outcome' | 'checks' | 'evidence' | 'since'>): string => {
  if (outcome === 'no-change' && since?.files.length) return 'The agent took back the whole change';
  const isUnfinished = outcome === 'verify-failed' && !checks.some(blocks);
  const partial = outcome === 'verified' ? skippedVerdict(checks)?.replace(/^no/, 'No') : undefined;
  return (isUnfinished ? 'The change was not verified' : (partial ?? outcomeTitles[outcome])) + withConcerns(evidence);
};

/** Often the reason why an agent failed or changed nothing. */
export function failedSetup(manifest: Manifest): string {
  const { cause, remedy } = failedSetupOf(manifest) ?? {};
  if (cause === undefined) return '';
  return sentences(
    '**Setup failed, so the work went on without its result.**',
    words(cause, 600),
    words(remedy ?? '', 1000),
  );
}

const retry = (view: UnitView): string => `comment ${command(view, 'retry')}`;

const untouched = ({ unit }: UnitView): string => targetWords(unit).untouched;

function remedyFor(view: UnitView, outcome: Shortfall): string {
  const { name, profile } = view.packet.policy.rules;
  const setting = (key: string) => code(`profiles.${name}.${key}`);
  const kept = view.unit.state === 'unverified';
  const revise = `comment ${command(view, 'revise', '<feedback>')}`;
  const refresh = command(view, 'refresh');
  const remedies: Record<Shortfall, string> = {
    'no-change': `If you expected a change, ask again and say more exactly what should differ: ${code(`/agent ${name} <task>`)}.`,
    asked: `To answer, ${revise}.`,
    interrupted: `To have the agent go on, ${revise}.`,
    'verify-failed': kept
      ? `The work is kept. To have the agent go on from it, ${revise}. If the fault lies elsewhere, mend that and comment ${refresh}, which runs the checks again with no model call.`
      : `Read the output of the failed check, then ${retry(view)}.`,
    'out-of-scope': kept
      ? `The work is kept. To have the agent leave those files alone, ${revise}. To allow them, widen ${setting('paths')} on the default branch and comment ${refresh}.`
      : `Widen ${setting('paths')} on the default branch, then ${retry(view)}.`,
    'unsafe-change': 'Make that part of the change by hand, or ask again and tell the agent to avoid it.',
    'agent-failed':
      profile.agent === 'command'
        ? `Correct ${setting('run')}, or what it needs from \`setup\`, then ${retry(view)}.`
        : `If the cause has passed, such as a provider's outage, ${retry(view)}.`,
    'evidence-invalid': `To try again, ${retry(view)}. If it happens again, ask the operator to run \`countersign doctor\`.`,
    'setup-failed': kept
      ? `The work is kept. To have the agent mend it, ${revise}. If \`setup\` in the policy is at fault, correct it and comment ${refresh}.`
      : `Correct \`setup\` in the policy, or what it installs, then ${retry(view)}.`,
    'budget-exhausted': `Ask for a smaller step, or raise ${setting('budget')} on the default branch and ${retry(view)}.`,
    'timed-out': `Ask for a smaller step, or raise ${setting('budget.minutes')} (now ${profile.budget.minutes}) on the default branch and ${retry(view)}.`,
    cancelled: `To start over, ${retry(view)}.`,
  };
  if (!kept || ['verify-failed', 'out-of-scope', 'setup-failed'].includes(outcome)) return remedies[outcome];
  return `The work so far is kept. To have the agent go on from it, ${revise}. To have it checked and offered as it is, comment ${refresh}.`;
}

/** An attempt that gave nothing to sign. */
export function shortfallStory(view: UnitView, manifest: Manifest, outcome: Shortfall): Story {
  const { failure, checks, lastMessage } = manifest;
  const failed = checks.filter(blocks);
  const inherited = failed.filter(({ failsOnBase }) => failsOnBase).map(({ name }) => code(name));
  const title = outcomeTitle(manifest);
  const lead =
    outcome === 'no-change'
      ? paragraphs(
          `${manifest.since?.files.length ? title : 'The agent finished without changing a file'}.${lastMessage.trim() && ' It said:'}`,
          prose(lastMessage, roomIn(view, 12_000)),
        )
      : sentences(
          manifest.change?.conflicts?.length === 0 && 'The base branch merges without a conflict.',
          failure?.cause ? words(failure.cause, 2000) : `${title}.`,
          inherited.length > 0 &&
            `${listed(inherited)} also ${inherited.length > 1 ? 'fail' : 'fails'} without this change.`,
          untouched(view),
        );
  const own = words(failure?.remedy ?? '', 1000);
  // The runner knows the very cause. Only the ways to go on from a kept tree are worth adding to its remedy.
  const general = own && view.unit.state !== 'unverified' ? `To try again, ${retry(view)}.` : remedyFor(view, outcome);
  return {
    title,
    lead: paragraphs(
      failedSetup(manifest),
      lead,
      sinceLine(view),
      concernList(view, manifest.evidence),
      evidenceFacts(view, manifest.evidence),
    ),
    next: sentences(own, general),
  };
}

const shellWord = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

function handedOver(view: UnitView, { kind, message }: PushRefusal): Story {
  const { candidate, purged } = view.unit;
  const { why, cure } = refusals[kind];
  const title = 'Approved, but someone else must push it';
  const lead = paragraphs(
    `${candidate ? commitLink(view, candidate.commit) : 'The change'} is approved, but ${why}.`,
    kind !== 'fork' && githubSaid(message),
  );
  const ref = candidate?.branch ?? candidate?.transportRef;
  if (!candidate || !ref || purged)
    return { title, lead, next: `The commit is no longer kept. To make it again, ${retry(view)}.` };
  const { cloneUrl } = view.repository;
  // The branch's tip may be an empty commit on top, so these name the candidate itself.
  const { delivery, taker } = targetWords(view.unit);
  const steps = [['fetch', cloneUrl, ref], ...delivery(view, candidate.commit)].map(
    (args) => `git ${args.map(shellWord).join(' ')}`,
  );
  const who = kind === 'fork' ? "The pull request's author can take it, in a clone of the fork:" : taker;
  return {
    title,
    lead,
    next: paragraphs(
      who,
      block(steps.join(' &&\n'), { language: 'sh' }),
      cure && `For next time: ${cure[0]?.toLowerCase()}${cure.slice(1)}`,
    ),
  };
}

function reported(view: UnitView): Story {
  const { manifest } = view.unit;
  const review = manifest?.review;
  if (!review)
    return {
      title: 'Answered',
      lead: paragraphs(manifest && failedSetup(manifest), whereAnswered(view.unit)),
      next: '',
    };
  const { length } = review.findings;
  const noun = view.packet.earlierReview ? 'new finding' : 'finding';
  const found = length === 0 ? `no ${noun}s` : plural(length, noun);
  const where = view.unit.ledger.done.has('report') ? 'is on the pull request, with' : 'has';
  return {
    title: `Reviewed: ${found}`,
    lead: paragraphs(
      reviewSummary(view),
      `The agent's review of ${commitLink(view, view.packet.base)} ${where} ${found}.`,
      earlierFindings(view),
    ),
    next: '',
  };
}

export function endingStory(view: UnitView, ending: Ending): Story {
  const again = `To start over on the current head, ${retry(view)}.`;
  const story = (title: string, lead: string, next = ''): Story => ({ title, lead, next });
  switch (ending.cause) {
    case 'rejected':
    case 'cancelled': {
      const lead = paragraphs(
        `${login(ending.by.login)} ${ending.cause} this unit. Nothing landed.`,
        prose(ending.why, roomIn(view, 1000)),
      );
      return story(`${ending.cause === 'rejected' ? 'Rejected' : 'Cancelled'} by ${ending.by.login}`, lead, again);
    }
    case 'aborted':
      return story(
        `Aborted by ${ending.by.login} after a conflict`,
        `${login(ending.by.login)} signed the decision to abort. Nothing landed, and the journal keeps both sides of the conflict.`,
        again,
      );
    case 'reported':
      return reported(view);
    case 'outcome': {
      const { manifest } = view.unit;
      if (!manifest || manifest.outcome === 'verified' || manifest.outcome === 'reported')
        return story('Failed', 'The attempt gave no result.', again);
      return shortfallStory(view, manifest, manifest.outcome);
    }
    case 'closed':
      return story(
        `The ${targetWords(view.unit).noun} was closed`,
        'It was closed before this unit finished, so nothing landed.',
        `If you reopen it, ${retry(view)} to start over.`,
      );
    case 'merged':
      return story(
        'The pull request was merged first',
        'It was merged before this unit finished, so the merge has nothing from this unit.',
        'If the work is still wanted, ask for it on a new pull request.',
      );
    case 'expired':
      return story('Expired', "Nobody acted on this unit within the operator's time limit, so nothing landed.", again);
    case 'taken':
      return story(
        'Pushed by hand, without approval',
        `Someone pushed the candidate to ${code(view.headRef)} before the App had landed it, so it has no attestation.`,
        'Review it like any other commit, or revert it.',
      );
    case 'gone':
      return story(
        'The App lost access',
        'The App was uninstalled, or the repository was deleted, before this unit finished.',
        'Once the App is installed again, ask again.',
      );
    case 'runner-lost':
      return story(
        'The runner kept stopping',
        `${plural(limits.attemptsPerPacket, 'attempt')} each lost their runner before finishing. ${untouched(view)}`,
        `Ask the operator to look at the runners' memory and logs, then ${retry(view)}.`,
      );
    case 'policy-changed':
      return story(
        'The policy changed',
        'The policy for this profile changed while an action awaited a signature, so the action was not performed.',
        `To start over under the new policy, ${retry(view)}.`,
      );
    case 'already-applied':
      if (view.unit.terms.other)
        return story(
          'Already merged',
          sentences(
            `The pull request${view.unit.waitsFor ? ', or a merge that waits in its stack,' : ''} already has what the base branch would bring, so this merge is not needed.`,
            Boolean(view.unit.manifest?.change?.files.length) &&
              "What the agent added to git's own merge did not land.",
          ),
        );
      return story(
        `Already ${targetWords(view.unit).inBasis}`,
        `The ${targetWords(view.unit).basis} now has this change, so nothing is left to land.`,
      );
    case 'outdated':
      return story('Outdated by a newer push', 'The newer commit gets a review of its own.');
    case 'handed-over':
      return handedOver(view, ending.refusal);
    case 'push-refused': {
      const { kind, message } = ending.refusal;
      return story(
        'GitHub refused the candidate',
        paragraphs(
          `The change ${wasChecked(view.unit.manifest?.checks)}, but could not be published: ${refusals[kind].why}.`,
          githubSaid(message),
        ),
        sentences(refusals[kind].cure, `Once that is settled, ${retry(view)}.`),
      );
    }
    case 'journal':
      return story(
        "This unit's journal is damaged",
        paragraphs(
          'Its record cannot be trusted, so the App stopped it. Other units are not affected.',
          block(ending.detail, { maxBytes: 1000 }),
        ),
        `Tell the operator, who may have restored an older backup. ${again}`,
      );
    case 'report-refused':
      return story(
        'GitHub refused the report',
        paragraphs(
          'The agent finished, but its report could not be posted. The check has it.',
          githubSaid(ending.detail),
        ),
        `If the conversation is locked, unlock it and ${retry(view)}.`,
      );
    case 'fault':
      return story(
        'Countersign hit a fault',
        'The fault is in the App, and not in your request.',
        `Give the operator the id ${code(ending.detail)}, which finds it in the log. ${again}`,
      );
  }
}
