import { setTimeout as sleep } from 'node:timers/promises';

/** So many at once mean that they wait for one another. */
const crowd = 8;
const lullMs = 100;
const longestWaitMs = 5000;

export type Precedence = ReturnType<typeof newPrecedence>;

/** Lets what has a deadline, as a webhook's answer has, go before what has none. */
export function newPrecedence() {
  let [underWay, crowdedAt] = [0, -Infinity];
  return {
    async urgently<Result>(work: () => Promise<Result>): Promise<Result> {
      if (++underWay >= crowd) crowdedAt = performance.now();
      return work().finally(() => underWay--);
    },
    /** Resolves at once unless urgent work is crowding in, and in any case after a few seconds. */
    async giveWay(): Promise<void> {
      const until = performance.now() + longestWaitMs;
      while (performance.now() < Math.min(crowdedAt + lullMs, until)) await sleep(lullMs);
    },
  };
}
