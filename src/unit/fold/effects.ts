import { PushRefusal } from '../events.ts';
import { type Action, isAlwaysAdmitted, type Receipt } from '../gate/action.ts';
import { applyToLedger, type Intent, insist, type LedgerEvent } from '../gate/ledger.ts';
import { approvedStatement, isFinal, type Unit } from '../state.ts';
import { isLanding, signedParents } from '../statement.ts';
import { targetRules } from '../target-rules.ts';
import { keptForThaw } from './thaw.ts';
import { end, enter, retireStatements } from './transitions.ts';

export function applyEffectEvent(unit: Unit, event: LedgerEvent, at: number): void {
  if ('actor' in event && event.actor === 'agent') insist(unit.attempt, 'an agent acted outside an attempt');
  if (event.type === 'intent') checkIntent(unit, event);
  if (event.type === 'conflict') insist(!isFinal(unit.state), 'an ended unit was frozen');

  const wasActing = unit.ledger.pending !== null;
  const settled = applyToLedger(unit.ledger, event);

  if (event.type === 'conflict') {
    unit.beforeFreeze = wasActing ? null : keptForThaw(unit, event);
    retireStatements(unit);
    enter(unit, 'needs-review');
    unit.attempt = null;
    // It was waiting only for its landing to be settled.
    if (unit.ending) end(unit, unit.ending, at);
  }
  if (!settled) return;
  if (settled.actor === 'agent') {
    insist(unit.attempt, "an agent's action was settled outside an attempt");
    retireStatements(unit);
  }
  if (event.type === 'receipt') noteReceipt(unit, settled, event.receipt, at);
  const needsFlatName = event.type === 'intent-failed' && event.code === 'name-blocked' && !unit.flatBranches;
  if (needsFlatName && settled.action.kind === 'set-ref' && settled.action.args.purpose === 'branch')
    unit.flatBranches = true;
  if (settled.action.kind !== 'land' || unit.state === 'landed') return;
  if (unit.ending) end(unit, unit.ending, at);
  else if (needsFlatName && targetRules(unit).opensBranch) {
    // The statement names the branch, so its signatures are not for the new name.
    retireStatements(unit);
    unit.refs.delete(settled.action.args.ref);
    unit.flatBranches = true;
    unit.signAgainBecause = 'name-blocked';
  } else if (event.type === 'intent-failed') {
    unit.landingRefusal = PushRefusal.safeParse({ kind: event.code, message: event.reason }).data ?? null;
    // Whoever takes over may open the pull request from that branch, so it is never removed.
    unit.refs.delete(settled.action.args.ref);
  }
}

function checkIntent(unit: Unit, { action }: Intent): void {
  if (action.kind === 'attest') insist(['landed', 'handed-over'].includes(unit.state), 'nothing landed to attest');
  if (action.kind === 'reply-in-threads')
    insist(unit.state === 'landed' || unit.reports, 'replies came before a landing');
  if (action.kind === 'resolve-threads') insist(unit.state === 'landed', 'threads were resolved before a landing');
  if (isAlwaysAdmitted(action)) return;
  insist(!isFinal(unit.state), 'an ended unit acted');
  if (action.kind === 'set-ref' || action.kind === 'create-commit') insist(unit.candidate, 'nothing was verified');
  if (action.kind === 'set-ref' && action.args.purpose !== 'branch') {
    insist(action.args.to === unit.candidate?.commit, 'a transport ref pins something other than the candidate');
  }
  if (action.kind === 'set-ref') {
    // An intent for the branch alone answers for it from here on.
    if (action.args.purpose === 'branch') unit.unconfirmedBranch = null;
    else if (action.args.branch) unit.unconfirmedBranch = action.args.branch;
  }
  if (action.kind === 'land') {
    const statement = approvedStatement(unit);
    insist(unit.state === 'awaiting-approval' && isLanding(statement), 'a landing began unapproved');
    const { base, candidate } = action.args;
    const isAsSigned = signedParents(statement)[0] === base && statement.candidate === candidate;
    insist(isAsSigned, 'a landing differs from what was approved');
    if (statement.action !== 'open') return;
    insist(action.args.ref === `refs/heads/${statement.branch}`, 'a landing goes to another branch than was approved');
    // If no pull request comes of it, the branch must be cleaned up, even if it was once before.
    unit.refs.set(action.args.ref, candidate);
    for (const [key, { action: done }] of unit.ledger.done)
      if (done.kind === 'remove-ref' && done.args.ref === action.args.ref) unit.ledger.done.delete(key);
  }
}

/** Two refs that went in one push count from here on as two effects, since each can be meddled with alone. */
function separate(unit: Unit, action: Extract<Action, { kind: 'set-ref' }>, receipt: Receipt, at: number): void {
  const { branch, ...own } = action.args;
  const note = (key: string, args: typeof own) => {
    const done = { action: { ...action, key, args }, receipt: { ref: args.ref, commit: args.to } };
    unit.ledger.done.set(key, done);
    return done;
  };
  note(action.key ?? '', own);
  if (!branch || receipt.branch !== true) return;
  const { key, ...update } = branch;
  const done = note(key, { purpose: 'branch', ...update });
  noteReceipt(unit, done, done.receipt, at);
}

function noteReceipt(unit: Unit, { action }: Pick<Intent, 'action'>, receipt: Receipt, at: number): void {
  const { candidate } = unit;
  if (action.kind === 'remove-ref') unit.refs.delete(action.args.ref);
  if (action.kind === 'render' && action.key?.startsWith('status:') && unit.state === 'awaiting-approval')
    unit.isFailureUntold = false;
  if (!candidate) return;
  if (action.kind === 'create-commit') {
    insist(typeof receipt.commit === 'string', 'a created commit has no id');
    candidate.commit = receipt.commit;
    candidate.madeByGitHub = true;
  } else if (action.kind === 'set-ref') {
    const { purpose, ref, to } = action.args;
    unit.refs.set(ref, to);
    if (purpose === 'branch') {
      candidate.branch = ref;
      unit.unconfirmedBranch = null;
    }
    if (purpose === 'transport') {
      candidate.transportRef = ref;
      unit.transportRefs++;
    }
    if (action.args.branch) separate(unit, action, receipt, at);
  } else if (action.kind === 'land') {
    unit.refs.delete(action.args.ref);
    enter(unit, 'landed');
    unit.ending = null;
    unit.endedAt = at;
  }
}
