import { type Action, type Environment, riskOf } from '../core/gate/action.ts';
import type { Ledger, LedgerEvent } from '../core/gate/ledger.ts';
import type { Planned } from '../core/unit/next.ts';
import { isFinal } from '../core/unit/state.ts';
import { type EffectHost, type EffectResult, runEffect } from '../effects/run-effect.ts';
import type { Journal } from '../store/journal.ts';
import type { OpenUnit } from './open-unit.ts';

/** How one kind of the App's actions is done, and how its receipt is read back. */
export type Effect = Pick<EffectHost, 'perform' | 'observe' | 'approved'>;

/** Where the App's actions are admitted and recorded: a unit's journal, or a delivery's. */
export type Books = Pick<EffectHost, 'situation' | 'record'>;

export const unitBooks = ({ workflow, journal }: OpenUnit): Books => ({
  situation() {
    const { id, revision, head, ledger, state } = journal.state;
    const environment = { instance: id, generation: 0, version: revision, fingerprint: head };
    return { actor: { type: 'app' }, ledger, environment, final: isFinal(state), nowMs: workflow.store.now() };
  },
  record: (event) => journal.append(event),
});

const nowhere: Environment = { instance: 'delivery', generation: 0, version: 0, fingerprint: 'none' };

export const deliveryBooks = (journal: Journal<LedgerEvent, Ledger>, now: () => number): Books => ({
  situation: () => ({
    actor: { type: 'app' },
    ledger: journal.state,
    environment: nowhere,
    final: false,
    nowMs: now(),
  }),
  record: (event) => journal.append(event),
});

/** The only way that the App writes to GitHub. */
export function act(books: Books, planned: Planned, effect: Effect): Promise<EffectResult> {
  const { ledger, environment } = books.situation();
  const id = `app-${ledger.ids.size + 1}`;
  return runEffect(
    { ...planned, id, risk: riskOf(planned.kind), version: environment.version },
    { ...books, ...effect },
  );
}

export type ArgsOf<Kind extends Action['kind']> = Extract<Action, { kind: Kind }>['args'];
