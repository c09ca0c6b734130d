export function percentile(values, share) {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (sorted.length - 1) * share;
  return (sorted[Math.floor(at)] + sorted[Math.ceil(at)]) / 2;
}

export const median = (values) => percentile(values, 0.5);

export const number = (value, digits = 0) =>
  value.toLocaleString('en-US', { minimumFractionDigits: digits, maximumFractionDigits: digits });

export const ms = (value, digits = 0) => `${number(value, digits)} ms`;

export const times = (ratio) => `${number(ratio, 2)}×`;

/** A row is `{ figure, measured, baseline, result, target, met }`. One with no target has no verdict. */
export function table(rows) {
  const cells = ({ figure, measured, baseline = '', result = '', target, met }) => [
    ...[figure, measured, baseline, result],
    ...(target ? [target, met ? 'met' : '**missed**'] : ['none', '']),
  ];
  const head = ['Figure', 'Measured', 'Baseline', 'Result', 'Target', 'Verdict'];
  return [head, head.map(() => '---'), ...rows.map(cells)].map((line) => `| ${line.join(' | ')} |`).join('\n');
}
