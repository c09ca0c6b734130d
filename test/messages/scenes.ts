import { change, checkResult, commitId, history, patch, person } from '../support/history.ts';

const free = { inputTokens: 0, outputTokens: 0, costUsd: 0 };

const failedCheck = (fields = {}) =>
  checkResult({
    passed: false,
    exitCode: 1,
    failsOnBase: false,
    output:
      '\u001B[31m✖ a refund reverses the total\u001B[0m\n  AssertionError: -849.15 == -849\n      at test/refund.test.js:12:10\n\ntests 14, pass 13, fail 1\n',
    ...fields,
  });

const short = (outcome, cause, fields = {}, output = '') =>
  history()
    .start()
    .finish({ outcome, failure: { cause, output }, change: null, checks: [], lastMessage: '', ...fields })
    .view();

export const findings = [
  { path: 'src/cart.js', line: 9, severity: 'info', message: 'The comment could say why rounding comes last.' },
  {
    path: 'src/cart.js',
    line: 10,
    severity: 'error',
    message: 'A `discount` above 1 makes the total negative.',
    suggestion: '  return Math.round(sum * Math.max(0, 1 - discount));',
  },
  { path: 'src/refund.js', line: 31, severity: 'warning', message: 'Refunds still use the unrounded total.' },
];

export const reporting = (name, fields) =>
  history({ name, task: name === 'review' ? '' : 'Where do we round prices?', profile: { phases: [name], verify: [] } })
    .start()
    .finish({ outcome: 'reported', change: null, checks: [], ...fields });

const review = { version: 1, verdict: 'request-changes', findings };
const answer =
  'In two places:\n\n1. `total` in `src/cart.js`, after the discount\n2. `format` in `src/money.js`, for display';

export function governed(
  args = { path: 'src/cart.js', content: 'export {};\n' },
  preview = patch.split(/^diff.*\n.*\n/m)[1],
) {
  const proposal = (id, kind, subject) => ({ actor: 'agent', id, kind, subject });
  return history({ name: 'careful', profile: { tools: 'governed', ask: ['write_file'], paths: ['src/**'] } })
    .start()
    .add({ type: 'executed', ...proposal('p1', 'read_file', 'src/cart.js'), error: null })
    .add({
      type: 'refused',
      ...proposal('p2', 'write_file', 'package.json'),
      code: 'denied',
      reason: 'package.json is outside the paths that this profile may change: src/**.',
    })
    .add({ type: 'executed', ...proposal('p3', 'finish', ''), error: 'The checks have not passed on this version.' })
    .intend('write_file', args, { actor: 'agent' })
    .pause(preview)
    .issue();
}

export const conflicted = () =>
  history()
    .start()
    .finish()
    .setRef('transport', 'refs/countersign/units/3k9x2m7q1a/1')
    .conflict({ commit: commitId('other') })
    .issue();

export const progress = {
  phase: 'work',
  activity: 'Bash: npm test',
  usage: { inputTokens: 21_000, outputTokens: 800, costUsd: 0.08 },
  elapsedMs: 41_000,
  reconnecting: false,
};
const ended = (ending) => () => history().offer().end(ending).view();
const handedOver = (kind, message) => () =>
  history({ fork: kind === 'fork' })
    .offer()
    .approve()
    .handOver(kind, message)
    .view();
const refreshFailed = (failure) => () =>
  history().offer().goStale().add({ type: 'refresh-failed', against: 'x', failure }).view();
const approval = (fields) => history({ policy: { approval: fields } });

const comparison = {
  from: commitId('before'),
  files: [],
  dropped: [],
  joined: [],
  conflicts: [],
  patch: change().patch,
};

/** Its revision drops the test, and edits the source again. */
export const revised = (since = {}) =>
  history()
    .offer({ transcript: change().patch })
    .succeed('revise', { by: 'author', feedback: 'Round half to even.' })
    .offer({
      change: change({ commit: commitId('second'), patchId: 'second', files: change().files.slice(0, 1) }),
      lastMessage: 'Round totals half to even',
      since: {
        ...comparison,
        files: [
          { path: 'src/cart.js', status: 'modified', added: 1, removed: 1 },
          { path: 'test/rounding.test.js', status: 'deleted', added: 0, removed: 3 },
        ],
        dropped: ['test/rounding.test.js'],
        ...since,
      },
    });

export const patchSince = `diff --git a/src/cart.js b/src/cart.js
--- a/src/cart.js
+++ b/src/cart.js
@@ -10 +10 @@
-  return Math.round(sum * (1 - discount));
+  return halfToEven(sum * (1 - discount));
diff --git a/test/rounding.test.js b/test/rounding.test.js
deleted file mode 100644
--- a/test/rounding.test.js
+++ /dev/null
@@ -1,3 +0,0 @@
-test('a total is whole cents', () => {
-  assert.equal(total([{ cents: 999, count: 1 }], 0.15), 849);
-});
`;

