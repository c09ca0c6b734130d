import { plural } from '../../formats/text.ts';
import type { BranchRisk } from '../../unit/events.ts';
import { subjectOf } from '../../unit/gate/ledger.ts';
import { type CheckResult, hasFailed, type Manifest } from '../../unit/manifest.ts';
import {
  approvedStatement,
  awaitsSignature,
  frozenHead,
  hasPendingFeedback,
  isFinal,
  openedPullRequest,
  openQuestion,
  stillBeneath,
  type Unit,
} from '../../unit/state.ts';
import type { UnitView } from '../../unit/view.ts';
import { bulletsOf, command, commitLink, listed, stat } from '../format.ts';
import { link, paragraphs, sentences } from '../markdown/markup.ts';
import { code, login, words } from '../markdown/text.ts';
import { targetWords } from '../target-words.ts';
import { adoptionStory } from './adoption.ts';
import { evidenceLead, withConcerns } from './concerns.ts';
import { endingStory, failedSetup, outcomeTitle, type Story, shortfallStory } from './endings.ts';
import { refusedCandidateStory, signAgainReasons } from './push-refusals.ts';
import { feedbackStory, heldFeedbackStory, questionStory } from './question.ts';
import { sinceLine } from './revision.ts';
import { skippedSentence, skippedVerdict } from './skipped.ts';
import { builtOn, lostSupport, outOfPlaceStory, queuedStory, rebuilt } from './stacking.ts';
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
      withLead(unit.refreshFailure?.failure.cause === 'conflict' ? lostSupport(unit) : '', stale(view)),
    );
  if (awaitsSignature(unit.state) && !needsSignature(view)) {
    const beneath =
      unit.state === 'awaiting-approval' ? stillBeneath(unit.terms, unit.head).map((one) => one.unit) : [];
    if (beneath.length > 0) return waitsForBeneath(view, beneath);
    return {
      title: 'Approved',
      lead:
        unit.ledger.pending?.action.kind === 'land' && !unit.terms.adopts
          ? 'It has the approvals that it needs, but GitHub has not taken the push yet. The App keeps trying.'
          : 'It has the approvals that it needs. The App verifies them once more and goes on.',
      next: '',
    };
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

/** "`abc1234` changes 2 files (+3 −1) and passed `unit`." */
export function candidateSentence(view: UnitView): string {
  const { candidate, manifest } = view.unit;
  if (!candidate || !manifest?.change) return '';
  const { merge, adopts } = view.packet;
  const names = (checks: CheckResult[]) => listed(checks.map(({ name }) => code(name)));
  const passed = manifest.checks.filter((check) => check.passed);
  const flaky = passed.filter((check) => check.flaky);
  const failed = manifest.checks.filter(hasFailed);
  const skipped = skippedSentence(manifest.checks, code);
  return sentences(
    `${commitLink(view, candidate.commit)} ${merge ? `merges ${code(merge.from)} at ${commitLink(view, merge.other)}` : adopts ? `holds ${plural(adopts.commits.length, 'agent commit')} with changes to ${stat(manifest.change)},` : `changes ${stat(manifest.change)}`}${passed.length > 0 ? ` and passed the ${passed.length > 1 ? 'checks' : 'check'} ${names(passed)}` : ''}.`,
    skipped && `**${skipped}**`,
    flaky.length > 0 && `**Flaky:** ${names(flaky)} passed only on a retry.`,
    failed.length > 0 && `**Advisory, and failed:** ${names(failed)}.`,
  );
}

/** Concerns come before anything else. Good news follows what it is about. */
export const withEvidence = (manifest: Manifest | null, text: string): string =>
  manifest?.evidence?.concerns.length
    ? paragraphs(evidenceLead(manifest.evidence), text)
    : paragraphs(text, evidenceLead(manifest?.evidence));

export function setback({ failedRevision }: Unit): string {
  if (!failedRevision) return '';
  const { manifest } = failedRevision;
  if (manifest?.outcome === 'asked') return '**The revision was given up, so this is the change from before it.**';
  const why = manifest ? (manifest.failure?.cause ?? `${outcomeTitle(manifest)}.`) : 'No runner could finish it.';
  return sentences(
    '**The revision failed, so this is the change from before it.**',
    words(why, 600),
    manifest && failedSetup(manifest),
  );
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
  const change = manifest?.change;
  const signers = (change && signedPatches.get(change.patchId)) ?? [];
  const doubts = (manifest?.critics ?? [])
    .flatMap(({ review }) => review.findings)
    .filter(({ severity }) => severity !== 'info');
  const failing = view.ci.filter(({ status }) => status === 'failed').map(({ name }) => code(name));
  const progress =
    approvals.length >= terms.quorum ? 'Needs a code owner' : `${approvals.length} of ${terms.quorum} approvals`;
  const concerns = withConcerns(manifest?.evidence);
  const checks = manifest?.checks ?? [];
  const passed = concerns ? '' : checks.some(hasFailed) ? 'required checks passed' : 'checks passed';
  const said = failing.length > 0 ? 'but CI failed' : (skippedVerdict(checks) ?? passed);
  const verdict = said && `, ${said}`;
  const ready = terms.signed ? 'Ready to sign' : 'Ready to approve';
  return {
    title: `${approvals.length > 0 ? progress : ready}${concerns}${change ? `: ${stat(change)}${verdict}` : ''}`,
    lead: withEvidence(
      manifest,
      sentences(
        setback(view.unit),
        sinceLine(view.unit),
        view.unit.signAgainBecause && signAgainReasons[view.unit.signAgainBecause],
        candidateSentence(view),
        terms.adopts
          ? 'An approval adopts what is named in the check. Nothing is pushed.'
          : `It ${targetWords(view.unit).lands} ${code(view.headRef)} once it is approved.`,
        manifest && repliesOnLanding(manifest),
        rebuilt(view.unit),
        signers.length > 0 && `The patch is **identical** to one that ${listed(signers.map(login))} already approved.`,
        doubts.length > 0 && `**Critics left ${plural(doubts.length, 'finding')} to weigh.**`,
        failing.length > 0 && `**The repository's CI failed:** ${listed(failing, 'and', 3)}.`,
        noBranch(view.unit),
      ),
    ),
    next: `Not right? Comment ${command(view, 'revise', '<feedback>')} or ${command(view, 'reject')}.`,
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
    )}`,
    lead: withEvidence(
      manifest,
      sentences(
        candidateSentence(view),
        names(true).length > 0 && `${listed(names(true))} signed it.`,
        names(false).length > 0 && `${listed(names(false))} approved it without a signature.`,
        opened
          ? `It is now ${link(`pull request #${opened}`, `${view.repository.url}/pull/${opened}`)}.`
          : terms.adopts
            ? 'Nothing was pushed.'
            : `It is now on ${code(view.headRef)}.`,
        refusedInThreads(view.unit),
      ),
    ),
    next: '',
  };
}

function stale(view: UnitView): Story {
  const { staleBecause, refreshFailure, candidateRefusal, fork, terms, head } = view.unit;
  const refused = candidateRefusal && refusedCandidateStory(view, candidateRefusal);
  if (refused && !refreshFailure) return refused;
  const outOfPlace = staleBecause === 'stack' && outOfPlaceStory();
  if (outOfPlace && !refreshFailure) return outOfPlace;
  const { merge, policy } = view.packet;
  const why = outOfPlace
    ? outOfPlace.lead
    : refused
      ? 'The head changed a workflow, so without the Workflows permission the App cannot push the change as it is.'
      : staleBecause === 'policy'
        ? 'The policy for this profile changed after the change was checked, so it cannot land as it is.'
        : staleBecause === 'retarget'
          ? `The change was checked for ${code(policy.rules.branch?.name ?? '')}, but the pull request has since been retargeted and other rules hold now, so it cannot land as it is.`
          : merge && (staleBecause === 'base' || refreshFailure?.failure.cause === 'retargeted')
            ? `This merges ${code(merge.from)} at ${commitLink(view, merge.other)}, but the pull request's base branch has since been changed or force-pushed, so it cannot land as it is.`
            : targetWords(view.unit).whyMoved(commitLink(view, frozenHead(terms)), commitLink(view, head));
  const refresh = command(view, 'refresh');
  const failure = refreshFailure?.failure;
  if (failure?.cause === 'conflict') {
    return {
      title: `Stale: the change conflicts in ${plural(failure.files.length, 'file')}`,
      lead: paragraphs(
        `${why} ${merge ? 'Merging anew, the earlier work does not settle or no longer fits' : 'Re-applying it ran into a conflict in'}:`,
        bulletsOf(failure.files, 10, (path) => code(path)),
      ),
      next: `To have the agent do the task again on the current head, comment ${command(view, 'retry')}. To drop it, comment ${command(view, 'reject')}.`,
    };
  }
  if (failure?.cause === 'duplicate') {
    const next = `To drop it now, comment ${command(view, 'reject')}.`;
    return { title: 'Stale: another unit makes the same change', lead: failure.reply, next };
  }
  if (failure && failure.cause !== 'policy') {
    return {
      title: 'Stale: the base branch changed',
      lead: paragraphs(why, failure.reply),
      next: sentences(
        failure.cause === 'retargeted' && `To merge that branch instead, comment ${refresh}.`,
        `To drop this merge, comment ${command(view, 'reject')}.`,
      ),
    };
  }
  if (failure) {
    return {
      title: 'Stale: the policy does not allow a refresh',
      lead: paragraphs(why, failure.reply),
      next: `Once the policy allows it, comment ${refresh}. To drop it, comment ${command(view, 'reject')}.`,
    };
  }
  const redoes = merge ? 'merges anew' : 're-applies the change';
  const effect = 'runs the checks again with no model call, and asks for a new approval';
  return {
    title:
      staleBecause === 'policy'
        ? 'Stale: the policy changed'
        : `Stale: the ${staleBecause === 'base' || staleBecause === 'retarget' ? 'base branch changed' : targetWords(view.unit).moved}`,
    lead: why,
    next: fork
      ? `A fork's new code runs only when someone asks. Look at what was pushed, then comment ${refresh}. That ${redoes}, ${effect}.`
      : `Nothing for now. ${staleBecause === 'policy' ? 'In a moment' : 'Once pushes settle'}, the App ${redoes} by itself, ${effect}. To do that at once, comment ${refresh}.`,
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
    lead: `${what} ${conflict?.observed.vanished ? 'has vanished' : 'is not what the App expected'}. The App will do nothing more for this unit until a reviewer signs a decision.`,
    next: `To end the unit with no signature, comment ${command(view, 'cancel')}.`,
  };
}
