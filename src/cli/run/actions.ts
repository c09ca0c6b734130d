import type { Ledger, Proposal } from '../../core/gate/ledger.ts';
import type { Profile } from '../../core/policy/schema.ts';
import { actionsUsed, proposalOutcomes, refusedIn } from '../../report/evidence.ts';
import type { Books } from '../../runner/bench.ts';
import { printable } from '../terminal.ts';

const proposalLine = ({ kind, subject, outcome, reason }: Proposal): string =>
  `${kind} ${subject} ${proposalOutcomes[outcome]}${reason && `: ${reason}`}`.replace(/\s+/g, ' ').trim();

/** Books that tell the terminal of each refusal as it is recorded. */
export const showingRefusals = (books: Books): Books => ({
  ...books,
  async record(event) {
    await books.record(event);
    if (event.type === 'refused') console.error(printable(`gate: ${proposalLine({ ...event, outcome: event.code })}`));
  },
});

/** What a governed agent proposed, for the report and for `--json`. Null for any other. */
export function actionsOf(ledger: Ledger, { tools, budget }: Profile) {
  if (tools !== 'governed') return null;
  const refusals = refusedIn(ledger);
  return {
    text: [actionsUsed(ledger, budget), ...refusals.map(proposalLine)].join('\n'),
    json: { proposals: ledger.proposals, steps: ledger.steps, refusals },
  };
}
