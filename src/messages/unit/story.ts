import { plural } from '../../formats/text.ts';
import type { BranchRisk } from '../../unit/events.ts';
import { subjectOf } from '../../unit/gate/ledger.ts';
import {
  approvedStatement,
  awaitsSignature,
  hasPendingFeedback,
  isFinal,
  openedPullRequest,
  openQuestion,
  stillBeneath,
  type Unit,
} from '../../unit/state.ts';
import type { UnitView } from '../../unit/view.ts';
import { command, commitLink, listed, stat } from '../format.ts';
import { link, paragraphs, sentences } from '../markdown/markup.ts';
import { code, login } from '../markdown/text.ts';
import { targetWords } from '../target-words.ts';
import { adoptionStory } from './adoption.ts';
import { candidateLead, candidateSentence, doubts, lastingDoubts, offerVerdict } from './candidate.ts';
import { evidenceFacts } from './concerns.ts';
import { endingStory, type Story, shortfallStory } from './endings.ts';
import { signAgainReasons } from './push-refusals.ts';
import { feedbackStory, heldFeedbackStory, pendingWords, questionStory } from './question.ts';
import { sinceLine } from './revision.ts';
import { setback } from './setback.ts';
import { builtOn, lostSupport, queuedStory, rebuilt } from './stacking.ts';
import { staleStory } from './stale.ts';
import { refusedInThreads, repliesOnLanding } from './thread-replies.ts';

/** A unit that is queued, running or being published reads the same, so that moving between those costs no write. */
export const isWorking = ({ state }: Unit): boolean => state === 'queued' || state === 'running';

export function needsSignature({ unit, owedOwners }: Pick<UnitView, 'unit' | 'owedOwners'>): boolean {
  if (!awaitsSignature(unit.state)) return false;
  return unit.state === 'needs-review' || !approvedStatement(unit) || owedOwners.length > 0;
}

/** The check, the status comment and the page all tell this one story. Under a signature, `next` is the other ways out. */
export const storyOf = (view: UnitView): Story => adoptionStory(view, storyByState(view));

function storyByState(view: UnitView): Story {
  const { unit } = view;
  const { manifest } = unit;
  if (unit.state === 'landed') return landed(view);
  if (unit.ending?.cause === 'handed-over') return withDoubts(view, endingStory(view, unit.ending));
  if (unit.ending && isFinal(unit.state)) return endingStory(view, unit.ending);
  if (unit.state === 'needs-review') return conflicted(view);
  if (unit.waitsFor) return queuedStory(view, unit.waitsFor);
  if (hasPendingFeedback(unit))
    return unit.refreshFailure ? heldFeedbackStory(view, unit.refreshFailure.failure) : feedbackStory(view);
  const question = openQuestion(unit);
  if (question) return questionStory(view, question);
  if (unit.state === 'stale')
    return withSetback(
      unit,
      withLead(unit.refreshFailure?.failure.cause === 'conflict' ? lostSupport(unit) : '', staleStory(view)),
    );
  if (awaitsSignature(unit.state) && !needsSignature(view)) {
    const beneath =
      unit.state === 'awaiting-approval' ? stillBeneath(unit.terms, unit.head).map((one) => one.unit) : [];
    if (beneath.length > 0) return withDoubts(view, waitsForBeneath(view, beneath));
    return withDoubts(view, {
      title: 'Approved',
      lead:
        unit.ledger.pending?.action.kind === 'land' && !unit.terms.adopts
          ? 'It has the approvals that it needs, but GitHub has not taken the push yet. The App keeps trying.'
          : 'It has the approvals that it needs. The App verifies them once more and goes on.',
      next: '',
    });
  }
  if (unit.state === 'blocked') return blocked(view);
  if (unit.state === 'awaiting-approval') return offered(view);
  if (unit.state === 'unverified' && manifest && manifest.outcome !== 'verified' && manifest.outcome !== 'reported') {
    return withLead(lostSupport(unit), shortfallStory(view, manifest, manifest.outcome));
  }
  const story = working(view);
  return withSetback(unit, { ...story, lead: sentences(story.lead, builtOn(unit)) });
}

