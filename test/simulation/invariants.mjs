import { headRef } from './github.mjs';

const waiting = ['awaiting-approval', 'blocked', 'needs-review'];
const final = ['landed', 'handed-over', 'reported', 'rejected', 'cancelled', 'failed'];

/** Whether enough people have signed one statement that `fits`, and had not withdrawn by the moment `since`. */
export function isSigned(github, fits, { quorum, since, now }) {
  const stands = ({ signs, withdrawnAt = Infinity }) =>
    signs && fits(signs) && withdrawnAt > since && Date.parse(signs.expires) > now;
  const byStatement = new Map();
  for (const { signs, by } of github.comments.filter(stands))
    byStatement.set(signs.nonce, new Set([...(byStatement.get(signs.nonce) ?? []), by]));
  return [...byStatement.values()].some((signers) => signers.size >= quorum);
}

/** Nothing was voided, frozen or given up on account of one odd reply. */
export function violationsOfDoubt({ github, journals, setting }) {
  const isStillOffered = ({ nonce }) =>
    journals.some(({ state }) => state.state === 'awaiting-approval' && state.statements[0]?.nonce === nonce);
  // A freeze withdraws its unit's statement, and with it a stack's. Only the unit's own approvals return with a thaw.
  const wasFrozenAt = (moment) =>
    journals.some(({ entries }) => {
      const turns = entries.filter(({ event }) => ['conflict', 'thawed', 'resolved'].includes(event.type));
      return turns.some(
        ({ event, at }, n) => event.type === 'conflict' && at <= moment && !(turns[n + 1]?.at < moment),
      );
    });
  const isUnfounded = ({ event, at }) => {
    if (event.type === 'approval-voided') {
      const { signs, withdrawnAt } = github.comments[event.source.id - 1];
      if (event.reason === 'expired') return at < Date.parse(signs.expires);
      return event.reason === 'superseded' ? isStillOffered(signs) && !wasFrozenAt(at) : !withdrawnAt;
    }
    if (event.type === 'conflict')
      return ![github.meddled, github.misread].some((refs) => refs.has(event.action.args.ref)) && !setting.restores;
    if (event.type === 'intent-failed') return !github.pull.protected && !['forbids', 'closed'].includes(setting.fork);
    if (event.type === 'candidate-refused') return true;
    return event.type === 'ended' && ['fault', 'report-refused'].includes(event.ending.cause);
  };
  return journals.flatMap(({ state, entries }) =>
    entries.filter(isUnfounded).map(({ event }) => `${state.id} believed too soon: ${JSON.stringify(event)}`),
  );
}

