import { html } from 'hono/html';
import { sum } from '../../formats/sum.ts';
import { dollars } from '../../unit/spend/budget.ts';
import { card, type Html } from './shell.ts';

/** Each of `series` has an amount for each of `days`, the last of which is today. */
export type SpendHistory = { days: string[]; series: { repository: string; usd: number[] }[]; capUsd: number };

const [slot, height] = [20, 60];

function chart({ days, capUsd }: SpendHistory, { repository, usd }: SpendHistory['series'][number]): Html {
  const peak = Math.max(...usd);
  // Against a cap that is far away, every bar would be flat.
  const showsCap = peak * 10 >= capUsd;
  const top = showsCap ? Math.max(peak, capUsd) : peak;
  const y = (amount: number) => Number((height * (1 - amount / top) + 2).toFixed(1));
  const bars = usd.map((amount, index) => {
    const from = Math.min(y(amount), height + (amount > 0 ? 0 : 1.5));
    return html`<rect class="${amount >= capUsd ? 'bad' : amount > 0 ? 'busy' : 'idle'}" x="${index * slot + 2}" y="${from}" width="${slot - 4}" height="${(height + 2 - from).toFixed(1)}"><title>${days[index]}: ${dollars(amount)}</title></rect>`;
  });
  const width = days.length * slot;
  const today = usd.at(-1) ?? 0;
  const rows = usd.map(
    (amount, index) => html`<tr><th scope="row">${days[index]}</th><td>${dollars(amount)}</td></tr>`,
  );
  return html`<figure>
    <figcaption><strong>${repository}</strong><br><b class="${today >= capUsd ? 'bad' : 'idle'}">${dollars(today)} of ${dollars(capUsd)} today</b><small>, ${dollars(sum(usd))} in all</small></figcaption>
    <svg viewBox="0 0 ${width} ${height + 2}" aria-hidden="true">${bars}${showsCap && html`<line x1="0" x2="${width}" y1="${y(capUsd)}" y2="${y(capUsd)}"/>`}</svg>
    <div class="axis"><small>${days[0]?.slice(5)}</small><small>${showsCap ? 'dashed: the cap' : `peak ${dollars(peak)}, far below the cap`}</small><small>today</small></div>
    <details id="days-${repository}"><summary>Each day<span class="unseen"> in ${repository}</span></summary>
      <table class="tally"><tr><th scope="col">Day</th><th scope="col">Spend</th></tr>${rows.toReversed()}</table></details>
  </figure>`;
}

export const spendCard = (history: SpendHistory): Html =>
  card(
    'spend',
    `Spend, last ${history.days.length} days (UTC)`,
    history.series.length === 0
      ? html`<p class="soft">No spend to show. Each repository may spend ${dollars(history.capUsd)} a day.</p>`
      : history.series.toSorted((a, b) => sum(b.usd) - sum(a.usd)).map((one) => chart(history, one)),
  );