const waitsForBeneath = (view: UnitView, ids: string[]): Story => ({
  title: `Approved, and waits for ${plural(ids.length, 'unit')} beneath it`,
  lead: `It has the approvals that it needs, and lands right after ${listed(ids.map((id) => code(id)))}. Each unit needs approvals of its own, and its check shows any that are missing.`,
  next: `To land it without waiting, comment ${command(view, 'refresh', 'alone')}. That makes another commit, which needs a new approval.`,
});

const withLead = (lead: string, story: Story): Story => ({ ...story, lead: paragraphs(lead, story.lead) });

/** A signature settles no doubt, and whoever pushes the change may not be who signed it. */
const withDoubts = (view: UnitView, story: Story): Story =>
  view.unit.candidate
    ? { ...story, title: story.title + lastingDoubts(view), lead: paragraphs(story.lead, doubts(view)) }
    : story;

const withSetback = (unit: Unit, story: Story): Story => withLead(setback(unit), story);

function working(view: UnitView): Story {
  const { base, previous, policy, merge } = view.packet;
  const { agent, phases } = policy.rules.profile;
  const next = `To stop it, comment ${command(view, 'cancel')}.`;
  const on = commitLink(view, base);
  if (previous?.reason === 'refresh') {
    return {
      title: 'Refreshing',
      lead: `Re-applying the change on ${on} and running the checks again, with no model call.`,
      next,
    };
  }
  const who = agent === 'command' ? "The profile's command" : code(agent);
  if (merge && !previous) {
    const lead = `Merging ${code(merge.from)} into ${on}. ${who} works only if git meets a conflict. Nothing lands until the checks pass and a reviewer approves.`;
    return { title: 'Merging', lead, next };
  }
  if (phases.includes('review'))
    return { title: 'Reviewing', lead: `${who} is reviewing ${on}. It can change nothing.`, next };
  if (phases.includes('answer'))
    return { title: 'Answering', lead: `${who} is reading ${on} to answer. It can change nothing.`, next };
  const revises = previous && !previous.question && !previous.interrupted;
  return {
    title: revises ? 'Revising' : 'Working',
    lead: `${who} is ${revises ? 'revising its change to' : 'working on'} ${on}. Nothing lands until the checks pass and a reviewer approves.`,
    next,
  };
}

function noBranch({ candidate }: Unit): string {
  if (!candidate?.branchRisk) return '';
  const risk = candidate.branchRisk;
  if (risk.kind === 'beneath') return `It has no branch, because ${branchRiskCause(risk, code)}.`;
  const who = risk.kind === 'changes-github' || risk.kind === 'runs-on-create' ? 'a workflow' : 'a service';
  return `It has no branch, because ${branchRiskCause(risk, code)}: ${who} could run it unapproved, with the repository's secrets.`;
}

export function branchRiskCause(risk: BranchRisk, quote: (name: string) => string): string {
  switch (risk.kind) {
    case 'changes-github':
      return `it changes ${quote(risk.path)}`;
    case 'runs-on-create':
      return `${quote(risk.path)} may run when a branch is created`;
    case 'other-ci-file':
      return `${quote(risk.path)} is for a service that is not known to honour ${quote('[skip ci]')}`;
    case 'other-ci':
      return `${quote(risk.name)} reports on commits here, and is not known to honour ${quote('[skip ci]')}`;
    case 'beneath':
      return `it holds the unsigned work of unit ${quote(risk.unit)}, which may have none`;
    case 'ci-unread':
      return 'the checks and statuses that show which services build this repository could not all be read';
  }
}