/** What must hold once nothing is left to do. */
export function violationsAtRest({ github, units, started, rolledBack, unitOfCheck }) {
  const head = github.refs.get(headRef);
  const violations = [];
  const expect = (holds, otherwise) => holds || violations.push(otherwise);
  const byApp = (marker) =>
    github.comments.filter(
      ({ by, body, deleted }) => by.endsWith('[bot]') && !deleted && body.includes(`<!-- countersign:${marker}`),
    );

  for (const { id } of started) {
    const own = units.filter(({ cause }) => cause.id === String(id));
    expect(own.length === 1 || byApp(`reply:comment-${id}:`).length === 1, `command ${id} got no unit and no reply`);
  }
  // One that was force-pushed away before the App could read it back has no receipt, and its unit goes on.
  for (const commit of [...github.landed].filter((commit) => github.isAncestor(commit, head))) {
    const known = units.some(({ state, candidate }) => state === 'landed' && candidate.commit === commit);
    expect(
      known || [...rolledBack.values()].some(({ candidate }) => candidate === commit),
      `${commit} is on the branch, but no unit has landed it`,
    );
  }
  const onHead = new Map(github.checks.filter(({ sha }) => sha === head).map((check) => [check.name, check]));
  for (const { name, completed, conclusion } of github.pull.state === 'open' ? onHead.values() : []) {
    const waits = !completed || conclusion === 'action_required';
    expect(!waits || units.some(({ id }) => id === unitOfCheck(name)), `the check ${name} waits on no unit`);
  }
  for (const unit of units) {
    const { id, state, candidate } = unit;
    const asksForAction = waiting.includes(state) || state === 'awaiting-answer';
    const needsPerson =
      asksForAction || state === 'unverified' || (state === 'stale' && (unit.refreshFailure || unit.fork));
    expect(final.includes(state) || needsPerson, `${id} is stuck ${state}`);
    const target = unit.onIssue ? github.issue : github.pull;
    expect(final.includes(state) || target.state === 'open', `${id} is ${state} on a closed target`);
    expect(
      state !== 'awaiting-approval' || github.fitsBase(candidate.commit),
      `${id} offers what the base branch lacks`,
    );
    const isOwn = ({ approval: { by } }) => by.id === unit.requester.id;
    expect(!unit.acceptedApprovals.some(isOwn), `${id} was approved by who asked for it`);
    const lost = rolledBack.get(id);
    // A step had shown the ending on GitHub once the unit slept until its purge.
    const hadEnded = lost?.shown && final.includes(lost.state) && lost.wake_at > lost.changed_at + 24 * 3600_000;
    expect(!hadEnded || final.includes(state), `${id} had ended, and is ${state} after the restore`);
    expect(!hadEnded || state !== 'landed' || lost.state === 'landed', `${id} had ended, and landed after the restore`);
    // It may have left comments and refs that its journal no longer tells of.
    if (lost) continue;
    const disputed = unit.ledger.conflict?.action.args.ref;
    const isMisread = github.misread.has(disputed) && !github.meddled.has(disputed);
    expect(state !== 'needs-review' || !isMisread, `${id} is still frozen over a ref that is intact`);
    const comments = byApp(`status:${id}:`);
    const needsNone = state === 'reported' || (state === 'awaiting-answer' && !unit.onIssue);
    const allowed = needsNone
      ? [0]
      : unit.when && ['cancelled', 'rejected', 'awaiting-answer'].includes(state)
        ? [0, 1]
        : [1];
    expect(allowed.includes(comments.length), `${id} is ${state} with ${comments.length} status comments`);
    expect(!unit.requesters.some(({ login }) => login === 'stranger'), `${id} was started by a stranger`);
    expect(unit.ending?.by?.login !== 'stranger', `${id} was ended by a stranger`);

    const checks = github.checks.filter(({ name }) => name.includes(id));
    if (unit.onIssue) {
      const asks = comments.some(({ body }) => body.includes('ssh-keygen -Y sign'));
      expect(
        asks === waiting.includes(state),
        `${id} is ${state} and ${asks ? 'asks' : 'does not ask'} for a signature`,
      );
      const pulls = github.opened.filter(({ branch }) => branch.endsWith(id));
      expect(pulls.length === Number(state === 'landed'), `${id} is ${state} with ${pulls.length} pull requests`);
      const branch = github.refs.get(`refs/heads/countersign/issue-2/${id}`);
      expect(
        branch === (state === 'landed' ? candidate.commit : undefined),
        `${id} is ${state} with the branch ${branch}`,
      );
      const attested = github.refs.has(`refs/countersign/attestations/${candidate?.commit}`);
      expect(attested === (state === 'landed'), `${id} is ${state} with${attested ? '' : 'out'} an attestation`);
      continue;
    }
    const latest = [...new Map(checks.map((check) => [check.sha, check])).values()];
    expect(
      checks.length > 0 && checks.every(({ completed }) => completed),
      `${id} is ${state} with a check left running`,
    );
    const asking = latest.filter(({ conclusion }) => conclusion === 'action_required').map(({ sha }) => sha);
    const waitsForBeneath =
      state === 'awaiting-approval' &&
      github.parentOf(candidate.commit) !== head &&
      latest.some(({ sha, title }) => sha === head && title.startsWith('Approved, and waits'));
    expect(
      asking.join() === (asksForAction && !waitsForBeneath ? head : ''),
      `${id} is ${state} and asks for action on [${asking}]`,
    );

    const pushed = github.landed.has(candidate?.commit);
    const isForcedAway = pushed && !github.isAncestor(candidate.commit, head);
    expect(
      pushed === (state === 'landed') || isForcedAway,
      `${id} is ${state}, but its candidate was ${pushed ? '' : 'not '}pushed`,
    );
    if (state === 'landed') {
      expect(github.refs.has(`refs/countersign/attestations/${candidate.commit}`), `${id} landed with no attestation`);
      expect(
        latest.some(({ sha, conclusion }) => sha === candidate.commit && conclusion === 'success'),
        `${id} landed with no green check`,
      );
    }
    if (final.includes(state) && state !== 'handed-over') {
      const left = [...github.refs.keys()].filter((ref) => ref.includes(`pr-1/${id}`) && !github.meddled.has(ref));
      expect(left.length === 0, `${id} is ${state} and left its branch`);
    }
  }
  return violations;
}

