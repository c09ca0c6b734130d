const waiting = ['awaiting-approval', 'needs-review'];
const final = ['landed', 'handed-over', 'reported', 'rejected', 'cancelled', 'failed'];

/** What must hold once nothing is left to do. */
export function violationsAtRest({ github, units, started, head }) {
  const violations = [];
  const expect = (holds, otherwise) => holds || violations.push(otherwise);
  const byApp = (marker) =>
    github.comments.filter(({ by, body }) => by.endsWith('[bot]') && body.includes(`<!-- countersign:${marker}`));

  for (const { id } of started) {
    const own = units.filter(({ trigger }) => trigger.id === String(id));
    expect(own.length === 1 || byApp(`reply:comment-${id}:`).length === 1, `command ${id} got no unit and no reply`);
  }
  // One that was force-pushed away before the App could read it back has no receipt, and its unit goes on.
  for (const commit of [...github.landed].filter((commit) => github.isAncestor(commit, head))) {
    const known = units.some(({ state, candidate }) => state === 'landed' && candidate.commit === commit);
    expect(known, `${commit} is on the branch, but no unit has landed it`);
  }
  for (const unit of units) {
    const { id, state, candidate } = unit;
    const needsPerson = waiting.includes(state) || state === 'unverified' || (state === 'stale' && unit.refreshFailure);
    expect(final.includes(state) || needsPerson, `${id} is stuck ${state}`);
    expect(final.includes(state) || github.pull.state === 'open', `${id} is ${state} on a closed pull request`);
    expect(byApp(`status:${id}:`).length === 1, `${id} has no status comment`);

    const checks = github.checks.filter(({ name }) => name.includes(id));
    const latest = [...new Map(checks.map((check) => [check.sha, check])).values()];
    expect(
      checks.length > 0 && checks.every(({ completed }) => completed),
      `${id} is ${state} with a check left running`,
    );
    const asking = latest.filter(({ conclusion }) => conclusion === 'action_required').map(({ sha }) => sha);
    expect(
      asking.join() === (waiting.includes(state) ? head : ''),
      `${id} is ${state} and asks for action on [${asking}]`,
    );

    const pushed = github.landed.has(candidate?.commit);
    expect(pushed === (state === 'landed'), `${id} is ${state}, but its candidate was ${pushed ? '' : 'not '}pushed`);
    if (state === 'landed') {
      expect(github.refs.has(`refs/countersign/attestations/${candidate.commit}`), `${id} landed with no attestation`);
      expect(
        latest.some(({ sha, conclusion }) => sha === candidate.commit && conclusion === 'success'),
        `${id} landed with no green check`,
      );
    }
    if (final.includes(state) && state !== 'handed-over') {
      const left = [...github.refs].filter(([ref, commit]) => ref.includes(`pr-1/${id}`) && !github.isMeddling(commit));
      expect(left.length === 0, `${id} is ${state} and left its branch`);
    }
  }
  return violations;
}
