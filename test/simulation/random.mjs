import { createHash } from 'node:crypto';

export function seeded(seed) {
  let state = createHash('sha256').update(String(seed)).digest().readUInt32BE(0) || 1;
  const next = () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
  return {
    next,
    chance: (odds) => odds > 0 && next() < odds,
    pick: (items) => items[Math.floor(next() * items.length)],
    weighted(choices) {
      let left = next() * choices.reduce((sum, [weight]) => sum + weight, 0);
      for (const [weight, choice] of choices) {
        left -= weight;
        if (left < 0) return choice;
      }
      return choices[0][1];
    },
  };
}