/** No event gives two units, and the App cannot keep itself busy. */
export function violationsOfTriggers({ github, journals, firstBases }) {
  const units = journals.map(({ state }) => state);
  const cutsShort = ({ event }) =>
    event.type === 'refresh-failed' || ['closed', 'outdated'].includes(event.ending?.cause);
  const cutShort = new Set(journals.filter(({ entries }) => entries.some(cutsShort)).map(({ state }) => state.id));
  const triggered = units.filter(({ when, onIssue, id }) => when && !onIssue && firstBases.has(id));
  const exceeding = (most, keys) => [...new Set(keys)].filter((key) => keys.filter((one) => one === key).length > most);
  const perCommit = triggered.filter(({ when }) => ['pushed', 'check-failed', 'conflict'].includes(when));
  const changing = triggered.filter(({ profile }) => profile === 'fix');
  return [
    ...exceeding(
      1,
      perCommit.filter(({ id }) => !cutShort.has(id)).map(({ when, cause }) => `${when} ${/\w{40}/.exec(cause.id)}`),
    ).map((key) => `done twice: ${key}`),
    ...exceeding(
      3,
      changing.map(({ id }) => github.byPerson(firstBases.get(id))),
    ).map((head) => `over three triggered changes after ${head}`),
  ];
}

/** What must hold within a minute, and not only after the unprompted look, if no webhook was lost. */
export function violationsOfPromptness({ github, units, policies }) {
  const head = github.refs.get(headRef);
  const isOwed = ({ profile, when, ending, cause }) =>
    when === 'pushed' &&
    ['closed', 'outdated'].includes(ending?.cause) &&
    cause.id.includes(head) &&
    units.findLast((unit) => unit.profile === profile && unit.cause.id.includes(head)).cause === cause;
  return [
    ...units
      .filter(({ state, id }) => state === 'awaiting-approval' && policies.get(id) !== github.policy())
      // One whose ref is in doubt takes no step until that is settled.
      .filter(({ id }) => ![...github.meddled].some((ref) => ref.includes(id)))
      .map(({ id }) => `${id} asks for a signature under an old policy`),
    ...(github.pull.state === 'open' ? units.filter(isOwed) : []).map(({ id }) => `${id} used up its trigger`),
  ];
}

/** An attempt that met a full disk is not counted as lost, unless its process died before it could say why it stopped. */
export function violationsOfFullDisk({ journals, attempts, restores }) {
  const isCounted = ({ unit, attempt }) => {
    const events = journals.find(({ state }) => state.id === unit)?.entries.map(({ event }) => event) ?? [];
    const ends = events.filter((event) => event.type === 'attempt-lost' && event.attempt === attempt);
    return ends.length > 0 && ends.every(({ drained }) => !drained);
  };
  return attempts
    .filter((one) => !one.life.signal.aborted && one.restores === restores && isCounted(one))
    .map(({ unit }) => `${unit} lost an attempt to a full disk`);
}

/** A unit that a restore took from the store asks for no signature, and keeps no ref of which GitHub shows the owner. */
export const violationsOfOrphans = ({ github, orphans }) =>
  orphans.filter(github.shows).flatMap((id) => {
    // 0.2.0, which misread these refs, cleared no orphans.
    const isExempt = (ref) => github.meddled.has(ref) || github.misreadSinceRestore.has(ref);
    const left = [...github.refs.keys()].filter((ref) => ref.includes(`/units/${id}/`) && !isExempt(ref));
    const asks = github.comments.some(
      ({ body, deleted }) => !deleted && body.includes(`countersign:status:${id}:`) && /Ready to sign/.test(body),
    );
    return [
      ...left.map((ref) => `the orphan ${id} left ${ref}`),
      ...(asks ? [`the orphan ${id} asks for a signature`] : []),
    ];
  });