const picture = (width, height) => ({
  type: 'image/png',
  ...{ width, height },
  content: { sha256: commitId(`${width} ${height}`).padEnd(64, '0'), size: 1000 },
});
const drawn = (name, status, before, after) => ({ check: 'unit', path: `shots/${name}.png`, status, before, after });

export const pictured = () => ({
  change: change({
    files: [...change().files, { path: 'logo.png', status: 'modified', added: null, removed: null }],
    images: [{ path: 'logo.png', before: picture(32, 32), after: picture(48, 48) }],
  }),
  pictures: {
    ...{ total: 4, changed: 3, uncompared: 0 },
    shown: [
      drawn('cart', 'changed', picture(1280, 720), picture(1280, 800)),
      drawn('refund', 'new', null, picture(390, 300)),
      drawn('coupon', 'gone', picture(390, 200), null),
      drawn('home', 'same', null, picture(390, 400)),
    ],
    notes: ['Left out for not being PNG, JPEG, GIF or WebP: "shots/chart.svg".'],
  },
});

/** A view of every state and ending, by the name of its snapshot. */
export const scenes = {
  queued: () => history().view(),
  running: () => history().start().view({ progress }),
  'running-reconnecting': () =>
    history()
      .start()
      .view({ progress: { ...progress, reconnecting: true } }),
  'running-revision': () =>
    history().offer().succeed('revise', { by: 'reviewer', feedback: 'Round half to even.' }).start().view(),
  'running-refresh': () => history().offer().goStale().succeed('refresh').start().view(),
  'awaiting-approval': () => history().offer().view(),
  'awaiting-approval-pictures': () => history().offer(pictured()).view(),
  'awaiting-approval-phone': () => approval({ signature: 'optional', self: true }).offer().view(),
  'awaiting-approval-quorum': () =>
    approval({ quorum: 2, reviewers: ['codeowners', '@example/payments'] })
      .offer()
      .approve('maintainer')
      .withdraw('edited')
      .approve('reviewer')
      .view({ owedOwners: [['@example/qa', '@tester']] }),
  'awaiting-approval-refreshed': () =>
    approval({ quorum: 2 })
      .offer()
      .approve()
      .goStale()
      .succeed('refresh')
      .offer({ change: change({ commit: commitId('second') }), usage: free, durationMs: 6000, lastMessage: '' })
      .view(),
  'awaiting-approval-thorough': () =>
    history({ profile: { phases: ['plan', 'work'], ci: true } })
      .offer({
        plan: '# Plan\n\n1. Reproduce it with a test.\n2. Round in `total`, and nowhere else.',
        repairs: 1,
        critics: [{ profile: 'second-opinion', review: { ...review, findings: findings.slice(2) } }],
        refusedHosts: ['cdn.example.com'],
        notes: ['The agent reported $0.15, and the gateway measured $0.17.'],
      })
      .view({
        ci: [
          { name: 'lint', status: 'passed', url: 'https://ci.example.com/1' },
          { name: 'e2e', status: 'failed', url: 'https://ci.example.com/2' },
          { name: 'preview', status: 'pending', url: null },
        ],
      }),
  'awaiting-approval-unsandboxed': () =>
    history({ name: 'format', task: '', profile: { agent: 'command', run: 'npx prettier --write .' } })
      .offer({
        sandboxed: false,
        agent: { name: 'command', version: null, model: null, conversation: 'c' },
        usage: { inputTokens: null, outputTokens: null, costUsd: null },
        lastMessage: '',
      })
      .view(),
  'awaiting-approval-revised': () => revised().view({ patchSince }),
  'awaiting-approval-revised-in-vain': () => revised(comparison).view(),
  approved: () => history().offer().approve().view(),
  'approved-push-retried': () => history().offer().approve().beginLanding().view(),
  blocked: () => governed().view(),
  'needs-review': () => conflicted().view(),
  asked: () => history().ask().view(),
  'asked-plan': () => history().ask('1. Round once, in `total`.\n2. Add a test.', 'plan').view(),
  corrected: () => history().start().tell('Use EUR.').view(),
  'corrected-conflict': () =>
    history()
      .start()
      .tell('Use EUR.')
      .finish({ outcome: 'interrupted', checks: [] })
      .add({ type: 'refresh-failed', against: 'head', failure: { cause: 'conflict', files: ['src/cart.js'] } })
      .view(),
  stale: () => history().offer().goStale().view(),
  'stale-fork': () => history({ fork: true }).offer().goStale().view(),
  'stale-policy': () => history().offer().goStale('policy').view(),
  'stale-conflict': refreshFailed({ cause: 'conflict', files: ['src/cart.js'] }),
  'stale-refused': refreshFailed({ cause: 'policy', reply: 'The policy no longer has a profile named `fix`.' }),
  'verify-failed': () =>
    short('verify-failed', 'The check unit failed.', { change: change(), checks: [failedCheck()], repairs: 2 }),
  'verify-failed-on-base': () =>
    short('verify-failed', 'The check unit failed.', {
      change: change(),
      checks: [failedCheck({ failsOnBase: true })],
    }),
  'out-of-scope': () =>
    short('out-of-scope', 'The profile may not change `test/rounding.test.js`.', { change: change() }),
  'setup-failed': () =>
    short(
      'setup-failed',
      'Setup exited with status 1.',
      { change: change() },
      'npm error Missing: decimal.js@10.4.3 from lock file',
    ),
  'no-change': () =>
    short('no-change', '', {
      failure: null,
      lastMessage: 'Totals are already rounded in `checkout.js`, so I left the code alone.',
    }),
  'no-change-without-setup': () =>
    short('no-change', '', {
      failure: null,
      setup: 'failed',
      setupFailure: { cause: 'Setup exited with status 1.', output: 'npm error code ENOTFOUND' },
      lastMessage: 'I could not run the tests.',
    }),
  'unsafe-change': () => short('unsafe-change', 'The change adds a private key in test/key.pem.'),
  'agent-failed': () => short('agent-failed', 'The agent exited with status 1.', {}, 'API Error: 529 Overloaded'),
  'evidence-invalid': () => short('evidence-invalid', "The agent's stream ended with no result."),
  'budget-exhausted': () =>
    short('budget-exhausted', 'The budget of $5.00 is used up.', {
      usage: { inputTokens: 1_400_000, outputTokens: 52_000, costUsd: 4.98 },
    }),
  'timed-out': () => short('timed-out', 'The attempt passed its limit of 30 minutes.', { durationMs: 1_800_000 }),
  'attempt-cancelled': () => short('cancelled', 'The agent gave up: the task needs a schema change.'),
  landed: () => history().offer().wait(540_000).approve().land().view(),
  'landed-unsigned': () =>
    approval({ signature: 'optional' }).offer().approve('reviewer', { signature: null }).land().view(),
  'handed-over-fork': handedOver('fork', 'Permission denied'),
  'handed-over-protected': handedOver('protected', 'GH006: Protected branch update failed for refs/heads/discounts.'),
  'handed-over-ruleset': handedOver('ruleset', 'GH013: Repository rule violations found for refs/heads/discounts.'),
  'handed-over-workflows': handedOver('workflows', 'refusing to allow a GitHub App to create or update workflow'),
  reviewed: () => reporting('review', { review }).end({ cause: 'reported' }).view(),
  answered: () => reporting('answer', { answer }).end({ cause: 'reported' }).view(),
  'report-refused': () =>
    reporting('answer', { answer })
      .end({ cause: 'report-refused', detail: 'Unable to create comment because issue is locked.' })
      .view(),
  rejected: ended({ cause: 'rejected', by: person('reviewer'), why: 'Rounding belongs in checkout.' }),
  cancelled: () =>
    history()
      .start()
      .end({ cause: 'cancelled', by: person('author'), why: '' })
      .view(),
  aborted() {
    const frozen = conflicted();
    return frozen
      .approve('maintainer', { nonce: frozen.unit.statements[1].nonce })
      .add({ type: 'resolved', decision: 'abort' })
      .view();
  },
  closed: ended({ cause: 'closed' }),
  merged: ended({ cause: 'merged' }),
  expired: ended({ cause: 'expired' }),
  taken: ended({ cause: 'taken' }),
  gone: ended({ cause: 'gone' }),
  'already-applied': ended({ cause: 'already-applied' }),
  outdated: ended({ cause: 'outdated' }),
  'runner-lost': () => history().start().lose().start().lose().start().lose().end({ cause: 'runner-lost' }).view(),
  'policy-changed': () => governed().end({ cause: 'policy-changed' }).view(),
  'refused-secret': () =>
    history()
      .start()
      .finish()
      .add({
        type: 'candidate-refused',
        refusal: { kind: 'secret', message: 'Example API Key\n  path: src/pay.ts:12' },
      })
      .view(),
  'push-refused': () =>
    history()
      .start()
      .finish()
      .end({
        cause: 'push-refused',
        refusal: { kind: 'workflows', message: 'refusing to allow a GitHub App to create or update workflow' },
      })
      .view(),
  journal: () => history().end({ cause: 'journal', detail: 'event 4 was changed, or written with another key' }).view(),
  fault: () => history().end({ cause: 'fault', detail: 'f-7c21d9' }).view(),
};
