import { sha256 } from '../../src/formats/json.ts';
import { policyDigest, rulesFor } from '../../src/policy/rules.ts';
import { Policy } from '../../src/policy/schema.ts';
import { subjectsToSign } from '../../src/unit/decide/to-sign.ts';
import { UnitEvent } from '../../src/unit/events.ts';
import { foldUnit } from '../../src/unit/fold/fold.ts';
import { riskOf } from '../../src/unit/gate/action.ts';
import { Manifest } from '../../src/unit/manifest.ts';
import { pullRequestBranch, transportRef } from '../../src/unit/names.ts';
import { freezePacket } from '../../src/unit/packet.ts';

export const startMs = Date.parse('2026-03-02T09:00:00Z');

/** A commit id that is the same for the same name. */
export const commitId = (name) => sha256(name).slice(0, 40);

export const person = (login) => ({ login, id: Number.parseInt(sha256(login).slice(0, 6), 16) });

const repoUrl = 'https://github.com/example/shop';

export const trigger = (id) => ({
  kind: 'comment',
  id: `${id}`,
  url: `${repoUrl}/pull/7#issuecomment-${id}`,
  thread: null,
});

const artifact = (name) => ({ sha256: sha256(name), size: 1 });

export const patch = `diff --git a/src/cart.js b/src/cart.js
index 3f1a2b4..9c8d7e6 100644
--- a/src/cart.js
+++ b/src/cart.js
@@ -8,4 +8,5 @@ export function total(items, discount) {
   const sum = items.reduce((cents, item) => cents + item.cents * item.count, 0);
-  return sum - sum * discount;
+  // Round once, after the discount.
+  return Math.round(sum * (1 - discount));
 }
 
diff --git a/test/rounding.test.js b/test/rounding.test.js
new file mode 100644
index 0000000..5b6c7d8
--- /dev/null
+++ b/test/rounding.test.js
@@ -0,0 +1,3 @@
+test('a total is whole cents', () => {
+  assert.equal(total([{ cents: 999, count: 1 }], 0.15), 849);
+});
`;

export const checkResult = (fields = {}) => ({
  name: 'unit',
  command: 'npm test',
  passed: true,
  exitCode: 0,
  durationMs: 4200,
  output: '✔ an empty cart is free\n✔ a total is whole cents\n\ntests 14, pass 14, fail 0\n',
  failsOnBase: null,
  ...fields,
});

export const change = (fields = {}) => ({
  commit: commitId('candidate'),
  tree: commitId('tree'),
  patchId: commitId('patch'),
  files: [
    { path: 'src/cart.js', status: 'modified', added: 2, removed: 1 },
    { path: 'test/rounding.test.js', status: 'added', added: 3, removed: 0 },
  ],
  patch: artifact('patch'),
  pack: artifact('pack'),
  ...fields,
});

export const environment = { instance: 'workspace-1', generation: 0, version: 0, fingerprint: 'f0' };

/**
 * A unit's journal, written one step at a time. Each step returns the history, so that steps chain. Nothing is
 * judged until `unit` is read, which runs the real fold.
 */
