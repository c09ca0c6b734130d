import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { newPrecedence } from '../../src/process/precedence.ts';

test.each([
  [7, ['work', 'webhooks']],
  [8, ['webhooks', 'work']],
])('with %i webhooks at once, the order is %j', async (count, expected) => {
  const precedence = newPrecedence();
  const order = [];
  const webhooks = Promise.all(Array.from({ length: count }, () => precedence.urgently(() => sleep(10))));
  await Promise.all([webhooks.then(() => order.push('webhooks')), precedence.giveWay().then(() => order.push('work'))]);
  expect(order).toEqual(expected);
});
