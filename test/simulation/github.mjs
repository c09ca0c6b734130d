import { createHash } from 'node:crypto';
import { codeowners, policyText } from './setting.mjs';
import { namesCommit, violationsOfOffer } from './stacks.mjs';

const idOf = (value) => createHash('sha1').update(JSON.stringify(value)).digest('hex');

export const headRef = 'refs/heads/topic';
export const bot = { login: 'countersign[bot]', id: 900 };

/**
 * One repository with pull request 1 and issue 2, in memory. `view(call)` gives the App's `Repository`, whose every
 * request passes through `call`. `violations` collects writes that should never have been made.
 * `test/github/contract.test.ts` holds it to the stand-in's answers.
 */
export function modelOfGitHub({ seed, setting, people, counts, onApprovedPush, onLanding }) {
  const commits = new Map();
  const commit = (parent, label, files = {}, other = undefined) => {
    // The App remembers what it has read at a commit. If histories shared one, a seed would play differently alone.
    const id = idOf([seed, parent, label, files]);
    commits.set(id, { parent, other, files, label });
    return id;
  };
  const isAncestor = (ancestor, of) =>
    of === ancestor ||
    (commits.has(of) && [commits.get(of).parent, commits.get(of).other].some((one) => isAncestor(ancestor, one)));
  /** The commits that moving a branch from `from` to `to` brings, by first parents and lowest first. */
  const between = (from, to) => (to === null || to === from ? [] : [...between(from, commits.get(to).parent), to]);
  /** By an agent's commit: who asked for its unit, and the paths that it changes. */
  const madeBy = new Map();
  function mergeBase(one, other) {
    if (isAncestor(other, one)) return other;
    const { parent, other: merged } = commits.get(other);
    const found = [parent, merged].flatMap((side) => (side && mergeBase(one, side)) ?? []);
    return found.find((best) => found.every((rest) => isAncestor(rest, best))) ?? found[0] ?? null;
  }
  const root = commit(null, 'root', { policy: policyText(setting) });
  const refs = new Map([
    ['refs/heads/main', root],
    ['refs/heads/release', commit(root, 'release')],
    [headRef, commit(root, 'topic')],
  ]);
  const comments = [];
  const checks = [];
  const violations = [];
  const made = new Set();
  const landed = new Set();
  /** A closed pull request no longer follows its branch. */
  let closedOn = null;
  const pull = {
    protected: false,
    base: 'main',
    get state() {
      return closedOn ? 'closed' : 'open';
    },
    set state(state) {
      closedOn = state === 'open' ? null : (closedOn ?? refs.get(headRef));
    },
  };
  /** What the pull request's base branch was, each until a moment. */
  const pastBases = [];
  const base = () => ({ name: pull.base, tip: refs.get(`refs/heads/${pull.base}`) });
  const issue = { state: 'open' };
  const opened = [];
  const red = new Set();
  const meddled = new Set();
  // Some histories begin under 0.2.0, which read every transport ref as missing.
  const reading = { isFaulty: seed % 5 === 0 };
  const misread = new Set();
  const misreadSinceRestore = new Set();
  /** Texts that told of a failed revision, each with the id of the last comment before it. */
  const setbacks = [];
  const noteSetback = (text) =>
    /(The|An earlier) revision (failed|was given up)/.test(text) && setbacks.push({ text, after: comments.length });
  const author = { login: 'author', id: people.author.id, bot: false };
  const once = (what) => {
    if (made.has(what)) violations.push(`done twice: ${what}`);
    made.add(what);
  };
  const markerOf = (body) => /<!-- countersign:(\S+?)(:\w{16})? -->$/.exec(body)?.[1];
  const checksOn = (sha, name) =>
    checks.filter((check) => check.sha === sha && (!name || check.name === name)).reverse();
  const ownCheck = ({ id, name, url, completed, conclusion = null, externalId }) => ({
    id,
    name,
    url,
    completed,
    conclusion,
    externalId,
  });

  const reads = {
    pullRequest: () => {
      const about = { title: 'Topic', author, involved: ['author'], draft: false, fork: Boolean(setting.fork) };
      const pushUrl = setting.fork === 'closed' ? null : 'model';
      return {
        pushUrl,
        state: pull.state,
        head: closedOn ?? refs.get(headRef),
        headRef: 'topic',
        into: base().tip,
        intoRef: pull.base,
        ...about,
      };
    },
    issue: () => ({ state: issue.state, title: 'Issue', author, assignees: [], isPullRequest: false }),
    mergesChangedAt: async () => undefined,
    openPullRequests: (into = pull.base) =>
      pull.state === 'open' && into === pull.base ? [{ number: 1, head: refs.get(headRef) }] : [],
    pullRequestsFrom: (branch) =>
      opened
        .filter((one) => one.branch === branch)
        .map(({ number, head }) => ({ number, head, author: { ...bot, bot: true } })),
    mayMention: (at, _paths, words) => words.test(commits.get(at).files.policy),
    context: () => {
      const description = { author: 'author', trusted: true, at: '', text: '' };
      return { title: 'Topic', description, discussion: [], threads: [], failingChecks: [], focus: null, omitted: [] };
    },
    wholeReview: () => null,
    ciReporters: () => [],
    defaultHead: () => refs.get('refs/heads/main'),
    refAt(ref) {
      if (!reading.isFaulty || !ref.startsWith('refs/countersign/units/')) return refs.get(ref) ?? null;
      misread.add(ref);
      misreadSinceRestore.add(ref);
      return null;
    },
    refsUnder: (prefix) =>
      [...refs].filter(([ref]) => ref.startsWith(prefix)).map(([ref, id]) => ({ ref, commit: id })),
    isAncestor,
    ci: (sha) => (red.has(sha) ? [{ name: 'build', status: 'failed', url: null }] : []),
    role: (login) => people[login.toLowerCase()]?.role ?? null,
    inTeam: () => false,
    voidOwners: () => [],
    requiresSignedCommits: () => false,
    signingKeys: (login) => [people[login].publicKey],
    writers: () => Object.entries(people).flatMap(([login, { role }]) => (role ? [{ login, role }] : [])),
    remark: (_pr, { id }) => {
      const found = comments[Number(id) - 1];
      return !found || found.deleted ? null : { body: found.body, dismissed: false };
    },
    checks: (sha, name) => checksOn(sha, name).map(ownCheck),
    findComments: (number, kind, marker) =>
      comments
        .filter(({ by, on, body, deleted }) => by === bot.login && on === number && !deleted && body.includes(marker))
        .map(({ id, body }) => ({ kind, id, body })),
    findCommentSince: (marker) => {
      const found = comments.find(({ by, body, deleted }) => by === bot.login && !deleted && body.includes(marker));
      return found ? { kind: 'comment', id: found.id, number: found.on } : null;
    },
    findComment: ({ number }, marker, known) => {
      const own = comments.filter(({ by, on, deleted }) => by === bot.login && on === number && !deleted);
      const found = own.find(({ id }) => id === known?.id) ?? own.find(({ body }) => body.includes(marker));
      return found ? { kind: 'comment', id: found.id, body: found.body } : null;
    },
  };

  const writes = {
    saveCheck(sha, name, { status, conclusion, externalId, title, summary, buttons }, id) {
      const completed = status === 'completed';
      const [latest] = checksOn(sha, name);
      if (!id && latest && (!latest.completed || completed)) violations.push(`done twice: check ${name}`);
      if (id && checks[id - 1].completed && !completed) violations.push(`reopened: check ${name}`);
      if (latest?.externalId.split(':')[2] === externalId.split(':')[2])
        violations.push(`done twice: update of ${name}`);
      noteSetback(`${name} ${summary}`);
      violations.push(...violationsOfOffer(model, summary));
      const at = id ?? checks.length + 1;
      checks[at - 1] = {
        id: at,
        sha,
        name,
        completed,
        conclusion,
        externalId,
        title,
        summary,
        buttons,
        url: `https://github.test/runs/${at}`,
      };
      return ownCheck(checks[at - 1]);
    },
    saveComment({ number }, body, known) {
      if (!known) once(`comment ${markerOf(body)} on ${number}`);
      else if (comments[known.id - 1].body === body) violations.push(`done twice: edit of ${markerOf(body)}`);
      noteSetback(body);
      const id = known?.id ?? comments.length + 1;
      comments[id - 1] = { id, by: bot.login, on: number, body };
      return { kind: 'comment', id, body };
    },
    deleteComment({ id }) {
      once(`deletion of ${id}`);
      comments[id - 1].deleted = true;
    },
    createPullRequest({ head: branch }) {
      once(`pull request from ${branch}`);
      const head = refs.get(`refs/heads/${branch}`);
      opened.push({ number: opened.length + 3, branch, head });
      onApprovedPush(head);
    },
    react: () => {},
  };

  function move({ ref, to }) {
    // As in git, a ref that is there already is left alone.
    if ((refs.get(ref) ?? null) === to) return;
    // An issue's branch is removed if its approval lapses, and made again with the next.
    if (!ref.includes('/issue-')) once(`${ref} to ${to}`);
    if (to === null) return void refs.delete(ref);
    const brought = ref === headRef ? between(refs.get(ref), to) : [];
    refs.set(ref, to);
    if (ref.includes('/issue-')) onApprovedPush(to);
    // A fork's code must start no workflow here until it is signed. The branch's tip is an empty commit on top of it.
    else if (setting.fork && ref !== headRef && ref.startsWith('refs/heads/')) onHandOver(commits.get(to).parent);
    for (const one of brought) {
      onApprovedPush(one);
      landed.add(one);
      counts.landings++;
      onLanding(one);
    }
  }

  function onHandOver(candidate) {
    if (!comments.some(({ signs }) => signs && namesCommit(signs, candidate)))
      violations.push(`a fork's ${candidate} got a branch unsigned`);
    const { parent } = commits.get(candidate);
    if (madeBy.has(parent)) onHandOver(parent);
  }

  /** All of the updates, or none. */
  function push(...updates) {
    // Git takes a repeated move as done, but refuses a repeated deletion.
    if (updates.some(({ ref, from, to }) => ![from, to ?? from].includes(refs.get(ref) ?? null)))
      return { kind: 'stale' };
    if (updates[0].ref === headRef && refs.get(headRef) !== updates[0].to) {
      if (setting.fork === 'forbids') return { kind: 'forbidden', message: 'Permission denied' };
      if (pull.protected) return { kind: 'protected', message: 'GH006' };
    }
    updates.forEach(move);
    return { kind: 'pushed' };
  }

  const local = {
    importChange: async (_commit, pack) => void (await pack()),
    async readFile(at, [path]) {
      if (path.endsWith('CODEOWNERS')) return { path, text: codeowners };
      return path.endsWith('.yml') ? { path, text: commits.get(at).files.policy } : null;
    },
    otherCiFile: async () => undefined,
    workflowOnCreate: async () => undefined,
    rebuildIfDamaged: async () => false,
    mergeBase: async (head, other) => mergeBase(head, other),
    mergeConflicts: async (head, other) => !isAncestor(other, head) && commits.get(other).label.startsWith('clash'),
    async latestCommits(tip, most) {
      const line = [];
      for (let id = tip; id && line.length < most; id = commits.get(id).parent) line.push(id);
      return line;
    },
    async readCommit(id) {
      const { parent, label } = commits.get(id);
      const tree = label.startsWith('[skip ci]') ? parent : id;
      return {
        commit: id,
        tree,
        parents: parent ? [parent] : [],
        committedAt: '2030-01-01T00:00:00Z',
        message: 'Change',
      };
    },
    diff: async () => ({ text: '', truncated: false }),
    changedPaths: async (from, to) => between(from, to).flatMap((one) => madeBy.get(one)?.paths ?? []),
    tryReapply: async (_change, onto) => ({
      conflicts: commits.get(onto).label.startsWith('clash') ? ['a'] : [],
      empty: false,
    }),
    tryRemerge: async (earlier, ours, theirs) =>
      [ours, theirs].some(
        (side) => ![earlier.base, earlier.other].includes(side) && commits.get(side).label.startsWith('clash'),
      )
        ? ['a']
        : [],
    commit: async (content, message) => commit(content.parent ?? null, message, content.files),
  };

  const through = (call, methods) =>
    Object.fromEntries(
      Object.entries(methods).map(([name, work]) => [name, (...args) => call(name, () => work(...args))]),
    );

  const model = {
    commit,
    isAncestor,
    between,
    madeBy,
    refs,
    comments,
    checks,
    pull,
    issue,
    opened,
    red,
    landed,
    policy: (at = refs.get('refs/heads/main')) => commits.get(at).files.policy,
    /** The last commit at or behind `id` that a person pushed. */
    byPerson: function byPerson(id) {
      return landed.has(id) ? byPerson(commits.get(id).parent) : id;
    },
    setbacks,
    /** The words of the answers and corrections that the agent had acted on when it made a commit. */
    heardIn: (id) => commits.get(id).files.heard ?? [],
    parentOf: (id) => commits.get(id).parent,
    /** Call it before a push to a base branch, or a retarget. */
    noteBase: (until) => pastBases.push({ ...base(), until }),
    /** Whether a commit is no merge, or has been one of the pull request's base branch at some time after `since`. */
    fitsBase(id, since = Infinity) {
      const { other, files } = commits.get(id);
      const bases = [base(), ...pastBases.filter(({ until }) => until > since)];
      return !other || bases.some(({ name, tip }) => name === files.from && isAncestor(other, tip));
    },
    meddle(ref, label) {
      refs.set(ref, commit(null, label));
      meddled.add(ref);
    },
    meddled,
    misread,
    misreadSinceRestore,
    upgrade() {
      reading.isFaulty = false;
    },
    /** Whether a check or a status comment is there for the unit, which a trigger's on an issue may never have. */
    shows: (unit) =>
      checks.some(({ name }) => name.includes(unit)) ||
      comments.some(({ body, deleted }) => !deleted && body.includes(`status:${unit}`)),
    once,
    /** A restored store may do again what it no longer knows of, where GitHub shows no trace of the first time. */
    forgetWhatWasDone: () => made.clear(),
    violations,
    view: (call) => ({
      id: 1,
      name: 'acme/widgets',
      url: 'https://github.test/acme/widgets',
      cloneUrl: 'https://github.test/acme/widgets.git',
      private: true,
      defaultBranch: 'main',
      bot,
      installation: 1,
      api: { hasRoom: () => true, ...through(call, { ...reads, ...writes }) },
      mirror: { ...local, ...through(call, { fetch() {}, push, refAt: reads.refAt }) },
    }),
  };
  return model;
}