export function history({
  profile = {},
  policy = {},
  name = 'fix',
  fork = false,
  task = 'Totals come out in fractions of a cent. Fix it and add a test.',
} = {}) {
  const id = '3k9x2m7q1a';
  const profiles = { [name]: { agent: 'claude', verify: ['unit'], ...profile } };
  const rules = rulesFor(Policy.parse({ version: 1, checks: { unit: 'npm test' }, profiles, ...policy }), name);
  const requester = person('author');
  const entries = [];
  const packets = new Map();
  let nowMs = startMs;
  let frozen;
  let terms;

  function freeze(base, previous) {
    const identity = { name: 'author', email: 'author@example.com' };
    const digest = policyDigest(rules);
    frozen = freezePacket({
      version: 1,
      unit: id,
      frozenAt: new Date(nowMs).toISOString(),
      task,
      requester,
      credit: identity,
      committer: identity,
      repository: { id: 42, name: 'example/shop' },
      pullRequest: { number: 7, fork },
      base,
      mergeBase: commitId('main'),
      policy: { digest, commit: commitId('main'), rules },
      context: null,
      previous,
    });
    packets.set(frozen.digest, frozen.packet);
    const { quorum, signature } = rules.approval;
    terms = { packet: frozen.digest, policy: digest, base, quorum, signed: signature === 'required' };
    return terms;
  }

  const attempt = () => {
    const number = entries.findLast(({ event }) => event.type === 'attempt-started')?.event.attempt ?? 0;
    return { attempt: number, generation: `runner-${number}` };
  };
  const next = () => 100 + entries.length;
  const lastIntent = () => entries.findLast(({ event }) => event.type === 'intent').event.action;

  const self = {
    entries,
    packets,
    rules,
    get unit() {
      return foldUnit(entries);
    },
    view: (fields = {}) => ({
      unit: self.unit,
      packet: frozen.packet,
      patch: self.unit.manifest?.change ? patch : '',
      progress: null,
      owedOwners: [],
      ci: [],
      repository: { name: 'example/shop', url: repoUrl, cloneUrl: `${repoUrl}.git`, private: true },
      headRef: 'discounts',
      unsandboxed: false,
      links: { check: `${repoUrl}/runs/501`, page: `https://countersign.example.com/units/${id}?token=t` },
      ...fields,
    }),
    wait(ms) {
      nowMs += ms;
      return self;
    },
    add(event) {
      entries.push({ at: nowMs, packet: terms.packet, policy: terms.policy, event: UnitEvent.parse(event) });
      return self.wait(1000);
    },

    start: () =>
      self.add({
        type: 'attempt-started',
        attempt: attempt().attempt + 1,
        generation: `runner-${attempt().attempt + 1}`,
      }),
    lose: (drained = false) => self.add({ type: 'attempt-lost', ...attempt(), drained }),
    pause: (preview) => self.add({ type: 'attempt-paused', ...attempt(), preview }),
    manifest: (fields = {}) =>
      Manifest.parse({
        version: 1,
        unit: id,
        packet: terms.packet,
        policy: terms.policy,
        attempt: attempt().attempt,
        outcome: 'verified',
        failure: null,
        change: change(),
        checks: [checkResult()],
        agent: { name: 'claude', version: '2.1.0', model: 'claude-sonnet-4-6', conversation: 'conversation-1' },
        usage: { inputTokens: 48_200, outputTokens: 1900, costUsd: 0.17 },
        turns: 6,
        durationMs: 72_000,
        repairs: 0,
        lastMessage:
          'Round totals to whole cents\n\n`total` now rounds once, after the discount. I added a test for a 15% discount on 9.99.',
        plan: null,
        answer: null,
        review: null,
        critics: [],
        setup: 'none',
        refusedHosts: [],
        notes: [],
        sandboxed: true,
        transcript: null,
        session: null,
        ...fields,
      }),
    finish(fields = {}) {
      const manifest = self.manifest(fields);
      return self.wait(manifest.durationMs).add({ type: 'attempt-finished', ...attempt(), manifest });
    },

    intend(kind, args, { actor = 'app', key = `${kind}-${next()}` } = {}) {
      const action = { id: `action-${next()}`, kind, args, risk: riskOf(kind), version: 0, key };
      return self.add({ type: 'intent', actor, action, environment });
    },
    receipt: (receipt = {}) => self.add({ type: 'receipt', id: lastIntent().id, receipt, adopted: false }),
    fail: (code, reason) => self.add({ type: 'intent-failed', id: lastIntent().id, code, reason }),
    conflict: (observed) => self.add({ type: 'conflict', action: lastIntent(), observed }),
    setRef: (purpose, ref) =>
      self.intend('set-ref', { purpose, ref, from: null, to: self.unit.candidate.commit }, { key: ref }),
    publish: () => self.setRef('transport', transportRef(id, self.unit.transportRefs + 1)).receipt(),
    promote: () => self.setRef('branch', `refs/heads/${pullRequestBranch({ number: 7, id })}`).receipt(),

    /** The statements that could be issued now. */
    statements: () =>
      subjectsToSign(self.unit).map((subject, index) => ({
        ...subject,
        repo: 'example/shop',
        policy: terms.policy,
        nonce: sha256(`nonce ${next()} ${index}`).slice(0, 32),
        expires: new Date(nowMs + 72 * 3_600_000).toISOString(),
      })),
    issue: (statements = self.statements()) => self.add({ type: 'statements-issued', statements }),
    /** From `queued` to `awaiting-approval`. */
    offer(fields = {}) {
      self.start().finish(fields).publish();
      return (fork ? self : self.promote()).issue();
    },
    /** The signature is a placeholder: the fold records signatures, and does not verify them. */
    approve(login = 'reviewer', fields = {}) {
      const signature = {
        armoured: '-----BEGIN SSH SIGNATURE-----\nU1NIU0lH\n-----END SSH SIGNATURE-----\n',
        key: `ssh-ed25519 ${btoa(login)}`,
      };
      const nonce = self.unit.statements[0]?.nonce ?? '';
      const approval = {
        by: person(login),
        source: trigger(next()),
        body: sha256(login),
        nonce,
        signature,
        at: new Date(nowMs).toISOString(),
        ...fields,
      };
      return self.add({ type: 'approved', approval });
    },
    withdraw: (reason) => self.add({ type: 'approval-voided', source: self.unit.approvals.at(-1).source, reason }),
    beginLanding: (args = {}) =>
      self.intend('land', {
        ref: 'refs/heads/discounts',
        base: terms.base,
        candidate: self.unit.candidate.commit,
        ...args,
      }),
    land: () => self.beginLanding().receipt(),
    handOver: (kind, message) =>
      self.beginLanding().fail(kind, message).end({ cause: 'handed-over', refusal: { kind, message } }),

    moveHead: (head = commitId('pushed')) => self.add({ type: 'head-moved', head }),
    goStale: (because = 'head') => (because === 'head' ? self.moveHead() : self).add({ type: 'went-stale', because }),
    /** From `queued` to `awaiting-answer`. */
    ask: (text = 'Round half up, or half to even?', kind = 'question') =>
      self.start().finish({ outcome: 'asked', question: { kind, text }, change: null, checks: [] }),
    tell: (text, by = 'author') =>
      self.add({
        type: 'feedback-given',
        by: person(by),
        trigger: trigger(next()),
        text,
        saidAt: new Date(nowMs).toISOString(),
        head: self.unit.head,
      }),
    succeed(reason, { by = null, feedback = '', takes = undefined } = {}) {
      const { head, manifest } = self.unit;
      const previous = {
        packet: terms.packet,
        reason,
        base: terms.base,
        commit: commitId('candidate'),
        feedback,
        conversation: 'conversation-1',
        session: null,
        lastMessage: manifest?.lastMessage ?? '',
      };
      return self.add({
        type: 'succeeded',
        terms: freeze(head, previous),
        reason,
        by: by && person(by),
        trigger: by && trigger(next()),
        ...(takes && { takes }),
      });
    },
    end: (ending) => self.add({ type: 'ended', ending, trigger: null }),
  };
  const origin = { id, repoId: 42, pr: 7, fork, profile: name, requester, trigger: trigger(1) };
  return self.add({ type: 'opened', origin, terms: freeze(commitId('base'), null) });
}
