import { dollars, memoryPurse, noSpend } from '../../core/budget.ts';
import type { Stop } from '../../core/eval/score.ts';
import type { Purse } from '../../core/usage.ts';

export type SharedBudget = ReturnType<typeof sharedBudget>;

/** What all the runs of one command may spend together. */
export function sharedBudget(usd: number | undefined) {
  const shared = memoryPurse({ usd });
  let underWay = 0;
  let spentUsd = 0;
  const stop: Stop = { reason: 'budget', cause: `The budget of ${dollars(usd ?? 0)} is used up.` };
  return {
    stop,
    spentUsd: () => spentUsd,
    /** A purse that draws on a run's own and on the shared one. `refused` tells whether the shared one ran out. */
    around(own: Purse): { purse: Purse; refused(): boolean } {
      let refused = false;
      const reserve: Purse['reserve'] = async (estimate) => {
        const mine = await own.reserve(estimate);
        if ('refused' in mine) return mine;
        const ours = await shared.reserve(estimate);
        if ('refused' in ours) {
          const unsettled = underWay > 0;
          refused = !unsettled;
          await mine.settle(noSpend);
          return { refused: stop.cause, unsettled };
        }
        underWay++;
        return {
          async settle(actual) {
            await Promise.all([mine.settle(actual), ours.settle(actual)]);
            underWay--;
            spentUsd += actual.usd;
          },
        };
      };
      return { purse: { reserve }, refused: () => refused };
    },
  };
}