function offered(view: UnitView): Story {
  const { manifest, approvals, terms, signedPatches } = view.unit;
  const signers = (manifest?.change && signedPatches.get(manifest.change.patchId)) ?? [];
  const progress =
    approvals.length >= terms.quorum ? 'Needs a code owner' : `${approvals.length} of ${terms.quorum} approvals`;
  const ready = terms.signed ? 'Ready to sign' : 'Ready to approve';
  const news = sentences(
    setback(view.unit),
    sinceLine(view),
    view.unit.signAgainBecause && signAgainReasons[view.unit.signAgainBecause],
    rebuilt(view.unit),
    signers.length > 0 && `The patch is **identical** to one that ${listed(signers.map(login))} already approved.`,
  );
  const warnings = paragraphs(doubts(view), news);
  const details = paragraphs(
    sentences(
      candidateSentence(view),
      terms.adopts
        ? 'An approval adopts what is named in the check. Nothing is pushed.'
        : `It ${targetWords(view.unit).lands} ${code(view.headRef)} once it is approved.`,
      manifest && repliesOnLanding(manifest),
      noBranch(view.unit),
    ),
    evidenceFacts(view, manifest?.evidence),
  );
  return {
    title: `${approvals.length > 0 ? progress : ready}${offerVerdict(view)}`,
    lead: paragraphs(warnings, details),
    next: `Not right? Comment ${command(view, 'revise', '<feedback>')} or ${command(view, 'reject')}.`,
    offer: { warnings, details },
  };
}

function landed(view: UnitView): Story {
  const { manifest, voided, terms } = view.unit;
  // An approval that was withdrawn while the push was under way is still what the landing rested on.
  const withdrawn = view.unit.approvals.length < terms.quorum ? voided.map(({ approval }) => approval) : [];
  const approvals = [...view.unit.approvals, ...withdrawn.toReversed()].slice(
    0,
    Math.max(terms.quorum, view.unit.approvals.length),
  );
  const names = (signed: boolean) =>
    approvals.filter(({ signature }) => (signature !== null) === signed).map(({ by }) => login(by.login));
  const opened = openedPullRequest(view.unit);
  const verb = names(false).length > 0 ? 'approved' : 'signed';
  return {
    title: `${opened ? `Opened #${opened}` : 'Landed'}${manifest?.change ? `: ${stat(manifest.change)}` : ''}, ${verb} by ${listed(
      approvals.map(({ by }) => by.login),
      'and',
      3,
    )}${lastingDoubts(view)}`,
    lead: candidateLead(
      view,
      names(true).length > 0 && `${listed(names(true))} signed it.`,
      names(false).length > 0 && `${listed(names(false))} approved it without a signature.`,
      opened
        ? `It is now ${link(`pull request #${opened}`, `${view.repository.url}/pull/${opened}`)}.`
        : terms.adopts
          ? 'Nothing was pushed.'
          : `It is now on ${code(view.headRef)}.`,
      refusedInThreads(view.unit),
    ),
    next: '',
  };
}

const verbs: Record<string, [string, string]> = {
  write_file: ['write', 'a write'],
  edit_file: ['edit', 'an edit'],
  delete_file: ['delete', 'a deletion'],
  read_file: ['read', 'a read'],
  list_files: ['list', 'a listing'],
  search: ['search', 'a search'],
  run_tests: ['run the check', 'a test run'],
};

function blocked(view: UnitView): Story {
  const action = view.unit.ledger.pending?.action;
  const [verb, noun] = verbs[action?.kind ?? ''] ?? ['act on', 'an action'];
  return {
    title: `Paused: ${noun} needs a signature`,
    lead: `The agent wants to ${verb} ${code(subjectOf(action?.args) || '.', 400)}, which this profile allows only with a signature. That signature allows this one action, and lands nothing.`,
    next: `To refuse this action and let the agent go on, comment ${command(view, 'reject', '<why>')}. To end the unit, comment ${command(view, 'cancel')}.`,
  };
}

function conflicted(view: UnitView): Story {
  const { conflict } = view.unit.ledger;
  const subject = subjectOf(conflict?.action.args);
  const what = subject ? code(subject, 400) : 'Something that the App wrote';
  return {
    title: 'Frozen: something was changed outside the App',
    lead: paragraphs(
      `${what} ${conflict?.observed.vanished ? 'has vanished' : 'is not what the App expected'}. The App will do nothing more for this unit until a reviewer signs a decision.`,
      hasPendingFeedback(view.unit) &&
        paragraphs('If it goes on, the agent takes this in first.', ...pendingWords(view)),
    ),
    next: `To end the unit with no signature, comment ${command(view, 'cancel')}.`,
  };
}
