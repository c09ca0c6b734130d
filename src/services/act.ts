import { doubtMs } from '../effects/doubts.ts';
import { isRefusedByGitHub } from '../effects/retry.ts';
import {
  type Confirmed,
  type EffectFailure,
  type EffectHost,
  type EffectResult,
  runEffect,
} from '../effects/run-effect.ts';
import { canonicalJson } from '../formats/json.ts';
import type { Journal } from '../store/journal.ts';
import type { Planned } from '../unit/decide/next.ts';
import { type Action, type Environment, riskOf } from '../unit/gate/action.ts';
import type { Ledger, LedgerEvent } from '../unit/gate/ledger.ts';
import { isFinal } from '../unit/state.ts';
import type { LoadedUnit } from './loaded-unit.ts';
import type { Services } from './services.ts';

/** With `doubtMs`, the write is tried again until it has been refused for that long. */
export type WriteFailure = EffectFailure & { doubtMs?: number };

/** How one kind of the App's actions is done, and how its receipt is read back. */
export type Effect = Pick<EffectHost, 'observe' | 'approved' | 'conditional'> & {
  perform(action: Action): Promise<WriteFailure | Confirmed | undefined>;
};

/** Where the App's actions are admitted and recorded: the journal of `subject`, a unit or a delivery. */
export type EffectLog = Pick<EffectHost, 'situation' | 'record'> &
  Pick<Services, 'log' | 'doubts'> & { subject: string };

export const unitEffectLog = ({ services, journal }: LoadedUnit): EffectLog => ({
  log: services.log,
  doubts: services.doubts,
  subject: journal.state.id,
  situation() {
    const { id, revision, head, ledger, state } = journal.state;
    const environment = { instance: id, generation: 0, version: revision, fingerprint: head };
    return { actor: { type: 'app' }, ledger, environment, final: isFinal(state), nowMs: services.store.now() };
  },
  record: (event) => journal.append(event),
});

const nowhere: Environment = { instance: 'delivery', generation: 0, version: 0, fingerprint: 'none' };

export const deliveryEffectLog = (
  journal: Journal<LedgerEvent, Ledger>,
  { store: { now }, log, doubts }: Services,
  subject: string,
): EffectLog => ({
  log,
  doubts,
  subject,
  situation: () => ({
    actor: { type: 'app' },
    ledger: journal.state,
    environment: nowhere,
    final: false,
    nowMs: now(),
  }),
  record: (event) => journal.append(event),
});

/** The only way that the App writes to GitHub. A write that GitHub refuses for good fails, and holds nothing up. */
export async function act(effectLog: EffectLog, planned: Planned, effect: Effect): Promise<EffectResult> {
  const { ledger, environment } = effectLog.situation();
  const proposal = {
    ...planned,
    id: `app-${ledger.ids.size + 1}`,
    risk: riskOf(planned.kind),
    version: environment.version,
  };
  const result = await runEffect(proposal, hostOf(effectLog, effect));
  if (result.result === 'failed')
    effectLog.log.warn({ key: planned.key, reason: result.reason }, 'GitHub refused a write');
  return result;
}

/** Neither a refusal nor a conflict is recorded the first time that it is seen. */
export function hostOf({ doubts, subject, situation, record }: EffectLog, effect: Effect): EffectHost {
  return {
    ...effect,
    situation,
    async record(event) {
      if (event.type === 'conflict') doubts.confirm(subject, `${event.action.key} is ${canonicalJson(event.observed)}`);
      await record(event);
    },
    async perform(action) {
      const failure = await effect.perform(action).catch((error): WriteFailure => {
        if (!isRefusedByGitHub(error)) throw error;
        return { code: 'other', reason: error.message, doubtMs: action.key === 'reaction' ? 0 : doubtMs.reply };
      });
      if (!failure || 'receipt' in failure) return failure;
      doubts.confirm(subject, `${action.key} was refused (${failure.code})`, failure.doubtMs ?? 0);
      return { code: failure.code, reason: failure.reason };
    },
  };
}

export type ArgsOf<Kind extends Action['kind']> = Extract<Action, { kind: Kind }>['args'];
